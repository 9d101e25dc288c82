"""Scores within the strata of confounders and within folds: parts of `summary.json`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dxlab.confounding.association import AssociationTest, count_classes
from dxlab.confounding.covariates import encode_column
from dxlab.datasets.confounder import Confounder, Strata, cross_strata
from dxlab.datasets.dataset import Dataset
from dxlab.metrics.intervals import UNDEFINED, Estimate
from dxlab.metrics.predictions import Predictions
from dxlab.metrics.scores import compute_probability_scores, flatten_scores
from dxlab.model_selection.nested import CrossValidationResult
from dxlab.model_selection.settings import Settings
from dxlab.models.registry import AUTO

_CLEAR_DECREASE = 0.05  # of AUC within strata


def list_confounders(dataset: Dataset, settings: Settings) -> list[Confounder]:
    """Return the confounders that can affect this study's score."""
    confounders = [
        each
        for each in dataset.confounders
        if each.source != "mask" or settings.uses_supplied_masks or each.name == settings.adjust_for
    ]
    if settings.split_by is not None and not settings.auc_within_folds:
        # No fold has two classes, so the split column confounds the pooled AUC under any header.
        name = settings.split_by
        strata = Strata(f"'{name}'", *encode_column(dataset, name))
        auc = AssociationTest(dataset.labels, dataset.groups).score_strata(strata.codes)
        confounders = [each for each in confounders if each.name != name]
        confounders.insert(0, Confounder(name, f"'{name}'", "column", strata, auc))
    return confounders


def compute_auc_within(held_out: CrossValidationResult, model: str, confounder: Confounder) -> Estimate:
    return compute_probability_scores(held_out.stratify_by(confounder.strata.codes).get_predictions(model))["auc"]


def choose_leading_confounder(
    held_out: CrossValidationResult, dataset: Dataset, settings: Settings
) -> Confounder | None:
    """Return the confounder that the headline adjusts for: the named one, or else the strongest.

    Another one replaces it if the AUC within its strata is clearly lower, and so do two of them together.
    """
    confounders = list_confounders(dataset, settings)
    if len(confounders) < 2:
        return next(iter(confounders), None)
    # An undefined AUC counts as 0: a confounder that cannot be separated from the class is the worst case.
    aucs = {each: np.nan_to_num(compute_auc_within(held_out, AUTO, each).value) for each in confounders}
    leading = next((each for each in confounders if each.name == settings.adjust_for), None)
    if leading is None:
        leading = max(confounders, key=lambda each: each.priority)
        lowest = min(confounders, key=aucs.__getitem__)
        leading = lowest if aucs[lowest] < aucs[leading] - _CLEAR_DECREASE else leading
    leading_auc = aucs[leading]
    for other in confounders:
        if other.name not in leading.name.split(","):
            joint = _combine_confounders(leading, other, dataset)
            if (auc := compute_auc_within(held_out, AUTO, joint).value) < leading_auc - _CLEAR_DECREASE:
                leading, leading_auc = joint, auc
    return leading


def _combine_confounders(first: Confounder, second: Confounder, dataset: Dataset) -> Confounder:
    strata = cross_strata([first.strata, second.strata])
    auc = AssociationTest(dataset.labels, dataset.groups).score_strata(strata.codes)
    return Confounder(f"{first.name},{second.name}", f"{first.title} with {second.title}", "column", strata, auc)


def describe_adjustment(held_out: CrossValidationResult, model: str, confounder: Confounder) -> dict[str, Any]:
    return {
        "by": confounder.name,
        **flatten_scores({"auc": compute_auc_within(held_out, model, confounder)}),
        "title": confounder.title,
        "unit": confounder.strata.unit,
        "auc_alone": confounder.auc.value,
        "predicts_class": confounder.predicts_class,
        "is_constant_in_folds": held_out.strata is not None and confounder.strata.is_determined_by(held_out.strata),
    }


def summarise_pooling(held_out: CrossValidationResult, model: str, settings: Settings) -> dict[str, Any]:
    """Return `split_by` and `pooled_estimate` where the study's own AUC is within folds."""
    if not settings.auc_within_folds:
        return {}
    auc = compute_probability_scores(held_out.drop_strata().get_predictions(model))["auc"]
    return {"split_by": settings.split_by, "pooled_estimate": flatten_scores({"auc": auc})}


def summarise_strata(held_out: CrossValidationResult, dataset: Dataset, settings: Settings) -> dict[str, Any]:
    """Return `adjusted_estimate`, `confounders`, `by_stratum` and `by_fold`, each where it applies."""
    summary = summarise_pooling(held_out, AUTO, settings)
    predictions = held_out.get_predictions(AUTO)
    if settings.split_by is not None:
        folds = held_out.sort_by_sample(held_out.fold).astype(int)
        values = dataset.metadata[settings.split_by][np.unique(folds, return_index=True)[1]].tolist()
        summary |= {"split_by": settings.split_by, "by_fold": _score_strata(predictions, dataset, folds, values)}
    if (leading := choose_leading_confounder(held_out, dataset, settings)) is None:
        return summary
    adjusted = describe_adjustment(held_out, AUTO, leading)
    others = [each for each in list_confounders(dataset, settings) if each.name != leading.name]
    summary["adjusted_estimate"] = adjusted
    summary["confounders"] = [adjusted, *(describe_adjustment(held_out, AUTO, each) for each in others)]
    if not adjusted["is_constant_in_folds"] and leading.name != settings.split_by:
        summary["by_stratum"] = _score_strata(predictions, dataset, leading.strata.codes, leading.strata.levels)
    return summary


def _score_strata(
    predictions: Predictions, dataset: Dataset, codes: np.ndarray, values: Sequence[str]
) -> list[dict[str, Any]]:
    tested = np.unique(predictions.rows)
    counts = count_classes(codes[tested], dataset.labels[tested], len(dataset.classes))
    rows = []
    for code in np.flatnonzero(counts.sum(axis=1)).tolist():
        part = predictions.select_entries(codes[predictions.rows] == code)
        auc = compute_probability_scores(part)["auc"] if np.count_nonzero(counts[code]) > 1 else UNDEFINED
        rows.append(
            {
                "value": values[code],
                "samples": int(counts[code].sum()),
                "patients": len(np.unique(dataset.patients[part.rows])),
                "classes": dict(zip(dataset.classes, counts[code].tolist(), strict=True)),
                **flatten_scores({"auc": auc}),
            }
        )
    return rows
