"""The table of single markers."""

from dataclasses import replace

import pandas as pd

from dxlab.datasets.dataset import EXCLUDED
from dxlab.metrics.scores import read_estimate
from dxlab.reporting.exhibits.exhibit import MAX_LISTED_PREDICTORS, Analysis, Exhibit, Section
from dxlab.reporting.exhibits.performance import format_statistic
from dxlab.results.headline import describe_strata
from dxlab.results.single_markers import score_single_markers


def build_markers_section(analysis: Analysis) -> Section | None:
    features, matrix = analysis.predictors
    if not (listed := features[:MAX_LISTED_PREDICTORS]):
        return None
    # A marker is described on all samples, also where the models are trained on matched ones.
    splits = (
        analysis.splits
        if analysis.dataset.matching_strata is None
        else analysis.plan_splits(replace(analysis.dataset, matching_strata=None))
    )
    arguments = (splits, analysis.dataset.training_labels != EXCLUDED, analysis.positive)
    if (data := score_single_markers(analysis.dataset, listed, matrix[:, : len(listed)], *arguments)).empty:
        return None
    titles = {feature.name: feature.title for feature in listed}
    shown = pd.DataFrame(
        {
            "Marker": titles[row["feature"]],
            "n": f"{row['samples']:,}",
            "AUC": format_statistic("auc", read_estimate(row, "auc")),
            "Positive if": f"{row['direction'].replace('>=', '≥')} {row['cutoff']:.12g}",
            **{
                name.capitalize(): format_statistic(name, read_estimate(row, name))
                for name in ("sensitivity", "specificity")
            },
        }
        for row in data.to_dict("records")
    )
    caption = (
        "With 95% confidence intervals. The cut-off maximises Youden's index in all training samples. Sensitivity and "
        "specificity are held out, with the cut-off and its direction chosen again inside each fold."
    )
    if describe_strata(analysis.study.summary):
        caption += " These AUCs are pooled over the strata."
    if len(features) > len(listed):
        caption += f" The first {len(listed)} of {len(features):,} predictors."
    text = (
        f"The single marker with the highest AUC was {shown['Marker'][0]}, at {shown['AUC'][0]}. "
        "The highest of several is optimistic."
    )
    return Section("Single markers", [text], [Exhibit("single_markers", "Each marker alone", caption, data, shown)])
