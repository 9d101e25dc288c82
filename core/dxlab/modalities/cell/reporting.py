"""What the report and the commands say about single cells."""

from typing import Any

from dxlab.datasets.dataset import Dataset
from dxlab.datasets.preprocessor import Preprocessor
from dxlab.datasets.schema import narrow_type
from dxlab.io.images.image_set import ImageSchema
from dxlab.modalities.cell.recipe import CellRecipe
from dxlab.modalities.image.reporting import ImageReporting
from dxlab.modalities.labelled import Labelled


class CellReporting(ImageReporting):
    max_mixed_fraction = 0  # a donor's cells of one class cannot be averaged, since nobody knows which they are

    def get_population_noun(self, dataset: Dataset) -> str:
        return "donors" if dataset.has_patients else "cells like these"

    def has_donor_counts(self, dataset: Dataset) -> bool:
        return dataset.has_patients and not dataset.has_inferred_groups

    def list_notes(self, dataset: Dataset) -> list[str]:
        if dataset.has_patients:
            return []
        return [
            "No donors are known, so each cell counts as its own. Cells of one donor or run resemble each other, and "
            "the score may be lower on new ones."
        ]

    def format_recipe_option(self, recipe: Preprocessor, name: str, dataset: Dataset) -> Any:
        recipe = narrow_type(recipe, CellRecipe)
        if name == "channels":
            has_all_channels = recipe.channels == narrow_type(dataset.schema, ImageSchema).channel_names
            return None if has_all_channels else ",".join(recipe.channels)
        if name == "filter" and recipe.activity:  # --activity alone turns the filter on
            return recipe.filter
        return super().format_recipe_option(recipe, name, dataset)

    def serialize_reading(self, labelled: Labelled) -> dict[str, Any]:
        return {"channels": narrow_type(labelled.schema, ImageSchema).channel_names} | super().serialize_reading(
            labelled
        )


ADAPTER = CellReporting()
