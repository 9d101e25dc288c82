"""A study's results as tables and sentences."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from dxlab.datasets.dataset import Dataset
from dxlab.inference.decisions import build_probability_columns, get_class_codes
from dxlab.metrics.predictions import Predictions
from dxlab.metrics.scores import compute_all_scores, flatten_scores
from dxlab.metrics.thresholds import Goal, decide_classes
from dxlab.modalities.adapters.reporting import ReportingAdapter
from dxlab.model_selection.nested import CrossValidationResult
from dxlab.model_selection.settings import Settings
from dxlab.models.external import describe_external_models
from dxlab.models.registry import AUTO, get_estimator, get_model_title, is_procedure
from dxlab.results.headline import describe_grouping
from dxlab.results.stratified_scores import summarise_strata


def compute_decisions(
    held_out: CrossValidationResult, dataset: Dataset, model: str, goal: Goal, *, by_patient: bool
) -> tuple[Predictions, np.ndarray]:
    if by_patient:
        return held_out.average_by_patient(model, goal, dataset.patients)
    return held_out.get_predictions(model), held_out.compute_decisions(model, goal)


def build_leaderboard_rows(
    held_out: CrossValidationResult, dataset: Dataset, names: Sequence[str] | None = None, *, by_patient: bool = False
) -> list[dict[str, Any]]:
    """Return `auto` first, since it is the estimate, then the other procedures, then the models by AUC."""
    goal = Goal.get_default(len(dataset.classes))
    rows: list[dict[str, Any]] = [
        {
            "name": name,
            "title": get_model_title(name, dataset.kind),
            **flatten_scores(
                compute_all_scores(*compute_decisions(held_out, dataset, name, goal, by_patient=by_patient))
            ),
            "seconds": held_out.compute_mean_seconds(name),
        }
        for name in names or held_out.models
    ]
    return sorted(rows, key=lambda row: (row["name"] != AUTO, not is_procedure(row["name"]), -(row["auc"] or 0)))


def count_mixed_patients(dataset: Dataset) -> int:
    """Count the patients who have samples of more than one class."""
    return int((pd.Series(dataset.labels).groupby(dataset.patients).nunique() > 1).sum())


def can_pool_patients(dataset: Dataset) -> bool:
    """Whether a patient's samples can be averaged.

    A patient with several classes counts once in each, so many of them would inflate the patient count.
    """
    # An inferred group may hold several patients, whose mean probability would flatter the score.
    if dataset.patient_count == len(dataset) or dataset.has_inferred_groups:
        return False
    max_fraction = ReportingAdapter.get(dataset.modality).max_mixed_fraction
    return count_mixed_patients(dataset) <= max_fraction * dataset.patient_count


def get_population_noun(dataset: Dataset) -> str:
    """Return what completes "On new …"."""
    return ReportingAdapter.get(dataset.modality).get_population_noun(dataset)


def score_classes(predictions: Predictions, decisions: np.ndarray, titles: Sequence[str]) -> list[dict[str, Any]]:
    """Score each class against the rest."""
    return [
        {
            "class": title,
            "samples": round((predictions.labels == label).sum() / predictions.repeats),
            **flatten_scores(compute_all_scores(predictions.to_one_vs_rest(label), (decisions == label).astype(int))),
        }
        for label, title in enumerate(titles)
    ]


def count_cells_by_donor(held_out: CrossValidationResult, dataset: Dataset, model: str, goal: Goal) -> pd.DataFrame:
    """Count each tested donor's cells by predicted class and by label, averaged over the repeats."""
    donors, size = pd.Series(dataset.patients[held_out.rows], name="donor"), len(dataset.classes)
    shown = [goal.positive] if size == 2 or goal.kind != "likeliest" else range(size)
    columns = {"cells": np.ones(len(donors))}
    decisions = held_out.compute_decisions(model, goal)
    for label in shown:
        columns[f"called {dataset.class_titles[label]}"] = decisions == label
        columns[f"labelled {dataset.class_titles[label]}"] = dataset.labels[held_out.rows] == label
    counts = pd.DataFrame(columns).groupby(donors).sum() / (held_out.repeat.max() + 1)
    if dataset.filtered:  # a donor whose cells were all filtered out gets counts of 0
        untested = set(dataset.patients) - set(counts.index)
        dropped = pd.Series({d: n for d, n in dataset.filtered.items() if d not in untested}, name="filtered")
        counts = counts.join(dropped, how="outer").fillna(0)
    integer_columns = {name: int for name in counts if (counts[name] % 1 == 0).all()}
    return counts.astype(integer_columns).rename_axis("donor").reset_index()


