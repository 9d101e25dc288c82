"""Scores under protocols with data leakage. Nothing else in dxlab computes them, and none may be quoted."""

from dataclasses import replace
from typing import Any

import numpy as np

from dxlab.auditing.context import AuditContext
from dxlab.auditing.permutation_test import permute_labels
from dxlab.datasets.corrections import apply_corrections
from dxlab.datasets.dataset import Dataset
from dxlab.explore.sampling import sample_rows
from dxlab.metrics.curves import count_at_thresholds
from dxlab.metrics.intervals import compute_mean_auc
from dxlab.metrics.thresholds import Goal
from dxlab.modalities.adapters.audit import AuditAdapter
from dxlab.model_selection.cross_validation import draw_new_folds, run_cross_validation
from dxlab.model_selection.nested import CrossValidationResult
from dxlab.models.registry import AUTO

UNBIASED_PROTOCOL = "Honest: folds by patient"
AUGMENTATION_FACTOR = 4  # as in the thesis's experiments
MAX_SAMPLES = 300


def augment_before_split(dataset: Dataset, rng: np.random.Generator) -> Dataset:
    """Augment `dataset` by `AUGMENTATION_FACTOR`, treating each new sample as a new patient."""
    inputs, labels = AuditAdapter.get(dataset.modality).augment_samples(dataset, AUGMENTATION_FACTOR, rng)
    groups = np.r_[dataset.groups, dataset.groups.max() + 1 + np.arange(len(labels) - len(dataset))]
    return replace(
        dataset,
        inputs=inputs,
        labels=labels,
        samples=np.arange(len(labels)),
        patients=groups,
        duplicate_group_ids=groups,
        metadata={},
        confounders=(),
        image_sizes=None,
        matching_strata=None,
    )


def split_by_sample(dataset: Dataset) -> Dataset:
    return replace(dataset, patients=np.arange(len(dataset)), duplicate_group_ids=np.arange(len(dataset)))


def compute_best_accuracy(probability: np.ndarray, truth: np.ndarray) -> float:
    """Return the highest accuracy on these samples over thresholds from 0.2 to 0.8."""
    counts = count_at_thresholds(probability, truth, np.linspace(0.2, 0.8, 61))
    return float((counts.tp + counts.tn).max() / len(truth))


def score_protocol(
    held_out: CrossValidationResult, *, picks_threshold: bool = False, picks_best: bool = False
) -> dict[str, float]:
    """Return the AUC and accuracy; with `picks_best`, those of the best model on its best fold."""
    truth, scores = held_out.labels[held_out.rows], []
    for model in held_out.trained if picks_best else [AUTO]:
        probabilities = held_out.get_predictions(model).probabilities
        is_correct = (held_out.compute_decisions(model, Goal.get_default(probabilities.shape[1])) == truth).astype(
            float
        )
        folds = [held_out.fold == fold for fold in np.unique(held_out.fold)]
        for rows in folds if picks_threshold and probabilities.shape[1] == 2 else ():
            is_correct[rows] = max(
                is_correct[rows].mean(), compute_best_accuracy(probabilities[rows, 1], truth[rows] == 1)
            )
        parts = folds if picks_best else [np.ones(len(truth), bool)]
        scores += [
            (compute_mean_auc(probabilities[rows], truth[rows]).value, is_correct[rows].mean()) for rows in parts
        ]
    auc, accuracy = np.nan_to_num(scores).max(axis=0)
    return {"auc": float(auc), "accuracy": float(accuracy)}


def score_leaky_protocols(context: AuditContext, is_shuffled: bool) -> dict[str, Any]:
    """Score the unbiased protocol, each source of leakage alone, and all of them together."""
    settings = context.illustration_settings
    rng = np.random.default_rng(settings.seed)
    dataset = context.dataset
    if (matched := context.study.matched_mask) is not None:
        # Augmented rows belong to no stratum, so every protocol starts from the matched samples.
        dataset = replace(apply_corrections(context.study.dataset, {}).select_rows(matched), matching_strata=None)
    dataset = dataset.select_rows(sample_rows(dataset, MAX_SAMPLES))
    dataset = permute_labels(dataset, rng) if is_shuffled else dataset
    adapter = AuditAdapter.get(dataset.modality)

    def run(data: Dataset) -> CrossValidationResult:
        is_augmented = len(data) > len(dataset)
        run_settings = (
            replace(settings, recipe=adapter.adapt_recipe_to_augmented(settings.recipe)) if is_augmented else settings
        )
        return run_cross_validation(data, run_settings, draw_new_folds(data, settings.seed))

    augmented = augment_before_split(dataset, rng)
    has_repeats = len(np.unique(dataset.groups)) < len(dataset)
    unbiased, leaky = run(dataset), run(augmented)
    steps = {UNBIASED_PROTOCOL: score_protocol(unbiased), "Augmenting before the split": score_protocol(leaky)}
    if has_repeats:
        noun = adapter.get_sample_noun(dataset)
        steps[f"Splitting by {noun}, not by patient"] = score_protocol(run(split_by_sample(dataset)))
    if len(dataset.classes) == 2:
        steps["Picking the threshold on the test part"] = score_protocol(unbiased, picks_threshold=True)
    steps["Picking the best model and split"] = score_protocol(unbiased, picks_best=True)
    steps["All of these"] = score_protocol(
        run(split_by_sample(augmented)) if has_repeats else leaky, picks_threshold=True, picks_best=True
    )
    return {"samples": len(dataset), "steps": steps}
