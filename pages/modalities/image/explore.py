"""The Explore page for images."""

from functools import cache, lru_cache, partial

import numpy as np
import pandas as pd
import streamlit as st

from dxlab.datasets.dataset import Dataset
from dxlab.datasets.schema import narrow_type
from dxlab.explore.sampling import describe_sampling, sample_rows
from dxlab.io.images.image_set import ImageSchema
from dxlab.modalities.image.overview import MAX_IMAGES, ImageOverview
from dxlab.modalities.image.recipe import ImageRecipe
from dxlab.plots.explore import plot_intensity_histograms
from dxlab.plots.images import Tile, plot_gallery
from pages.components import cards
from pages.components.projection import ProjectionInputs, show_projection
from pages.components.text import show_headline


@lru_cache(maxsize=4)
def _compute_overview(dataset: Dataset, mask: bool) -> ImageOverview:
    return ImageOverview.from_dataset(dataset, sample_rows(dataset, MAX_IMAGES), mask=mask)


def _get_thumbnails(mask: bool, dataset: Dataset, max_rows: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    overview = _compute_overview(dataset, mask)
    return overview.rows, overview.thumbnails, np.zeros(overview.thumbnails.shape[1], bool)


@cache
def _make_projection_inputs(mask: bool) -> ProjectionInputs:
    return partial(_get_thumbnails, mask)


def show_by_class(dataset: Dataset, mask: bool) -> None:
    overview, units = _compute_overview(dataset, mask), narrow_type(dataset.schema, ImageSchema).units
    sampled, titles = describe_sampling(dataset, overview.rows), dataset.class_titles
    tiles = [Tile(title, mean) for title, mean in zip(titles, overview.means, strict=True)]
    caption = f"A difference in framing or background can pass for disease.{sampled}"
    if len(titles) == 2:
        change = overview.means[1] - overview.means[0]
        tiles.append(Tile(f"{titles[1]} less {titles[0]}", change, own_scale=True))
        caption += f" The third image has its own scale, from {np.nanmin(change):+.2g} to {np.nanmax(change):+.2g}."
    pixels = pd.DataFrame(overview.means.reshape(len(titles), -1).T, columns=titles)
    figure = plot_gallery(tiles, units, columns=min(len(tiles), 4), row_height=230)
    cards.show_chart("Mean images", figure, pixels, key="mean-images", caption=caption)
    with st.grid(2, min_column_width=340):
        figure = plot_intensity_histograms(overview.histograms, units)
        cards.show_chart("Pixel values", figure, overview.histograms, key="intensities", caption=f"By class.{sampled}")
        cards.show_class_counts(dataset)


def show_projections(dataset: Dataset, mask: bool) -> None:
    show_projection(dataset, _make_projection_inputs(mask), list(dataset.metadata))


def show_exploration(dataset: Dataset) -> None:
    top, key = st.container(), f"explore-mask-{dataset.fingerprint[:16]}"
    mask = st.toggle(
        "Mask and crop first", bool(ImageRecipe().resolve_defaults(dataset).mask), key=key, persist_state="session"
    )
    with st.spinner("Looking at the images…"):
        overview = _compute_overview(dataset, mask)
    levels = pd.Series(overview.levels).groupby(dataset.labels[overview.rows]).mean()
    is_thermal = narrow_type(dataset.schema, ImageSchema).units == "°C"
    ends, quantity = (levels.idxmin(), levels.idxmax()), "temperature" if is_thermal else "brightness"
    low, high = (f"{levels[label]:.1f} °C" if is_thermal else f"{levels[label]:.3g}" for label in ends)
    lowest, highest = (dataset.class_titles[label] for label in ends)
    with top:
        span = f"is {low} in every class" if low == high else f"runs from {low} in {lowest} to {high} in {highest}"
        show_headline(f"The mean {quantity} {span}.")
    cards.show_tabs({"By class": show_by_class, "Projections": show_projections}, dataset, mask, key="explore-images")
