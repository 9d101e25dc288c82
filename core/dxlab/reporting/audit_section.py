"""The report's audit section."""

from typing import Any

import pandas as pd

from dxlab.auditing import captions
from dxlab.plots import audit as audit_plots
from dxlab.plots.blocks import MIN_GROUP_SIZE, Block, build_score_table
from dxlab.results.scored_study import ScoredStudy


def build_audit_blocks(study: ScoredStudy, results: dict[str, Any]) -> list[Block]:
    blocks = []
    if shuffles := results["shuffles"]:
        blocks.append(
            Block(
                "Permutation test",
                captions.describe_permutation_test(results),
                audit_plots.plot_permutation_test(shuffles["shuffled"], shuffles["auc"]),
            )
        )
    if results["learning_curve"]:
        figure = audit_plots.plot_learning_curve(pd.DataFrame(results["learning_curve"]))
        blocks.append(Block("Learning curve", captions.describe_learning_curve(results), figure))
    if results["shortcuts"]:
        blocks.append(
            Block(
                "Confounders",
                captions.CONFOUNDERS,
                audit_plots.plot_confounders(pd.DataFrame(results["shortcuts"])),
                is_wide=True,
            )
        )
    by_group = [
        (f"Each left out in turn: {row['title']}", captions.describe_leave_one_out(row, results), row["groups"])
        for row in results["left_out"]
    ]
    by_group += [
        (f"By {name}", captions.describe_subgroups(study), rows) for name, rows in results["subgroups"].items()
    ]
    for title, caption, rows in by_group:
        shown = [row for row in rows if row["patients"] >= MIN_GROUP_SIZE]
        table = build_score_table(
            shown, {"group": "Group", "samples": "Samples"}, ("auc", "sensitivity", "specificity", "accuracy")
        )
        hidden = f" Groups of under {MIN_GROUP_SIZE} patients are not shown." if len(shown) < len(rows) else ""
        blocks.append(Block(title, caption + hidden, table=table, is_wide=True))
    if results["inflated"]:
        table = pd.DataFrame(results["inflated"]["steps"])
        blocks += [
            Block(
                f"Inflated: the {title} that a leak would claim",
                captions.describe_leakage(results),
                audit_plots.plot_leakage(table, score, title),
                is_wide=True,
            )
            for score, title in {"auc": "AUC", "accuracy": "accuracy"}.items()
        ]
    return blocks
