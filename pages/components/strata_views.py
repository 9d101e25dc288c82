"""The Results page's scores on the test set, by fold and by stratum."""

import pandas as pd
import streamlit as st

from dxlab.plots.forest import FOREST_CAPTION, plot_forest
from dxlab.results.headline import describe_single_class_strata, describe_test_scores
from dxlab.results.reserved_scores import build_test_predictions
from dxlab.results.strata_tables import build_confounder_table, build_strata_table, build_test_table, list_breakdowns
from dxlab.services.study import Study
from dxlab.utils.spreadsheet import to_csv_bytes
from pages.components import cards


def show_test_estimate(study: Study) -> None:
    if "test_estimate" not in study.summary:
        return
    caption = describe_test_scores(study.summary)
    scores = pd.json_normalize(study.summary["test_estimate"])
    card = cards.show_table("Test set", build_test_table(study.summary), scores, key="test-set", caption=caption)
    cards.show_header_download(
        card,
        "Predictions",
        lambda: to_csv_bytes(build_test_predictions(study)),
        study.store.test_predictions_path.name,
        "text/csv",
    )


def show_breakdowns(study: Study) -> None:
    for breakdown in list_breakdowns(study.summary):
        key = breakdown.key.replace("_", "-")
        numbers = pd.json_normalize(list(map(dict, breakdown.rows)))
        with st.grid(2, min_column_width=420):
            figure = plot_forest(breakdown.rows, breakdown.totals)
            cards.show_chart(breakdown.title, figure, numbers, key=f"auc-{key}", caption=FOREST_CAPTION)
            # Without its last column, since the plot gives the AUCs.
            table = build_strata_table(breakdown.rows, study.dataset.class_titles).iloc[:, :-1]
            caption = describe_single_class_strata(breakdown.rows) or None
            cards.show_table(f"Samples {key.replace('-', ' ')}", table, numbers, key=key, caption=caption)


def show_confounders(study: Study) -> None:
    summary = study.summary
    if len(summary.get("confounders", ())) > 1:
        numbers = pd.DataFrame(summary["confounders"])
        caption = "The headline adjusts for the first."
        cards.show_table("Confounders", build_confounder_table(summary), numbers, key="confounders", caption=caption)
