"""Reruns of the procedure on labels permuted by patient, and on subsamples of the patients."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from dxlab.auditing.context import AuditContext
from dxlab.confounding.matching import MatchingError
from dxlab.datasets.dataset import Dataset
from dxlab.metrics.calibration import softmax
from dxlab.metrics.predictions import Predictions
from dxlab.metrics.scores import compute_probability_scores
from dxlab.model_selection.cross_validation import plan_cross_validation, run_cross_validation, summarise_auto_scores
from dxlab.model_selection.folds import exclude_held_out_groups
from dxlab.model_selection.settings import Settings


def permute_labels(dataset: Dataset, rng: np.random.Generator, strata: np.ndarray | None = None) -> Dataset:
    """Permute labels between single-class patients, and within each patient with several classes (a cell donor).

    With `strata`, patients swap labels only within the stratum of their first sample.
    """
    groups, labels = pd.factorize(dataset.groups)[0], dataset.labels
    by_group = pd.Series(labels).groupby(groups)
    group_labels, is_pure = by_group.first().to_numpy().copy(), by_group.nunique().to_numpy() == 1
    group_strata = np.zeros(len(is_pure)) if strata is None else strata[np.unique(groups, return_index=True)[1]]
    for stratum in np.unique(group_strata):
        is_swapped = is_pure & (group_strata == stratum)
        group_labels[is_swapped] = rng.permutation(group_labels[is_swapped])
    within = np.empty_like(labels)
    within[np.argsort(groups, kind="stable")] = labels[np.lexsort((rng.random(len(labels)), groups))]
    return replace(dataset, labels=np.where(is_pure[groups], group_labels[groups], within))


def run_permutation(context: AuditContext, number: int) -> dict[str, Any]:
    """Run permutation `number`; 0 keeps the true labels and is otherwise identical."""
    dataset = context.dataset
    if number:
        # Permuting across folds would add pairs to an AUC within folds, and so narrow its null distribution.
        strata = context.assign_folds(dataset) if context.settings.auc_within_folds else None
        dataset = permute_labels(dataset, np.random.default_rng([context.settings.seed, number]), strata)
    rerun = _score_drafts if context.options.is_adaptive else _rerun_on_folds
    return rerun(context.settings, dataset, context.assign_folds(dataset))


def _score_drafts(settings: Settings, dataset: Dataset, folds: np.ndarray) -> dict[str, Any]:
    """Return the best AUC among drafts of the ensemble's models and their mean at the prior weights.

    It needs no inner fit. Each permutation takes its own maximum, so the choice does not bias the test.
    """
    scores = plan_cross_validation(dataset, settings, folds).score_drafts()
    weights = [settings.procedures.prior_weights[name] for name in scores]
    rows = np.arange(len(dataset))
    strata = folds if settings.auc_within_folds else None
    predictions = (
        Predictions(rows, np.zeros_like(rows), dataset.labels, dataset.groups, softmax(each), strata=strata)
        for each in [*scores.values(), np.average(list(scores.values()), axis=0, weights=weights)]
    )
    aucs = (compute_probability_scores(each)["auc"].value for each in predictions)
    return {"auc": max(filter(math.isfinite, aucs), default=None)}


def _rerun_on_folds(
    settings: Settings, dataset: Dataset, folds: np.ndarray, trainable: np.ndarray | None = None
) -> dict[str, Any]:
    """Return the AUC and accuracy of a rerun, with the AUC within folds where the study's is."""
    held_out = run_cross_validation(dataset, settings, folds, trainable)
    return summarise_auto_scores(held_out.stratify_by(folds) if settings.auc_within_folds else held_out)


def compute_p_value(observed_auc: float, null_aucs: list[float]) -> float:
    return (1 + sum(auc >= observed_auc for auc in null_aucs)) / (1 + len(null_aucs))


def run_subsampled(context: AuditContext, fraction: float, draw: int) -> dict[str, Any] | None:
    """Test every patient with models trained on `fraction` of each class's patients."""
    dataset, rng = context.dataset, np.random.default_rng([context.settings.seed, draw])
    groups = pd.factorize(dataset.groups)[0]
    group_labels = pd.Series(dataset.labels).groupby(groups).max()
    rank = pd.Series(rng.random(len(group_labels))).groupby(group_labels).rank()
    is_kept = (
        rank <= np.maximum(3, np.round(fraction * group_labels.groupby(group_labels).transform("size")))
    ).to_numpy()
    folds = context.assign_folds(dataset)
    if (
        min(len(set(groups[is_kept[groups] & exclude_held_out_groups(folds == fold, groups)])) for fold in set(folds))
        < 4
    ):
        return None
    try:
        estimate = _rerun_on_folds(context.illustration_settings, dataset, folds, is_kept[groups])
    except MatchingError:
        return None
    return {"share": fraction, "patients": int(is_kept.sum()), **estimate}


def estimate_sample_size(estimate: dict[str, Any], patients: int, width: float) -> int:
    """Return the patient count for an AUC confidence interval of `width`, which scales as 1 / sqrt(`patients`)."""
    needed = patients * ((estimate["auc_high"] - estimate["auc_low"]) / width) ** 2
    return max(patients + 1, int(float(f"{math.ceil(needed):.2g}")))
