"""A summary whose estimate is one chosen model's, by sample or by patient."""

from functools import lru_cache
from typing import Any

import numpy as np

from dxlab.metrics.scores import compute_probability_scores, flatten_scores
from dxlab.metrics.thresholds import Goal
from dxlab.model_selection.nested import CrossValidationResult
from dxlab.models.registry import AUTO, is_procedure
from dxlab.results.headline import Summary, build_headline, describe_strata
from dxlab.results.scored_study import ScoredStudy
from dxlab.results.stratified_scores import list_confounders


def summarise_model(study: ScoredStudy, model: str, *, by_patient: bool) -> Summary:
    """Return `study.summary` with the estimates and the baseline of `model` at that level."""
    summary = study.summary
    if model == AUTO and not by_patient:
        return summary
    row = next(row for row in summary["by_patient" if by_patient else "models"] if row["name"] == model)
    selected = summary | {"estimate": row}
    selected.pop("test_estimate", None)  # only `auto` was tested, and by sample
    if describe_strata(summary):
        stratified, pooled = _compute_aucs(study, model, by_patient)
        for key, auc in {"adjusted_estimate": stratified, "pooled_estimate": pooled}.items():
            if key in summary:
                selected[key] = summary[key] | auc
    if by_patient:
        counts = _count_patients_by_class(study)
        majority = study.dataset.class_titles[counts.argmax()]
        selected["baseline"] = summary["baseline"] | {"class": majority, "accuracy": counts.max() / counts.sum()}
    return selected


def describe_model_result(summary: Summary, *, by_patient: bool) -> str:
    """Return the headline of a summary from `summarise_model`."""
    row = summary["estimate"]
    if row["name"] == AUTO:
        return f"By patient: {build_headline(summary)}" if by_patient else build_headline(summary)
    subject = f"{row['title']}, by patient" if by_patient else row["title"]
    noun = "row" if is_procedure(row["name"]) else "model"
    caution = f"A {noun} that is picked for its score owes part of it to chance, so quote auto."
    return f"{subject}: {build_headline(summary)} {caution}"


@lru_cache(maxsize=32)
def _compute_aucs(study: ScoredStudy, model: str, by_patient: bool) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the stratified and the pooled AUC, neither of which depends on a goal."""
    stratified = study.require_finished()
    if adjusted := study.summary.get("adjusted_estimate"):
        confounders = list_confounders(study.dataset, study.settings)
        stratified = stratified.stratify_by(
            next(each for each in confounders if each.name == adjusted["by"]).strata.codes
        )

    def compute_auc(held_out: CrossValidationResult) -> dict[str, Any]:
        if by_patient:
            predictions = held_out.average_by_patient(model, Goal("likeliest"), study.dataset.patients)[0]
        else:
            predictions = held_out.get_predictions(model)
        return flatten_scores({"auc": compute_probability_scores(predictions)["auc"]})

    return compute_auc(stratified), compute_auc(stratified.drop_strata())


@lru_cache(maxsize=4)
def _count_patients_by_class(study: ScoredStudy) -> np.ndarray:
    dataset = study.dataset
    return np.array([len(set(dataset.patients[dataset.labels == label])) for label in range(len(dataset.classes))])
