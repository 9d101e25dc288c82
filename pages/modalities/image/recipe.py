"""The image recipe's toggles, and a gallery of what they do."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from dxlab.datasets.dataset import Dataset
from dxlab.datasets.schema import narrow_type
from dxlab.io.images.image_set import ImageSchema, ImageSet
from dxlab.modalities.image.recipe import ImageRecipe
from dxlab.model_selection.settings import Settings
from dxlab.plots.images import Tile, plot_gallery, prepare_display
from dxlab.plots.style import shorten_label
from pages.components import cards
from pages.modalities.image.data import get_short_name, select_class_examples
from pages.modalities.image.train import Preset

_STEPS = {
    "crop": "Cuts each image down to its mask.",
    "standardise": "Brings each image to mean 0 and standard deviation 1, dropping its overall warmth.",
    "normalise": "Maps one fixed range to −1 to 1.",
}
_OWN_MASKS_HELP = (
    "Off by default: a mask that an annotator drew is not available for a new patient, and its shape can reveal the "
    "class. Turn it on only if every new image will come with such a mask, since the model then refuses any without."
)
_AUGMENTATIONS = {
    "flip": "Flip",
    "vertical_flip": "Vertical flip",
    "rotate": "90° rotation",
    "random_crop": "Zoom",
    "noise": "Noise",
    "salt_pepper": "Salt and pepper",
}
_INFERRED_AUGMENTATIONS = ("vertical_flip", "rotate")
_BY_SYMMETRY = "by_symmetry"
_SIZES = [(32, 64), (48, 96), (60, 80), (96, 128), (120, 160), (250, 300)]


def choose_image_recipe(dataset: Dataset, initial: ImageRecipe, key: str) -> ImageRecipe:
    initial = initial.resolve_masks(dataset)
    # Missing masks are reported after the toggles are drawn, so that the user can turn own_masks off.
    start = replace(initial, own_masks=False).resolve_defaults(dataset)
    chosen = {"own_masks": False}

    def get_widget_options(name: str) -> dict[str, Any]:
        return {"key": f"{name}-{key}", "persist_state": "session"}

    if narrow_type(dataset.inputs, ImageSet).has_mask.any():
        with st.container(gap="xxsmall"):
            chosen["own_masks"] = st.toggle(
                "**Own masks**", bool(initial.own_masks), help=_OWN_MASKS_HELP, **get_widget_options("own_masks")
            )
            st.caption("Uses the masks that came with the images. New images then need one too.")
    # Turning own_masks off restores the default, and does not switch ordinary images to the automatic breast mask.
    default_mask = bool(ImageRecipe().resolve_masks(dataset).mask if initial.own_masks else start.mask)
    with st.container(gap="xxsmall"):
        if chosen["own_masks"]:
            chosen["mask"] = st.toggle("**Mask**", True, disabled=True, key=f"required-mask-{key}")
            st.caption("Keeps what each image's own mask covers.")
        else:
            chosen["mask"] = st.toggle("**Mask**", default_mask, **get_widget_options("mask"))
            is_thermal = narrow_type(dataset.schema, ImageSchema).units == "°C"
            subject = "the breasts" if is_thermal else "the bright subject, as in a grey frontal thermogram,"
            st.caption(f"Finds {subject} and hides the background, which can give the class away.")
    for name, effect in _STEPS.items():
        with st.container(gap="xxsmall"):
            is_idle = name == "crop" and not chosen["mask"]
            chosen[name] = st.toggle(
                f"**{name.capitalize()}**", getattr(start, name), disabled=is_idle, **get_widget_options(name)
            )
            st.caption(effect)
    temperatures = start.temperatures
    if chosen["normalise"] and not chosen["standardise"] and narrow_type(dataset.schema, ImageSchema).units == "°C":
        ends = (min(15.0, temperatures[0]), max(45.0, temperatures[1]))
        temperatures = st.slider(
            "Range", *ends, temperatures, 0.5, "%g °C", label_visibility="collapsed", **get_widget_options("range")
        )
    with st.container(gap="xxsmall"):
        row = st.container(horizontal=True, horizontal_alignment="distribute", vertical_alignment="center", wrap=False)
        degree, changes = 1, [name for name in _AUGMENTATIONS if getattr(start, name)]
        changes += [_BY_SYMMETRY] * any(getattr(start, name) is None for name in _INFERRED_AUGMENTATIONS)
        if row.toggle("**Augment**", start.augment > 1, **get_widget_options("augment")):
            degree = row.number_input(
                "Degree",
                2,
                20,
                max(2, start.augment),
                label_visibility="collapsed",
                width=120,
                **get_widget_options("degree"),
            )
        st.caption("Shows a network randomly changed copies, with the classes in balance.")
    if degree > 1:
        is_thermal = narrow_type(dataset.schema, ImageSchema).units == "°C"
        titles = _AUGMENTATIONS | ({} if is_thermal else {_BY_SYMMETRY: "Flips and rotations by symmetry"})
        changes = st.pills(
            "Changes",
            list(titles),
            selection_mode="multi",
            default=changes,
            format_func=titles.__getitem__,
            label_visibility="collapsed",
            wrap=True,
            size="small",
            **get_widget_options("changes"),
        )
    defaults = replace(start, size=None, backbone_size=None).resolve_defaults(dataset)
    is_usual = start.size == defaults.size
    sizes: list[Any] = list(dict.fromkeys([(), *_SIZES, start.size]))
    size = st.selectbox(
        "**Resize**",
        sizes,
        0 if is_usual else sizes.index(start.size),
        lambda size: (
            "Fitted to the images"
            if not size
            else "{} × {}".format(*size) + (" (the thesis)" if size == (250, 300) else "")
        ),
        **get_widget_options("size"),
    )
    toggles: dict[str, Any] = chosen | {name: name in changes for name in _AUGMENTATIONS}
    if _BY_SYMMETRY in changes:
        toggles |= {name: toggles[name] or None for name in _INFERRED_AUGMENTATIONS}
    if start.backbone_size != defaults.backbone_size and not initial.own_masks:
        toggles["backbone_size"] = start.backbone_size
    return ImageRecipe(size=size or None, temperatures=temperatures, augment=degree, **toggles)


def show_preprocessing_preview(dataset: Dataset, recipe: ImageRecipe) -> None:
    rows = select_class_examples(dataset, 2)[:4]
    images = narrow_type(dataset.inputs, ImageSet)[rows]
    units = narrow_type(dataset.schema, ImageSchema).units
    steps = recipe.build_steps(units)
    frames = steps.get_frames(images)
    inputs = steps.build_view(frames, "image")
    tiles = []
    for row, (image, _), frame in zip(rows, images, frames, strict=True):
        title = f"{dataset.class_titles[dataset.labels[row]]}\n{shorten_label(get_short_name(dataset, row), 20)}"
        tiles.append(
            Tile(title, prepare_display(image, units), frame.restore_mask(image.shape) if recipe.mask else None)
        )
    stages = {"as trained on": inputs}
    if recipe.augment > 1:
        stages["augmented"] = recipe.augmentation.augment_frames(inputs, inputs.shape[1:3], np.random.default_rng(1))
    for title, stage in stages.items():
        tiles += [
            Tile(title, image.mean(axis=2), own_scale=True)
            if recipe.standardise
            else Tile(title, prepare_display(steps.to_original_units(image), units))
            for image in stage
        ]
    caption = f"Top, the original. Below, the {steps.height} × {steps.width} image that a network gets"
    caption += ", with the hidden part filled evenly." if recipe.mask else "."
    if recipe.backbone_size:
        caption += " A frozen pretrained model gets {} × {}.".format(*recipe.backbone_size)
    figure = plot_gallery(tiles, units, columns=len(rows), row_height=150)
    cards.show_chart(
        "Before and after", figure, pd.DataFrame({"file": dataset.samples[rows]}), key="recipe", caption=caption
    )


class ImageRecipeEditor:
    choose_recipe = staticmethod(choose_image_recipe)
    show_preview = staticmethod(show_preprocessing_preview)

    def list_presets(self) -> dict[str, Preset]:
        return {"For images": Preset(ImageRecipe())}

    def find_preset(self, settings: Settings) -> str:
        return "For images"
