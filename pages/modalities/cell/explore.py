"""The Explore page for single cells."""

from functools import lru_cache

import numpy as np
import pandas as pd
import streamlit as st

from dxlab.datasets.dataset import Dataset
from dxlab.datasets.schema import narrow_type
from dxlab.explore.sampling import describe_sampling, sample_rows
from dxlab.io.images.image_set import ImageSchema, ImageSet
from dxlab.modalities.cell.recipe import CellRecipe
from dxlab.modalities.image.intensity import compute_intensity_features
from dxlab.plots.cells import bin_by_class, plot_class_histograms
from dxlab.plots.images import Tile
from pages.components import cards
from pages.components.projection import show_projection
from pages.components.text import show_headline
from pages.modalities.cell.galleries import MAX_CHANNELS, get_palette, show_tiles

_MAX_CELLS = 1_000


@lru_cache(maxsize=2)
def _sample_cells(dataset: Dataset) -> tuple[np.ndarray, np.ndarray]:
    rows = sample_rows(dataset, _MAX_CELLS)
    return rows, CellRecipe().resolve_defaults(dataset).build_steps(dataset.schema).get_frames(
        narrow_type(dataset.inputs, ImageSet)[rows]
    )


def _compute_features(dataset: Dataset, max_rows: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    rows, frames = _sample_cells(dataset)
    features = compute_intensity_features(frames)
    return rows, features, np.zeros(features.shape[1], bool)


def show_by_class(dataset: Dataset) -> None:
    (rows, frames) = _sample_cells(dataset)
    colours = get_palette(dataset)
    names = narrow_type(dataset.schema, ImageSchema).channel_names[:MAX_CHANNELS]
    labels, sampled, tiles = dataset.labels[rows], describe_sampling(dataset, rows), []
    means = np.stack([frames[labels == label].mean(axis=0) for label in range(len(dataset.classes))])
    for title, mean in zip(dataset.class_titles, means, strict=True):
        tiles += [
            Tile(title[:16], colours.render_composite(mean)),
            *(Tile(n, colours.render_channel(mean, c)) for c, n in enumerate(names)),
        ]
    table = pd.DataFrame(
        means.mean(axis=(1, 2)), dataset.class_titles, narrow_type(dataset.schema, ImageSchema).channel_names
    )
    columns = (1 + len(names)) * (2 if len(names) < 5 else 1)
    show_tiles(
        "Mean cells",
        tiles,
        table.reset_index(names=""),
        key="mean-images",
        caption=colours.describe_colours() + sampled,
        columns=columns,
    )
    with st.grid(3, min_column_width=300):
        for channel, name in enumerate(names):
            counts = bin_by_class(frames[..., channel].mean(axis=(1, 2)), labels, dataset.class_titles)
            cards.show_chart(
                name,
                plot_class_histograms(counts, "Mean value"),
                counts.reset_index(names=""),
                key=f"channel-{channel + 1}",
            )


def show_projections(dataset: Dataset) -> None:
    show_projection(dataset, _compute_features, list(dataset.metadata))


def show_exploration(dataset: Dataset) -> None:
    with st.spinner("Looking at the cells…"):
        rows, frames = _sample_cells(dataset)
    ranks = pd.DataFrame(frames.mean(axis=(1, 2))).rank().groupby(dataset.labels[rows]).mean()
    channel = (ranks.max() - ranks.min()).idxmax()
    low, high = (dataset.class_titles[label] for label in (ranks[channel].idxmin(), ranks[channel].idxmax()))
    name = narrow_type(dataset.schema, ImageSchema).channel_names[channel]
    show_headline(f"The classes differ most in {name}, which is brightest in {high} and faintest in {low}.")
    cards.show_tabs({"By class": show_by_class, "Projections": show_projections}, dataset, key="explore-images")
