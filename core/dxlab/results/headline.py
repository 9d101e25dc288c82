"""The sentences that state a study's result. They read `summary.json`, in which older studies lack some keys."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dxlab.datasets.dataset import Dataset
from dxlab.metrics.intervals import Estimate
from dxlab.metrics.scores import format_score, read_estimate
from dxlab.metrics.thresholds import Goal, format_threshold
from dxlab.modalities.adapters.reporting import ReportingAdapter
from dxlab.utils.errors import format_count, format_list
from dxlab.utils.serialization import from_record

Summary = Mapping[str, Any]
_INTERVAL_LABEL = "95% confidence interval "


def get_leading_auc(summary: Summary) -> Estimate:
    """Return the AUC that the headline leads with; NaN where no stratum has both classes."""
    return read_estimate(summary.get("adjusted_estimate", summary["estimate"]), "auc")


def get_pooled_auc(summary: Summary) -> Estimate:
    return read_estimate(summary.get("pooled_estimate", summary["estimate"]), "auc")


def get_goal(summary: Summary, model: str) -> Goal:
    saved = summary.get("goals", {}).get(model)
    return from_record(Goal, saved) if saved else Goal.get_default(len(summary["classes"]))


def describe_rule(summary: Summary, row: Mapping[str, Any] | None = None) -> str:
    """Return the decision rule of a leaderboard `row`, by default the estimate, as in "at a threshold of 0.312"."""
    row = row or summary["estimate"]
    titles = list(summary["class_names"].values() if "class_names" in summary else summary["classes"])
    return get_goal(summary, row["name"]).describe_rule(row.get("threshold"), titles)


def describe_fold_thresholds(goal: Goal) -> str:
    if goal.kind in ("fixed", "likeliest"):
        return ""
    return "That threshold is the final model's; each fold chose its own for the same goal."


def format_row_threshold(summary: Summary, row: Mapping[str, Any]) -> str:
    """Return the "Threshold" value of a leaderboard `row`."""
    goal = get_goal(summary, row["name"])
    if goal.kind == "likeliest":
        return "most probable"
    if row.get("threshold") is None:
        return "default"
    suffix = "" if goal == Goal.get_default(len(summary["classes"])) else ", saved"
    return format_threshold(row["threshold"]) + suffix


def describe_strata(summary: Summary) -> str:
    """Return which pairs the leading AUC compares, as in "within each 'site'"; empty if it is pooled."""
    units = []
    if "pooled_estimate" in summary:
        units.append(f"held-out '{summary['split_by']}'")
    if (adjusted := summary.get("adjusted_estimate")) and not adjusted["is_constant_in_folds"]:
        units.append(adjusted["unit"])
    return f"within each {' and '.join(units)}" if units else ""


def describe_leaderboard_auc(summary: Summary) -> str:
    """Return a sentence on the leaderboard's AUCs; empty where the headline's AUC is a plain pooled one."""
    if "pooled_estimate" in summary:
        return f"Each AUC compares samples within a fold, that is, with the same '{summary['split_by']}'."
    if adjusted := summary.get("adjusted_estimate"):
        return f"These scores are pooled; the headline gives the AUC within each {adjusted['unit']}."
    return ""


def describe_single_class_strata(rows: Sequence[Mapping[str, Any]]) -> str:
    values = [row["value"] for row in rows if sum(map(bool, row["classes"].values())) < 2]
    return f"One class only, and so no AUC: {format_list(values, 30)}." if values else ""


def describe_grouping(dataset: Dataset) -> str:
    method = dataset.patient_grouping and dataset.patient_grouping.method
    if method == "none":
        noun = ReportingAdapter.get(dataset.modality).get_record_noun(dataset)
        return f"Each {noun} was taken as one patient."
    return "No identifier tied the samples together, so their groups were inferred." if method == "inferred" else ""


def describe_test_estimate(summary: Summary) -> str:
    if not (estimate := summary.get("test_estimate")):
        return ""
    lead = f"On the test set of {format_count(estimate['samples'], 'sample')}, scored once"
    if estimate["auc"] is None:
        accuracy = format_score("accuracy", read_estimate(estimate, "accuracy").value)
        return f"{lead}, there is no AUC, since it lacks a class; the accuracy is {accuracy}."
    pooled = read_estimate(estimate, "auc")
    if not (adjusted := estimate.get("adjusted_estimate")):
        return f"{lead}, the AUC is {_format_auc(pooled)}."
    if adjusted["auc"] is None:
        return f"{lead}, no {adjusted['unit']} has both classes; the pooled AUC is {_format_auc(pooled)}."
    within = _format_auc(read_estimate(adjusted, "auc"))
    return (
        f"{lead}, the AUC is {within} within each {adjusted['unit']}, and {format_score('auc', pooled.value)} pooled."
    )


def describe_test_scores(summary: Summary) -> str:
    """Return the caption of the test set's scores."""
    estimate = summary["test_estimate"]
    caption = f"The samples with {estimate['test_set']}, scored once by the final auto, {describe_rule(summary)}."
    if withheld_count := estimate.get("withheld"):
        caption += f" Left out for missing most of the important features: {format_count(withheld_count, 'sample')}."
    return caption


