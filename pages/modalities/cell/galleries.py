"""Showing cells: by channel, on either side of a threshold, and counted by donor."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import pandas as pd
import streamlit as st

from dxlab.datasets.dataset import Dataset
from dxlab.datasets.schema import narrow_type
from dxlab.io.images.image_set import ImageSchema, ImageSet
from dxlab.metrics.thresholds import Goal
from dxlab.plots.cells import Palette
from dxlab.plots.images import Tile, plot_gallery
from dxlab.plots.style import shorten_label
from dxlab.results.summary import count_cells_by_donor
from dxlab.services.study import Study
from pages.components import cards

TILES_PER_ROW = 8
MAX_CHANNELS = 6  # shown at once


def load_cells(dataset: Dataset, rows: Sequence[int] | np.ndarray) -> list[np.ndarray]:
    schema = narrow_type(dataset.schema, ImageSchema)
    return [
        narrow_type(dataset.inputs, ImageSet).records[row].read_counts(schema.channels, schema.bits) for row in rows
    ]


def select_spaced_rows(dataset: Dataset) -> list[int]:
    return list(range(0, len(dataset), -(-len(dataset) // 100)))


@lru_cache(maxsize=4)
def get_palette(dataset: Dataset) -> Palette:
    return Palette.from_cells(
        narrow_type(dataset.schema, ImageSchema).channel_names, load_cells(dataset, select_spaced_rows(dataset))
    )


def _pad_to_square(tile: Tile) -> Tile:
    paddings = [max(tile.values.shape[:2]) - side for side in tile.values.shape[:2]]
    sides = [(padding // 2, padding - padding // 2) for padding in paddings]
    evidence = None if tile.evidence is None else np.pad(tile.evidence, sides)
    return Tile(shorten_label(tile.title, 24), np.pad(tile.values, [*sides, (0, 0)]), evidence=evidence)


def show_tiles(title: str, tiles: list[Tile], table: pd.DataFrame, *, key: str, caption: str, columns: int) -> None:
    cards.show_chart(
        title,
        plot_gallery(list(map(_pad_to_square, tiles)), "", columns=columns, row_height=125),
        table,
        key=key,
        caption=caption,
    )


def show_by_channel(dataset: Dataset, rows: Sequence[int]) -> None:
    names = narrow_type(dataset.schema, ImageSchema).channel_names
    colours = get_palette(dataset)
    cells = load_cells(dataset, rows)
    shown = list(range(len(names))) if len(names) > 1 else []
    if len(names) > MAX_CHANNELS:
        key = f"shown-channels-{dataset.fingerprint[:16]}"
        shown = st.multiselect("Show", shown, shown[:3], names.__getitem__, key, max_selections=MAX_CHANNELS)
    tiles = [
        Tile(dataset.class_titles[dataset.labels[r]], colours.render_composite(c))
        for r, c in zip(rows, cells, strict=True)
    ]
    tiles += [Tile(names[channel], colours.render_channel(cell, channel)) for channel in shown for cell in cells]
    caption = f"{colours.describe_colours()} Below, each channel alone." if shown else "All at one contrast."
    table = pd.DataFrame({"file": dataset.samples[rows]})
    show_tiles("A few of each class", tiles, table, key="examples", caption=caption, columns=len(rows))


def show_cells_near_threshold(study: Study, model: str, goal: Goal, positive: int) -> None:
    held_out, dataset = study.require_finished(), study.dataset
    probability = held_out.sort_by_sample(held_out.get_predictions(model).probabilities[:, positive])
    is_called = held_out.sort_by_sample(held_out.compute_decisions(model, goal)) == positive
    ranked, name = held_out.rank_samples(model, positive), dataset.class_titles[positive]
    above, below = ranked[is_called[ranked]], ranked[~is_called[ranked]]
    pages = -(-max(len(above), len(below)) // (2 * TILES_PER_ROW))
    with st.container(horizontal=True, vertical_alignment="bottom"):
        options: dict = {"persist_state": "session", "key": f"gallery-{study.id}"}
        starts = ["Nearest the threshold", "Most confident first"]
        is_confident_first = (
            st.segmented_control("Cells", starts, default=starts[0], required=True, **options) == starts[1]
        )
        page = st.number_input("Page", 1, max(1, pages), width=130, key=f"gallery-page-{study.id}-{pages}")
    part = slice(2 * TILES_PER_ROW * (page - 1), 2 * TILES_PER_ROW * page)
    sides = {
        f"Called {name}: {len(above):,}": above[part] if is_confident_first else above[::-1][part][::-1],
        f"Not called {name}: {len(below):,}": below[::-1][part][::-1] if is_confident_first else below[part],
    }
    colours = get_palette(dataset)
    for side, (title, rows) in enumerate(sides.items()):
        labels = [dataset.class_titles[label] for label in dataset.labels[rows]]
        marks = np.where((dataset.labels[rows] == positive) == side, "✗ ", "")
        tiles = [
            Tile(f"{mark}{shorten_label(label, 14)} ({score:.0%})", colours.render_composite(cell))
            for mark, score, label, cell in zip(
                marks, probability[rows], labels, load_cells(dataset, rows), strict=True
            )
        ]
        table = pd.DataFrame({"file": dataset.samples[rows], "label": labels, "probability": probability[rows]})
        caption = (
            f"Each cell's label and held-out probability of {name}; ✗ marks a wrong call. {colours.describe_colours()}"
        )
        if goal.kind not in ("fixed", "likeliest"):
            caption += " Each fold has its own threshold."
        if study.settings.repeats > 1:
            caption += " The first repeat."
        if tiles:
            show_tiles(title, tiles, table, key=f"cells-{side}", caption=caption, columns=TILES_PER_ROW)


def show_donor_counts(study: Study, model: str, goal: Goal) -> None:
    if study.dataset.has_patients:
        counts = count_cells_by_donor(study.require_finished(), study.dataset, model, goal)
        threshold = study.require_finished().compute_final_threshold(study.ensembles[model], goal)
        rule = goal.describe_rule(threshold, study.dataset.class_titles)
        caption = f"{study.get_model_title(model)}, trained without that donor, {rule}."
        shown = counts.round(2).rename(columns=lambda name: name[0].upper() + name[1:])
        cards.show_table("Cells by donor", shown, counts, key="by-donor", caption=caption)
