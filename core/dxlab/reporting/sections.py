"""The report's tables and figures. All but the patient blocks aggregate over several patients."""

import numpy as np
import pandas as pd

from dxlab.metrics.curves import compute_threshold_curves
from dxlab.metrics.scores import compute_confusion_matrix
from dxlab.modalities.adapters.reporting import ReportingAdapter
from dxlab.models.registry import AUTO
from dxlab.plots import performance
from dxlab.plots.blocks import Block, build_score_table
from dxlab.results.headline import describe_leaderboard_auc, describe_rule, format_row_threshold
from dxlab.results.scored_study import ScoredStudy

_MAX_MODELS = 25


def build_score_blocks(study: ScoredStudy) -> list[Block]:
    held_out, summary, goal, kind = study.require_finished(), study.summary, study.get_goal(), study.dataset.kind
    predictions, titles = held_out.get_predictions(AUTO), study.dataset.class_titles
    binary = predictions.to_one_vs_rest(goal.positive)
    against = f"{titles[goal.positive]} against the rest. " if len(titles) > 2 else ""
    # On a fixed grid of thresholds, so that no patient's own probability is in the file.
    points = compute_threshold_curves(binary, np.r_[2, 1 / (1 + np.exp(np.linspace(-9, 9, 181))), 0]).assign(model=AUTO)
    matrix = compute_confusion_matrix(predictions, held_out.compute_decisions(AUTO, goal), titles)
    caption = (
        "With 95% confidence intervals. Quote auto, whose score includes the choice among models; "
        "the best row is partly chance."
    )
    caption = f"{describe_leaderboard_auc(summary)} {caption}".strip()
    rule = describe_rule(summary)
    rows = [row | {"threshold": format_row_threshold(summary, row)} for row in summary["models"][:_MAX_MODELS]]
    blocks = [
        Block("Confusion matrix", f"Held-out samples, {rule}.", performance.plot_confusion_matrix(matrix)),
        Block(
            "Precision and recall",
            f"{against}The level line is guessing.",
            performance.plot_precision_recall(points, AUTO, kind, binary.labels.mean()),
        ),
        Block(
            "Models",
            caption,
            table=build_score_table(
                rows,
                {"title": "Model", "threshold": "Threshold"},
                ("auc", "sensitivity", "specificity", "accuracy", "brier"),
            ),
            is_wide=True,
        ),
    ]
    if len(titles) > 2:
        table = build_score_table(
            summary["by_class"], {"class": "Class", "samples": "Samples"}, ("auc", "sensitivity", "specificity", "ppv")
        )
        blocks.append(Block("By class", f"Each against the rest, {rule}.", table=table, is_wide=True))
    return blocks


def build_patient_blocks(study: ScoredStudy) -> list[Block]:
    blocks = ReportingAdapter.get(study.dataset.modality).build_example_blocks(study.dataset)
    if "by_donor" in study.summary:
        counts = pd.DataFrame(study.summary["by_donor"]).round(2)
        blocks.append(Block("Cells by donor", f"Counted {describe_rule(study.summary)}.", table=counts, is_wide=True))
    table = study.predictions.query("model == @AUTO and repeat == 0").drop(columns=["model", "repeat"]).round(3)
    table = table.dropna(axis=1, how="all")  # `threshold`, where the most probable class is called
    return [
        *blocks,
        Block("Held-out predictions", "The first repeat, and at most 5,000 rows.", table=table[:5_000], is_wide=True),
    ]