def describe_stratified_auc(summary: Summary) -> str:
    """Return the AUC within strata followed by the pooled one; empty where the study has no strata."""
    if not (strata := describe_strata(summary)):
        return ""
    auc = get_leading_auc(summary)
    pooled = format_score("auc", get_pooled_auc(summary).value)
    adjusted = summary.get("adjusted_estimate")
    if adjusted and np.isnan(auc.value):
        return (
            f"This data cannot separate {adjusted['title']} from the disease: no {adjusted['unit']} has held-out "
            f"samples of both classes. The pooled AUC of {pooled} may reflect either."
        )
    reason = ""
    if adjusted and adjusted["predicts_class"]:
        conjunction = "but" if get_pooled_auc(summary).value > auc.value else "and"
        alone = format_score("auc", adjusted["auc_alone"])
        reason = f", {conjunction} {adjusted['title']} alone predicts the class (AUC {alone})"
    return (
        f"On new {summary.get('new', 'patients')}, expect an AUC of {_format_auc(auc, _INTERVAL_LABEL)} {strata}. "
        f"The pooled AUC is {pooled}{reason}."
    )


def build_headline(summary: Summary) -> str:
    sentences = [
        describe_stratified_auc(summary) or _describe_pooled_scores(summary),
        _describe_caution(get_leading_auc(summary)),
        describe_test_estimate(summary),
        summary.get("grouping_note", ""),
    ]
    return " ".join(filter(None, sentences))


def _describe_pooled_scores(summary: Summary) -> str:
    baseline = summary["baseline"]
    auc = _format_auc(get_leading_auc(summary), _INTERVAL_LABEL)
    largest = "larger" if len(summary["classes"]) == 2 else "largest"
    return (
        f"On new {summary.get('new', 'patients')}, expect an AUC of {auc} and "
        f"{format_score('accuracy', summary['estimate']['accuracy'])} accuracy {describe_rule(summary)}. "
        f"Always guessing the {largest} class, {baseline['class']}, "
        f"would score 0.50 and {format_score('accuracy', baseline['accuracy'])}."
    )


def _describe_caution(auc: Estimate) -> str:
    if auc.low <= 0.5:
        return "The confidence interval reaches chance, so the data shows no clear signal."
    if auc.value >= 0.999:
        return "So high a score is rare: check that no feature, or missing value in one, follows from the diagnosis."
    return ""


def _format_auc(auc: Estimate, interval_label: str = "") -> str:
    value, low, high = (format_score("auc", number) for number in auc)
    return f"{value} ({interval_label}{low} to {high})"
