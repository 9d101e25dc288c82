"""The Explore page for tables. Each view is computed when it is first opened."""

from functools import lru_cache, partial

import numpy as np
import pandas as pd
import streamlit as st

from dxlab.datasets.dataset import Dataset
from dxlab.explore import columns
from dxlab.explore.sampling import describe_sampling, sample_rows
from dxlab.plots import explore
from dxlab.utils.errors import format_count
from pages.components import cards
from pages.components.projection import show_projection
from pages.components.text import escape_markdown, show_headline

_MAX_VALUES = 2_000_000
_MAX_ROWS = 20_000
_MAX_POINTS = 1_500
_MAX_RANKED = 20
_MAX_CORRELATED = 30
_MAX_PAIRED = 6
_MAX_OUTLIERS_SHOWN = 500

_sample_rows_cached = lru_cache(maxsize=16)(sample_rows)


def _select_summary_rows(dataset: Dataset) -> np.ndarray:
    return _sample_rows_cached(dataset, int(np.clip(_MAX_VALUES // dataset.matrix.shape[1], 200, _MAX_ROWS)))


@lru_cache(maxsize=2)
def _compute_profile(dataset: Dataset) -> pd.DataFrame:
    rows = _select_summary_rows(dataset)
    return columns.profile_features(dataset, rows).join(columns.summarise_by_class(dataset, rows))


@lru_cache(maxsize=2)
def _find_outliers(dataset: Dataset) -> pd.DataFrame:
    return columns.find_outliers(dataset, _select_summary_rows(dataset))


@lru_cache(maxsize=4)
def _compute_correlations(dataset: Dataset, method: str) -> pd.DataFrame:
    chosen = np.sort(_compute_profile(dataset).index[:_MAX_CORRELATED])
    return columns.compute_correlations(dataset, _sample_rows_cached(dataset, _MAX_ROWS // 4), chosen, method)


def _get_widget_options(dataset: Dataset, name: str) -> dict:
    return {"key": f"explore-{name}-{dataset.fingerprint[:16]}", "persist_state": "session"}


def show_features(dataset: Dataset) -> None:
    profile, rows = _compute_profile(dataset), _sample_rows_cached(dataset, _MAX_POINTS)
    sampled = describe_sampling(dataset, _select_summary_rows(dataset))
    name = st.selectbox("Feature", profile["input"], width=320, **_get_widget_options(dataset, "input"))
    with st.grid(2, min_column_width=340):
        samples, values = columns.tabulate_samples(dataset, rows), columns.get_column_values(dataset, name, rows)
        caption, title = f"By class.{describe_sampling(dataset, rows)}", dataset.schema.get_title(name)
        figure = explore.plot_distribution(samples, values.rename(title))
        cards.show_chart(title, figure, pd.concat([samples, values], axis=1), key="distribution", caption=caption)
        caption = "How well each feature separates the classes alone. 0.5 is guessing."
        if profile["missing"].any():
            caption += " A missing value counts as a tie."
        caption += f" The best {_MAX_RANKED} of {len(profile):,}.{sampled}" if len(profile) > _MAX_RANKED else sampled
        cards.show_chart(
            "Own AUC", explore.plot_univariate_aucs(profile[:_MAX_RANKED]), profile, key="own-auc", caption=caption
        )
    statistics = columns.describe_by_class(dataset, name)
    cards.show_small_table(
        f"{name} by class", statistics.round(3), partial(columns.describe_by_class, dataset, name, None), key="by-class"
    )
    shown = profile[["input", "auc", "highest in", *profile.filter(regex="^In "), "missing", "outliers"]]
    formats = {
        "auc": st.column_config.NumberColumn("Own AUC", format="%.2f"),
        "missing": st.column_config.NumberColumn("Missing", format="percent"),
        "input": "Feature",
    } | {name: name.capitalize() for name in ("highest in", "outliers")}
    caption = f"Medians with quartiles, or the commonest category.{sampled}"
    cards.show_table("All features", shown, profile, key="inputs", caption=caption, column_config=formats)


def show_missing_values_and_outliers(dataset: Dataset) -> None:
    profile, outliers = _compute_profile(dataset), _find_outliers(dataset)
    missing_values = profile[profile["missing"] > 0].sort_values("missing", ascending=False)
    if missing_values.empty:
        st.markdown("No value is missing.")
    else:
        caption = (
            f"Missing values in {format_count(len(missing_values), 'feature')}. "
            "Imputation uses only the training patients."
        )
        caption += " Missing values that follow the class can give the diagnosis away."
        cards.show_chart(
            "Missing values",
            explore.plot_missing_values(missing_values[:_MAX_RANKED], dataset.class_titles),
            missing_values,
            key="gaps",
            caption=caption,
        )
    sampled = describe_sampling(dataset, _select_summary_rows(dataset))
    if outliers.empty:
        st.markdown(f"No value lies more than three interquartile ranges beyond a quartile.{sampled}")
    else:
        caption = f"{format_count(profile['outliers'].sum(), 'value')} more than three interquartile ranges beyond a "
        caption += f"quartile, the farthest first. Check them for typing errors; none is removed.{sampled}"
        shown = (
            outliers.drop(columns="patient") if outliers["patient"].equals(outliers["sample"].astype(str)) else outliers
        )
        if sampled:
            caption += " The download covers all samples."
        elif len(outliers) > _MAX_OUTLIERS_SHOWN:
            caption += f" The first {_MAX_OUTLIERS_SHOWN} are shown; the download holds all."
        shown = shown[:_MAX_OUTLIERS_SHOWN].rename(columns=str.capitalize)
        list_all = partial(columns.find_outliers, dataset, np.arange(len(dataset)))
        cards.show_table("Outliers", shown, list_all, key="outliers", caption=caption)


def show_correlations(dataset: Dataset) -> None:
    method = st.segmented_control(
        "Method", ["Spearman", "Pearson"], default="Spearman", required=True, **_get_widget_options(dataset, "r")
    )
    matrix, width = _compute_correlations(dataset, method.lower()), dataset.matrix.shape[1]
    caption = (
        "Spearman compares ranks, so outliers do not sway it." if method == "Spearman" else "Straight-line relations."
    )
    if width > _MAX_CORRELATED:
        caption += f" The {_MAX_CORRELATED} features of {width:,} with the best own AUC."
    if dataset.schema.is_category.any():
        caption += " Features of three or more categories are left out."
    caption += describe_sampling(dataset, _sample_rows_cached(dataset, _MAX_ROWS // 4))
    table = matrix.reset_index(names="input", allow_duplicates=True)
    cards.show_chart(
        f"{method} correlation", explore.plot_correlation_matrix(matrix), table, key="correlation", caption=caption
    )


def show_pair_plot(dataset: Dataset) -> None:
    profile, rows = _compute_profile(dataset), _sample_rows_cached(dataset, _MAX_POINTS // 3)
    numbers = list(profile["input"][profile["kind"] == "number"])
    names = st.multiselect(
        "Features",
        numbers,
        numbers[:4],
        max_selections=_MAX_PAIRED,
        select_all=False,
        **_get_widget_options(dataset, "pairs"),
    )
    if len(names) < 2:
        st.markdown("A pair plot needs two or more numeric features.")
        return
    samples = columns.tabulate_samples(dataset, rows)
    values = pd.concat([columns.get_column_values(dataset, name, rows) for name in names], axis=1)
    caption = f"Each class's distribution is on the diagonal.{describe_sampling(dataset, rows)}"
    cards.show_chart(
        "Pair plot",
        explore.plot_pairs(samples, values.rename(columns=dataset.schema.get_title)),
        pd.concat([samples, values], axis=1),
        key="pairs",
        caption=caption,
    )


def _get_projection_inputs(dataset: Dataset, max_rows: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    rows = _sample_rows_cached(dataset, min(max_rows, len(_select_summary_rows(dataset))))
    return rows, dataset.matrix[rows], dataset.schema.is_category


def show_projections(dataset: Dataset) -> None:
    show_projection(dataset, _get_projection_inputs, [*dataset.metadata, *_compute_profile(dataset)["input"]])


def show_exploration(dataset: Dataset) -> None:
    profile = _compute_profile(dataset)
    best, missing = profile.iloc[0], profile["missing"].mean()
    missing_values = "No value is missing." if not missing else f"{max(missing, 0.001):.1%} of the values are missing."
    show_headline(
        f"On its own, {best['input']} separates the classes best, with an AUC of {best['auc']:.2f}. {missing_values}"
    )
    views = {
        "Features": show_features,
        "Missing values and outliers": show_missing_values_and_outliers,
        "Correlations": show_correlations,
        "Pairs": show_pair_plot,
        "Projections": show_projections,
    }
    cards.show_tabs(views, dataset, key="explore-view")
    st.caption(
        escape_markdown(
            "These views see every patient's class, so keeping only the features that look best here would inflate a "
            "later score. Feature selection, on the Train page, chooses inside each fold."
        )
    )
