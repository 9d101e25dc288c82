"""The report's scores on the test set, by fold and by stratum."""

from dxlab.model_selection.folds import MAX_FOLDS
from dxlab.plots.blocks import MIN_GROUP_SIZE, Block
from dxlab.plots.forest import FOREST_CAPTION, plot_forest
from dxlab.results.headline import describe_single_class_strata, describe_test_scores
from dxlab.results.scored_study import ScoredStudy
from dxlab.results.strata_tables import build_confounder_table, build_strata_table, build_test_table, list_breakdowns


def build_strata_blocks(study: ScoredStudy) -> list[Block]:
    summary = study.summary
    blocks = []
    if "test_estimate" in summary:
        caption = describe_test_scores(summary)
        blocks.append(Block("Test set", caption, table=build_test_table(summary), is_wide=True))
    for breakdown in list_breakdowns(summary):
        rows = [row for row in breakdown.rows if row["patients"] >= MIN_GROUP_SIZE]
        sentences = [FOREST_CAPTION, describe_single_class_strata(rows)]
        if hidden_count := len(breakdown.rows) - len(rows):
            sentences.append(f"Not shown, for having under {MIN_GROUP_SIZE} patients: {hidden_count:,}.")
        if len(rows) > MAX_FOLDS:
            sentences.append(f"The table lists the first {MAX_FOLDS}.")
        table = build_strata_table(rows[:MAX_FOLDS], study.dataset.class_titles) if rows else None
        figure = plot_forest(rows, breakdown.totals)
        blocks.append(Block(breakdown.title, " ".join(filter(None, sentences)), figure, table, is_wide=True))
    if len(summary.get("confounders", ())) > 1:
        caption = "The headline adjusts for the first."
        blocks.append(Block("Confounders", caption, table=build_confounder_table(summary), is_wide=True))
    return blocks