def summarise_networks(dataset: Dataset, settings: Settings, epochs: list[dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """Return each network's parameter count and median seconds per epoch, by leaderboard name."""
    networks = {}
    for name, candidate in settings.candidates.items():
        if (shape := settings.architectures.get(candidate.model)) and not (
            candidate.is_tuned and candidate.architecture
        ):
            # A frozen backbone's parameter count does not depend on the size of its input.
            layers = shape.describe_layers(candidate.recipe.get_input_shape(dataset), len(dataset.classes))
            model_epochs = [epoch for epoch in epochs if epoch["model"] == name]
            seconds = [epoch["seconds"] for epoch in model_epochs if epoch["epoch"] > 1] or [
                e["seconds"] for e in model_epochs
            ]
            median_seconds = float(np.median(seconds)) if seconds else None  # a first epoch also compiles
            networks[name] = {"parameters": int(layers["parameters"].sum()), "seconds_per_epoch": median_seconds}
    return networks


def build_summary(
    held_out: CrossValidationResult,
    dataset: Dataset,
    settings: Settings,
    failures: dict[str, str],
    epochs: list[dict[str, Any]],
) -> dict[str, Any]:
    """Return the summary at the default goal. `update_summary` adds the parts that follow the saved one."""
    networks = summarise_networks(dataset, settings, epochs)
    rows = [row | networks.get(row["name"], {}) for row in build_leaderboard_rows(held_out, dataset)]
    counts = np.bincount(dataset.labels)
    return {
        "estimate": rows[0],
        **summarise_strata(held_out, dataset, settings),
        "new": get_population_noun(dataset),
        "grouping_note": describe_grouping(dataset),
        "models": rows,
        "by_patient": build_leaderboard_rows(held_out, dataset, by_patient=True)
        if can_pool_patients(dataset)
        else rows,
        "baseline": {
            "class": dataset.class_titles[counts.argmax()],
            "accuracy": counts.max() / len(dataset),
            "auc": 0.5,
        },
        "samples": len(dataset),
        "patients": dataset.patient_count,
        "classes": dict(zip(dataset.classes, counts.tolist(), strict=True)),
        "failures": failures,
        "notes": _list_notes(held_out, dataset, settings),
        "findings": [finding.to_json() for finding in dataset.findings],
    }


def _list_notes(held_out: CrossValidationResult, dataset: Dataset, settings: Settings) -> list[str]:
    notes = [
        f"{get_model_title(name, dataset.kind)} was trained on a random {max_rows:,} rows, "
        "to keep it quick at this size."
        for name in settings.trained_models
        if name in held_out.trained
        and (max_rows := get_estimator(name, dataset.kind).max_rows)
        and len(dataset) * settings.recipe.augment > max_rows
    ]
    if settings.external_models:
        notes.append(describe_external_models(settings.external_models))
    notes += ReportingAdapter.get(dataset.modality).list_notes(dataset)
    if held_out.matched is not None:
        notes.append(
            f"Matching on '{settings.adjust_for}' keeps {held_out.matched.sum():,} of {len(dataset):,} samples to "
            "train the final model. Held-out samples are scored whether or not they would be matched."
        )
    if settings.test_set is not None:
        notes += [each.message for each in dataset.findings if each.code == "predefined-split" and each.is_handled]
    if settings.holdout:
        notes.append(
            f"One split tests only {len(held_out.rows):,} images. "
            "Folds test all, and give a narrower confidence interval."
        )
    if settings.split_by is not None:
        folds_per_group = pd.Series(held_out.fold).groupby(dataset.groups[held_out.rows]).nunique()
        if split_count := int((folds_per_group > 1).sum()):
            notes.append(
                f"Patients or sets of duplicates with more than one value of '{settings.split_by}': {split_count:,}. "
                "While one of their samples was held out, the others were kept out of training too."
            )
    return notes


def build_predictions_table(
    held_out: CrossValidationResult, dataset: Dataset, goals: Mapping[str, Goal]
) -> pd.DataFrame:
    """`goals` holds the saved goals by model; any other model decides by the default."""
    codes = get_class_codes(dataset.classes)
    order = np.lexsort((held_out.rows, held_out.repeat))
    rows = held_out.rows[order]
    model_count = len(held_out.models)
    probabilities = np.concatenate([held_out.get_predictions(name).probabilities[order] for name in held_out.models])
    decision_parts = []
    threshold_parts = []
    for name in held_out.models:
        goal = goals.get(name, Goal.get_default(len(dataset.classes)))
        thresholds = held_out.compute_thresholds(name, goal)
        decision_parts.append(
            decide_classes(held_out.get_predictions(name).probabilities, thresholds, goal.positive)[order]
        )
        threshold_parts.append(np.full(len(order), np.nan) if thresholds is None else thresholds[order])
    decisions = np.concatenate(decision_parts)
    zone_column = {}
    if any(goal.rule_in for goal in goals.values()):
        zones = [held_out.compute_zones(name, goals.get(name, Goal()))[order] for name in held_out.models]
        zone_column["zone"] = np.concatenate(zones)
    return pd.DataFrame(
        {
            "sample": np.tile(dataset.samples[rows], model_count),
            "patient": pd.Categorical(dataset.patients).take(np.tile(rows, model_count)),
            "repeat": np.tile(held_out.repeat[order], model_count),
            "fold": np.tile(held_out.fold[order], model_count),
            "model": pd.Categorical.from_codes(np.arange(model_count).repeat(len(rows)), held_out.models),
            "label": np.tile(codes[dataset.labels[rows]], model_count),
            **build_probability_columns(probabilities, dataset.classes),
            "decision": codes[decisions],
            "predicted_class": pd.Categorical.from_codes(decisions, dataset.class_titles),
            "threshold": np.concatenate(threshold_parts),
            **zone_column,
        }
    )
