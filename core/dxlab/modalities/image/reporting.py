"""What the report and the commands say about images."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from dxlab.datasets.dataset import Dataset
from dxlab.datasets.preprocessor import Preprocessor
from dxlab.datasets.schema import Feature, narrow_type
from dxlab.io.images.image_set import ImageSchema, ImageSet
from dxlab.modalities.adapters.reporting import ReportingAdapter
from dxlab.modalities.image.clinical import decode_clinical_values
from dxlab.modalities.image.labelling import LabelledImages
from dxlab.modalities.image.recipe import ImageRecipe
from dxlab.modalities.labelled import Labelled
from dxlab.plots.blocks import Block, join_with_and
from dxlab.plots.images import Tile, plot_gallery, prepare_display

_AUGMENTATIONS = ("flip", "vertical_flip", "rotate", "random_crop", "noise", "salt_pepper")


class ImageReporting(ReportingAdapter):
    explanation_method = "grad-cam"
    grid_subject = "Each network"

    def describe_predictors(self, dataset: Dataset) -> str:
        clinical = [each.title for each in narrow_type(dataset.schema, ImageSchema).clinical]
        return f"The images, and {join_with_and(clinical)}." if clinical else "The images."

    def get_named_predictors(self, dataset: Dataset) -> tuple[tuple[Feature, ...], np.ndarray]:
        features = narrow_type(dataset.schema, ImageSchema).clinical
        return features, decode_clinical_values(narrow_type(dataset.inputs, ImageSet), features)

    def build_example_blocks(self, dataset: Dataset) -> list[Block]:
        rows = np.concatenate([np.flatnonzero(dataset.labels == label)[:4] for label in range(len(dataset.classes))])
        tiles = [
            Tile(
                f"{dataset.class_titles[dataset.labels[row]]}: {dataset.patients[row][-20:]}",
                prepare_display(image, narrow_type(dataset.schema, ImageSchema).units),
            )
            for row, (image, _) in zip(rows, narrow_type(dataset.inputs, ImageSet)[rows], strict=True)
        ]
        figure = plot_gallery(tiles, narrow_type(dataset.schema, ImageSchema).units, columns=4)
        return [Block("Example images", figure=figure, is_wide=True)]

    def describe_preprocessing(self, recipe: Preprocessor, *, has_networks: bool) -> str:
        text = f"The images were prepared by: {recipe.describe_steps()}."
        changes = [name.replace("_", " ") for name in _AUGMENTATIONS if getattr(recipe, name, False)]
        if changes and has_networks and _is_augmented(recipe):
            text += f" Networks were trained on images augmented by {join_with_and(changes)}."
        inferred = [name.replace("_", " ") for name in _AUGMENTATIONS if getattr(recipe, name, False) is None]
        if inferred and has_networks and _is_augmented(recipe):
            text += f" Where a fold's training images had that symmetry, they also got {join_with_and(inferred)}."
        return text

    def describe_resampling(self, recipe: Preprocessor, *, has_networks: bool, has_grid: bool) -> str:
        if has_networks and (_is_augmented(recipe) or has_grid):
            return "Networks that were augmented saw the classes equally often; calibration restored their proportions."
        return ""

    def format_recipe_option(self, recipe: Preprocessor, name: str, dataset: Dataset) -> Any:
        if name == "own_masks":  # None in a study of formats 1 to 3, which used any supplied masks
            recipe = narrow_type(recipe, ImageRecipe)
            has_masks = recipe.mask and narrow_type(dataset.inputs, ImageSet).has_mask.any()
            return recipe.own_masks is not False if has_masks else None
        value = super().format_recipe_option(recipe, name, dataset)
        return "{}x{}".format(*value) if name in ("size", "backbone_size") and value else value

    def list_unknown_steps(self, options: Mapping[str, Any], step_names: Collection[str]) -> list[str]:
        """Turning off a step that the recipe lacks is a no-op."""
        return [name for name in super().list_unknown_steps(options, step_names) if options[name] is not False]

    def tabulate_reading(self, labelled: Labelled) -> pd.DataFrame:
        return narrow_type(labelled, LabelledImages).tabulate_files()

    def serialize_reading(self, labelled: Labelled) -> dict[str, Any]:
        uses = narrow_type(labelled, LabelledImages).files["use"].value_counts().to_dict()
        return {"units": narrow_type(labelled.schema, ImageSchema).units, "files": uses}

    def describe_reading(self, labelled: Labelled) -> list[str]:
        images = narrow_type(labelled, LabelledImages)
        parts = f"Parts of the paths, for --target, --patient and --split: {images.parts.describe_parts()}"
        return [images.describe_sources(), parts]


def _is_augmented(recipe: Preprocessor) -> bool:
    return recipe.augment > 1


ADAPTER = ImageReporting()
