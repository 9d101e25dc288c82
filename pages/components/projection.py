"""The 2D projection of the samples, for any modality."""

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np
import pandas as pd
import streamlit as st

from dxlab.datasets.dataset import Dataset
from dxlab.execution.executor import get_shared_pool
from dxlab.explore.columns import get_column_values, tabulate_samples
from dxlab.explore.projections import METHODS
from dxlab.explore.sampling import describe_sampling
from dxlab.modalities.table.projection import project_features
from dxlab.plots.explore import plot_projection
from pages.components import cards

# Takes the dataset and `max_rows`. Returns row indices, their feature matrix and a mask of its categorical columns.
ProjectionInputs = Callable[[Dataset, int], tuple[np.ndarray, np.ndarray, np.ndarray]]


@lru_cache(maxsize=16)
def _compute_projection(
    dataset: Dataset, inputs: ProjectionInputs, method: str
) -> tuple[np.ndarray, np.ndarray, tuple[str, str]]:
    rows, matrix, is_category = inputs(dataset, METHODS[method].max_rows)
    task = get_shared_pool().submit(
        project_features, method, matrix, is_category, dataset.labels[rows], dataset.groups[rows]
    )
    points, axes = task.result()
    return rows, points, axes


def show_projection(dataset: Dataset, inputs: ProjectionInputs, colours: Sequence[str]) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        method = st.segmented_control(
            "Projection",
            list(METHODS),
            default="pca",
            format_func=lambda name: METHODS[name].title,
            required=True,
            key="map",
            persist_state="session",
        )
        key = f"map-colour-{dataset.fingerprint[:16]}"
        name = st.selectbox(
            "Colour by", ["", *colours], 0, lambda name: name or "Class", key, persist_state="session", width=240
        )
    with st.spinner("Projecting the samples…"):
        rows, points, axes = _compute_projection(dataset, inputs, method)
    samples = tabulate_samples(dataset, rows).assign(x=points[:, 0], y=points[:, 1])
    colour = get_column_values(dataset, name, rows) if name else None
    caption = METHODS[method].description + describe_sampling(dataset, rows)
    table = pd.concat([samples, colour], axis=1)
    cards.show_chart(METHODS[method].title, plot_projection(samples, colour, axes), table, key="map", caption=caption)
