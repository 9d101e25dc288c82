"""The cell recipe's toggles, a preview of each step, and what the activity filter drops."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from dxlab.datasets.dataset import Dataset
from dxlab.datasets.schema import narrow_type
from dxlab.io.images.image_set import ImageSchema, ImageSet
from dxlab.modalities.cell.activity_filter import compute_activities, count_dropped_by_class, suggest_limits
from dxlab.modalities.cell.recipe import CellRecipe
from dxlab.model_selection.settings import Settings
from dxlab.plots.cells import Palette, bin_by_class, plot_class_histograms
from dxlab.plots.images import Tile
from pages.components import cards
from pages.components.saved_state import compute_key
from pages.modalities.cell.galleries import TILES_PER_ROW, get_palette, load_cells, show_tiles
from pages.modalities.image.data import select_class_examples
from pages.modalities.image.train import Preset

_AUGMENTATIONS = {"rotate": "Rotate", "flip": "Flip", "random_crop": "Random crop", "noise": "Noise"}


def choose_cell_recipe(dataset: Dataset, initial: CellRecipe, key: str) -> CellRecipe:
    names = narrow_type(dataset.schema, ImageSchema).channel_names
    known = [name for name in initial.channels if name in names]
    start, chosen = replace(initial, channels=tuple(known), eight_bit=False).resolve_defaults(dataset), dict[str, Any]()

    def get_widget_options(name: str) -> dict[str, Any]:
        return {"key": f"cell-{name}-{key}", "persist_state": "session"}

    def choose_toggle(name: str, label: str, effect: str, **options: Any) -> bool:
        with st.container(gap="xxsmall"):
            chosen[name] = st.toggle(f"**{label}**", getattr(initial, name), **options, **get_widget_options(name))
            st.caption(effect)
        return chosen[name]

    def create_row() -> Any:
        return st.container(horizontal=True, wrap=False, vertical_alignment="bottom")

    if len(names) > 1:
        options = {
            "select_all": False,
            "placeholder": "All",
            "wrap": True,
            **get_widget_options(f"channels-{compute_key(names)}"),
        }
        chosen["channels"] = tuple(st.multiselect("**Channels**", names, start.channels, **options))
    choose_toggle("pad_crop", "Pad and crop", "About the centre, which keeps each cell's size. Off, it is resized.")
    row, assumed = create_row(), (start.size or (0, 0))[0]
    side = row.number_input("Side, pixels", 8, 4096, assumed, 4, **get_widget_options("side"))
    chosen |= {"size": start.size, "binning": start.binning} if side == assumed else {"size": (side, side)}
    paddings = ["Background", "Mirror"]
    padding = row.selectbox(
        "Padding", paddings, int(start.mirror_padding), disabled=not chosen["pad_crop"], **get_widget_options("pad")
    )
    chosen["mirror_padding"] = padding == "Mirror"
    if narrow_type(dataset.schema, ImageSchema).bits in (12, 16):
        choose_toggle(
            "eight_bit",
            f"{narrow_type(dataset.schema, ImageSchema).bits} to 8 bits",
            "Drops the lowest bits, as the cell study does.",
        )
    if choose_toggle(
        "filter", "Activity filter", "Drops a cell whose pixels above the level average no more than the cut-off."
    ):
        unfiltered = CellRecipe(**{name: value for name, value in chosen.items() if name != "filter"}).resolve_defaults(
            dataset
        )
        is_own = start.activity and initial.eight_bit == unfiltered.eight_bit
        limits, row = start.activity if is_own and start.activity else suggest_limits(dataset, unfiltered), create_row()
        chosen["activity"] = tuple(
            row.number_input(
                label, value=value, step=5.0, format="%g", **get_widget_options(f"{label}-{unfiltered.eight_bit}")
            )
            for label, value in zip(("Level", "Cut-off"), limits, strict=True)
        )
    choose_toggle(
        "normalise", "Normalise", "Each channel by its background and standard deviation in the training cells."
    )
    with st.container(gap="xxsmall"):
        is_augmented = st.toggle("**Augment**", start.augment > 1, **get_widget_options("augment"))
        st.caption("Shows a network randomly changed copies, with the classes in balance.")
    changes = [name for name in _AUGMENTATIONS if getattr(start, name) is not False]
    if is_augmented:
        options = {
            "format_func": _AUGMENTATIONS.__getitem__,
            "label_visibility": "collapsed",
            "wrap": True,
            "size": "small",
        }
        changes = st.pills(
            "Changes",
            list(_AUGMENTATIONS),
            selection_mode="multi",
            default=changes,
            **options,
            **get_widget_options("how"),
        )
    help_text = "A network sees a square of this side: at a random position in training, and otherwise the middle."
    window = st.number_input(
        "Crop to",
        8,
        4096,
        start.window,
        4,
        help=help_text,
        placeholder="The whole frame",
        **get_widget_options("window"),
    )
    chosen |= {name: name in changes for name in _AUGMENTATIONS}
    if chosen["rotate"] and start.rotate is None:
        chosen["rotate"] = None
    return CellRecipe(
        augment=max(2, start.augment) if is_augmented else 1,
        window=window,
        backbone_size=initial.backbone_size,
        **chosen,
    )


def show_preprocessing_steps(dataset: Dataset, recipe: CellRecipe) -> None:
    rows = select_class_examples(dataset, 2 if len(dataset.classes) == 2 else 1)
    steps = recipe.build_steps(dataset.schema)
    images = narrow_type(dataset.inputs, ImageSet)[rows]
    colours = Palette(recipe.channels, get_palette(dataset).levels[:, steps.channels])
    frames = replace(steps, eight_bit=False).get_frames(images).astype(np.float32)
    stages: dict[str, Any] = {"": [cell[..., steps.channels] for cell in load_cells(dataset, rows)]}
    stages["padded, cropped" if recipe.pad_crop else "resized"] = frames
    if recipe.eight_bit:
        stages["8 bits"] = frames = steps.get_frames(images) * np.float32(2 ** (steps.bits - 8))
    off, rng = replace(recipe.augmentation, **dict.fromkeys(_AUGMENTATIONS, False)), np.random.default_rng(1)
    for name, title in {"rotate": "rotated", "flip": "flipped", "random_crop": "cropped", "noise": "noise"}.items():
        window = steps.shape[:2] if name == "random_crop" else frames.shape[1:3]
        is_on = recipe.augment > 1 and getattr(recipe, name) is not False
        if name == "flip" and is_on:  # applied with probability 0.5 in training
            stages[title] = frames = frames[:, :, ::-1]
        elif is_on or window != frames.shape[1:3]:
            stages[title] = frames = replace(off, **{name: is_on}).augment_frames(frames, window, rng)
    tiles = [
        Tile(title or dataset.class_titles[dataset.labels[row]][:16], colours.render_composite(cells[index]))
        for index, row in enumerate(rows)
        for title, cells in stages.items()
    ]
    caption = "From the file, left, to the {} × {} image that a network trains on. ".format(*steps.shape)
    table = pd.DataFrame({"file": dataset.samples[rows]})
    show_tiles(
        "Step by step", tiles, table, key="recipe", caption=caption + colours.describe_colours(), columns=len(stages)
    )


def show_filter(dataset: Dataset, recipe: CellRecipe) -> None:
    assert recipe.activity is not None
    (level, cutoff), colours = recipe.activity, get_palette(dataset)
    activity = compute_activities(dataset, recipe, level)
    kept, counts = activity > cutoff, bin_by_class(activity, dataset.labels, dataset.class_titles)
    with st.grid(2, min_column_width=300):
        caption = f"The mean of each cell's pixels above {level:g}. The line is the cut-off."
        figure = plot_class_histograms(counts, "Activity", cutoff)
        cards.show_chart("Activity", figure, counts.reset_index(names=""), key="activity", caption=caption)
        dropped = count_dropped_by_class(dataset, kept)
        caption = f"{(~kept).sum():,} of {len(kept):,} cells. A saved model reports such cells as filtered."
        cards.show_table("Dropped", dropped.rename(columns=str.capitalize), dropped, key="dropped", caption=caption)
    ranked, half = np.argsort(activity, kind="stable"), TILES_PER_ROW // 2
    rows = np.r_[ranked[~kept[ranked]][-half:], ranked[kept[ranked]][:half]]
    tiles = [
        Tile(f"{'in' if kept[row] else 'out'}: {activity[row]:.4g}", colours.render_composite(cell))
        for row, cell in zip(rows, load_cells(dataset, rows), strict=True)
    ]
    table = pd.DataFrame({"file": dataset.samples, "activity": activity, "kept": kept})
    show_tiles(
        "At the cut-off", tiles, table, key="filtered", caption="The nearest cells, in or out.", columns=TILES_PER_ROW
    )


class CellRecipeEditor:
    choose_recipe = staticmethod(choose_cell_recipe)

    def list_presets(self) -> dict[str, Preset]:
        return {
            "For cells": Preset(CellRecipe()),
            "Cell study": Preset(CellRecipe.cellsearch(), ("cell_study",)),
        }

    def find_preset(self, settings: Settings) -> str:
        return "Cell study" if "cell_study" in settings.models else "For cells"

    def show_preview(self, dataset: Dataset, recipe: CellRecipe) -> None:
        show_preprocessing_steps(dataset, recipe)
        if recipe.filter:
            show_filter(dataset, recipe)
