"""How well a covariate predicts the class, and the model's AUC within that covariate's strata."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from dxlab.auditing.context import AuditContext
from dxlab.auditing.covariates import find_confounder, list_covariates
from dxlab.confounding.matching import MatchingError
from dxlab.datasets.confounder import exceeds_threshold
from dxlab.datasets.dataset import Dataset
from dxlab.datasets.finding import Finding
from dxlab.datasets.schema import Feature
from dxlab.metrics.intervals import UNDEFINED
from dxlab.metrics.predictions import Predictions
from dxlab.metrics.scores import compute_probability_scores, flatten_scores, format_score, read_estimate
from dxlab.metrics.strata import compute_stratum_scores, estimate_auc_within_strata
from dxlab.metrics.thresholds import Goal
from dxlab.modalities.adapters.audit import AuditCovariate
from dxlab.modalities.table.recipe import TableRecipe
from dxlab.modalities.table.schema import TableSchema
from dxlab.model_selection.cross_validation import (
    draw_new_folds,
    run_cross_validation,
    simplify_settings,
    summarise_auto_scores,
)
from dxlab.model_selection.folds import exclude_held_out_groups
from dxlab.model_selection.nested import CrossValidationResult
from dxlab.model_selection.settings import Settings
from dxlab.models.registry import AUTO

_BINS = 5
_MAX_LEFT_OUT_FOLDS = 15


def fit_probe(dataset: Dataset, covariate: AuditCovariate, settings: Settings) -> CrossValidationResult:
    """Cross-validate logistic regression and a random forest on `covariate` alone, in folds by patient."""
    names = tuple(map(str, range(int(covariate.inputs.max()) + 1))) if covariate.is_category else None
    schema = TableSchema(tuple(Feature(str(number), names) for number in range(covariate.inputs.shape[1])))
    table = replace(
        dataset, schema=schema, inputs=covariate.inputs, duplicate_group_ids=dataset.groups, matching_strata=None
    )
    probe_settings = replace(simplify_settings(settings), recipe=TableRecipe(), models=("logistic", "forest"))
    return run_cross_validation(table, probe_settings, draw_new_folds(table, settings.seed))


def assess_covariate(context: AuditContext, name: str) -> dict[str, Any] | None:
    if (fact := list_covariates(context.dataset, context.study.settings.recipe)[name]()) is None:
        return None
    # A confounder that loading found keeps its AUC and strata, so that the audit and the headline agree.
    confounder = find_confounder(context.dataset, fact)
    if confounder:
        fact = replace(fact, strata=confounder.strata.values, alike=f"of one {confounder.strata.unit}")
        alone = flatten_scores({"auc": confounder.auc})
        strata = confounder.strata.codes
    else:
        held_out = fit_probe(context.dataset, fact, context.settings)
        alone = summarise_auto_scores(held_out)
        strata = _stratify_by_score(held_out) if fact.strata is None else fact.strata
    predictions = _get_sample_predictions(context)
    compared = estimate_auc_within_strata(predictions, strata)[1]
    within = compute_probability_scores(replace(predictions, strata=strata[predictions.rows]))["auc"]
    is_partial = 0 < compared.sum() < len(np.unique(predictions.rows))
    mixed = (
        compute_probability_scores(predictions.select_entries(compared[predictions.rows]))["auc"]
        if is_partial
        else UNDEFINED
    )
    about = {key: getattr(fact, key) for key in ("title", "alike", "code", "is_input")}
    return {
        **about,
        **alone,
        "is_known": confounder is not None,
        **flatten_scores({"within": within, "mixed": mixed}),
        "compared": int(compared.sum()),
        "has_values": fact.strata is not None,
    }


def _stratify_by_score(held_out: CrossValidationResult) -> np.ndarray:
    probabilities = held_out.sort_by_sample(held_out.get_predictions(AUTO).probabilities)
    if probabilities.shape[1] > 2:
        return probabilities.argmax(axis=1)
    return np.searchsorted(np.quantile(probabilities[:, 1], np.arange(1, _BINS) / _BINS), probabilities[:, 1])


def _get_sample_predictions(context: AuditContext) -> Predictions:
    """Return the study's held-out predictions, reindexed to `context.rows`."""
    predictions = context.study.require_finished().drop_strata().get_predictions(AUTO)
    part = predictions.select_entries(np.isin(predictions.rows, context.rows))
    return replace(part, rows=np.searchsorted(context.rows, part.rows))


def leave_strata_out(context: AuditContext, name: str) -> dict[str, Any] | None:
    """Score each site or period with models trained on the others."""
    dataset, fact = context.dataset, list_covariates(context.dataset, context.study.settings.recipe)[name]()
    if fact is None or fact.strata is None or not fact.can_leave_out:
        return None
    codes, values = pd.factorize(fact.strata)
    folds = codes % _MAX_LEFT_OUT_FOLDS
    if len(values) < 2 or not all(exclude_held_out_groups(folds == fold, dataset.groups).any() for fold in set(folds)):
        return None
    try:
        held_out = run_cross_validation(dataset, context.settings, folds)
    except MatchingError:
        return None
    predictions = held_out.get_predictions(AUTO)
    decisions = held_out.compute_decisions(AUTO, Goal.get_default(len(dataset.classes)))
    within, compared = estimate_auc_within_strata(predictions, fact.strata)
    accuracy = {key: value for key, value in summarise_auto_scores(held_out).items() if key.startswith("accuracy")}
    by_value = compute_stratum_scores(predictions, decisions, fact.strata)
    return {
        "title": fact.title,
        **flatten_scores({"auc": within}),
        **accuracy,
        "compared": int(compared.sum()),
        "groups": by_value,
    }


def is_confounder(row: dict[str, Any]) -> bool:
    return bool(row["code"]) and exceeds_threshold(read_estimate(row, "auc"))


def format_auc_interval(row: dict[str, Any], name: str) -> str:
    value, low, high = (format_score("auc", row[name + end]) for end in ("", "_low", "_high"))
    return f"{value} ({low} to {high})"


def describe_stratified_score(row: dict[str, Any]) -> str:
    if row["within"] is None:
        return f"No samples {row['alike']} differ in class, so this data cannot tell that from the disease."
    caveat = ", which could be chance" if row["within_low"] <= 0.5 else ""
    return (
        f"Among samples {row['alike']}, the model {'' if caveat else 'still '}scores "
        f"{format_auc_interval(row, 'within')}{caveat}."
    )


def build_finding(row: dict[str, Any]) -> Finding:
    title = row["title"][0].upper() + row["title"][1:]
    remedy = "It is a feature: leave it out, and split" if row["is_input"] else "Collect both classes alike, or split"
    message = f"{title} alone predicts the class, with an AUC of {format_auc_interval(row, 'auc')}. "
    if row["mixed"] is not None:
        message += (
            f"On the {row['compared']:,} samples where both classes occur, the model scores "
            f"{format_auc_interval(row, 'mixed')}. "
        )
    message += describe_stratified_score(row)
    if row.get("has_values", False):
        message += f" {remedy} the folds by it."
    return Finding(row["code"], message, auc=row["auc"])
