"""The preprocessing grid and feature selection, on the Train and Results pages."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import streamlit as st

from dxlab.model_selection.candidates import build_grid_candidates
from dxlab.models.registry import AUTO, VARIANT_SEPARATOR, format_selection_variant
from dxlab.plots import comparisons
from dxlab.results.comparisons import list_verdicts
from dxlab.services.study import Study
from pages.components import cards

_MAX_FEATURES_SHOWN = 20


def show_grid_heatmap(study: Study, aucs: Mapping[str, float], caption: str) -> None:
    aucs_by_model: dict[str, dict[str, float]] = {}
    for (model, steps), candidate in build_grid_candidates(study.settings).items():
        aucs_by_model.setdefault(study.get_model_title(model), {})[", ".join(steps) or "no toggle"] = aucs.get(
            candidate.name, np.nan
        )
    table = pd.DataFrame(aucs_by_model, dtype=float)
    if study.settings.unmasked_variants:
        caption += " Unmasked networks may score by the background, so auto leaves them out."
    cards.show_chart(
        "Preprocessing grid",
        comparisons.plot_grid_heatmap(table),
        table.reset_index(names="recipe"),
        key="grid",
        caption=caption,
    )


def show_selection_curve(study: Study, rows: list[dict], caption: str) -> None:
    by_name, width = {row["name"]: row for row in rows}, len(study.dataset.schema.names)
    curve = pd.DataFrame(
        {"inputs": size or width} | by_name[name]
        for size in (*study.settings.selection_sizes, 0)
        if (name := f"{AUTO}{VARIANT_SEPARATOR}{format_selection_variant(size)}") in by_name
    )
    if len(curve):
        cards.show_chart(
            "Score by number of features",
            comparisons.plot_selection_curve(curve),
            curve,
            key="selection",
            caption=caption,
        )


def show_finished(study: Study) -> None:
    summary = study.summary
    if "grid" in summary:
        show_grid_heatmap(study, {row["name"]: row["auc"] for row in summary["models"]}, "Held-out AUC.")
        if len(toggles := pd.DataFrame(summary["grid"]["toggles"])):
            caption = "On against off, averaged over the models and the other toggles, with 95% confidence intervals."
            figure = comparisons.plot_gains(toggles, list(toggles["step"]))
            cards.show_chart("What each toggle is worth", figure, toggles, key="toggles", caption=caption)
    if "selection" in summary:
        curve = summary["selection"]["curve"][:-1]
        fractions = pd.DataFrame({point["inputs"]: point["share_of_folds"] for point in curve}).fillna(0)
        fractions = fractions.loc[fractions.sum(axis=1).sort_values(ascending=False, kind="stable").index]
        with st.grid(2, min_column_width=300):
            show_selection_curve(
                study, summary["models"], "Held-out AUC of the ensemble. Each fold chose its features."
            )
            figure = comparisons.plot_selection_frequency(fractions[:_MAX_FEATURES_SHOWN])
            caption = "The fraction of folds that kept each feature."
            cards.show_chart(
                "How often chosen", figure, fractions.reset_index(names="input"), key="chosen", caption=caption
            )


def join_verdicts(study: Study) -> str:
    return " ".join(list_verdicts(study.summary))
