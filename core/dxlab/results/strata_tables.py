"""A summary's scores by fold and by stratum, arranged for the pages, the report and the command line."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from dxlab.io.tables.layout import deduplicate_names
from dxlab.metrics.intervals import Estimate
from dxlab.metrics.scores import format_estimate, format_score, format_scores, read_estimate
from dxlab.results.headline import Summary, describe_strata, get_leading_auc, get_pooled_auc

Rows = Sequence[Mapping[str, Any]]


@dataclass(frozen=True)
class Breakdown:
    key: str  # in `summary.json`
    title: str
    rows: Rows
    totals: dict[str, Estimate]  # the AUC within these strata, and the pooled one


def list_breakdowns(summary: Summary) -> list[Breakdown]:
    breakdowns = []
    pooled = get_pooled_auc(summary)
    if "by_fold" in summary:
        within = {"Within folds": read_estimate(summary["estimate"], "auc")} if "pooled_estimate" in summary else {}
        title = f"AUC by held-out '{summary['split_by']}'"
        breakdowns.append(Breakdown("by_fold", title, summary["by_fold"], within | {"Pooled": pooled}))
    if "by_stratum" in summary:
        title = f"AUC by {summary['adjusted_estimate']['unit']}"
        totals = {"Within strata": get_leading_auc(summary), "Pooled": pooled}
        breakdowns.append(Breakdown("by_stratum", title, summary["by_stratum"], totals))
    return breakdowns


def list_auc_tiles(summary: Summary) -> dict[str, Estimate]:
    """By title, the AUCs that lead the scores. The pooled one is labelled where another precedes it."""
    if not describe_strata(summary):
        return {"AUC": get_leading_auc(summary)}
    return {"Stratified AUC": get_leading_auc(summary), "Pooled AUC": get_pooled_auc(summary)}


def build_strata_table(rows: Rows, class_titles: Sequence[str]) -> pd.DataFrame:
    records = [
        [
            row["value"],
            row["samples"],
            row["patients"],
            *row["classes"].values(),
            "one class" if row["auc"] is None else format_estimate("auc", read_estimate(row, "auc")),
        ]
        for row in rows
    ]
    return pd.DataFrame(records, columns=deduplicate_names(["Value", "Samples", "Patients", *class_titles, "AUC"]))


def build_confounder_table(summary: Summary) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Confounder": row["title"],
            "Its AUC alone": format_score("auc", row["auc_alone"]),
            "The model's AUC within its strata": format_estimate("auc", read_estimate(row, "auc")),
        }
        for row in summary["confounders"]
    )


def build_test_table(summary: Summary) -> pd.DataFrame:
    estimate = summary["test_estimate"]
    scores = format_scores(estimate, ("auc", "sensitivity", "specificity", "accuracy"))
    if adjusted := estimate.get("adjusted_estimate"):
        pooled = scores.pop("AUC")
        scores = {
            "Stratified AUC": format_estimate("auc", read_estimate(adjusted, "auc")),
            "Pooled AUC": pooled,
            **scores,
        }
    return pd.DataFrame([{"Samples": estimate["samples"], "Patients": estimate["patients"], **scores}])
