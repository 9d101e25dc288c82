"""The pages' views of donors, whose cells form one sample."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import lru_cache

import numpy as np
import streamlit as st

from dxlab.datasets.dataset import Dataset
from dxlab.datasets.schema import narrow_type
from dxlab.export.model import Model
from dxlab.io.images.image_set import ImageSchema, ImageSet
from dxlab.modalities.donor.recipe import DonorRecipe
from dxlab.model_selection.settings import Settings
from dxlab.services.correction_draft import CorrectionDraft
from dxlab.services.saved_models import SavedModel
from dxlab.services.study import Study
from pages.compat import Container
from pages.modalities.cell import data, explore
from pages.modalities.image.train import Preset
from pages.modalities.image.views import ImageViews


@lru_cache(maxsize=2)
def _list_cells(dataset: Dataset) -> Dataset:
    """Return a sample for each cell, labelled as its donor."""
    images = narrow_type(dataset.inputs, ImageSet)
    donors = np.repeat(np.arange(len(dataset)), [len(record.members) for record in images.records])
    return replace(
        dataset.select_rows(donors),
        schema=replace(narrow_type(dataset.schema, ImageSchema), views=()),
        inputs=replace(images, records=tuple(cell for record in images.records for cell in record.members)),
    )


class DonorRecipeEditor:
    def list_presets(self) -> dict[str, Preset]:
        return {"For donors": Preset(DonorRecipe())}

    def find_preset(self, settings: Settings) -> str:
        return "For donors"

    def choose_recipe(self, dataset: Dataset, initial: DonorRecipe, key: str) -> DonorRecipe:
        st.caption("Each cell is measured, and a donor is described by the distribution of those measurements.")
        names = narrow_type(dataset.schema, ImageSchema).channel_names
        options: dict = {"select_all": False, "placeholder": "All", "wrap": True, "persist_state": "session"}
        known = [name for name in initial.channels if name in names]
        channels = st.multiselect("**Channels**", names, known, key=f"donor-channels-{key}-{names}", **options)
        return replace(initial, channels=tuple(channels))

    def show_preview(self, dataset: Dataset, recipe: DonorRecipe) -> None:
        data.show_examples(_list_cells(dataset))


class DonorViews(ImageViews):
    sample_label = "donor"
    search_models = ()
    file_tab_title = "Donors"
    recipe_editor = DonorRecipeEditor()
    recipe_tags = ("donors",)

    def describe_dataset(self, dataset: Dataset, patients: str, classes: str) -> str:
        return f"{len(_list_cells(dataset)):,} cells, pooled for each of {patients}: {classes}."

    @staticmethod
    def show_examples(dataset: Dataset) -> None:
        data.show_examples(_list_cells(dataset))

    @staticmethod
    def show_exploration(dataset: Dataset) -> None:
        explore.show_exploration(_list_cells(dataset))

    def render_thumbnail(self, dataset: Dataset, row: int) -> None:
        return None  # no one cell stands for a donor

    def get_review_tabs(self) -> dict[str, Callable[[Study | None, CorrectionDraft], None]]:
        return {}

    def get_prediction_tabs(self) -> Mapping[str, Callable[[SavedModel, Container], None]]:
        return {}

    def describe_upload(self, model: Model) -> str:
        return "Cells or whole fields, in a zip with a folder for each donor. Folders by class make a validation"


VIEWS = DonorViews()
