"""The pages' views of series."""

from collections.abc import Callable, Mapping
from functools import partial

import streamlit as st

from dxlab.datasets.dataset import Dataset
from dxlab.datasets.schema import narrow_type
from dxlab.export.model import Model
from dxlab.io.images.image_set import ImageSet
from dxlab.modalities.image.recipe import ImageRecipe
from dxlab.modalities.series.recipe import SeriesRecipe
from dxlab.model_selection.settings import Settings
from dxlab.services.saved_models import SavedModel
from pages.compat import Container
from pages.modalities.image import explore, predict
from pages.modalities.image.recipe import choose_image_recipe, show_preprocessing_preview
from pages.modalities.image.train import Preset
from pages.modalities.image.views import ImageViews
from pages.modalities.series.player import show_series


class SeriesRecipeEditor:
    def list_presets(self) -> dict[str, Preset]:
        return {"For series": Preset(SeriesRecipe())}

    def find_preset(self, settings: Settings) -> str:
        return "For series"

    def choose_recipe(self, dataset: Dataset, initial: SeriesRecipe, key: str) -> SeriesRecipe:
        with st.container(gap="xxsmall"):
            register = st.toggle("**Register**", initial.register, key=f"register-{key}", persist_state="session")
            st.caption("Aligns each view's frames, so that movement is not taken for change.")
        return SeriesRecipe(**vars(choose_image_recipe(dataset, initial, key)), register=register)

    def show_preview(self, dataset: Dataset, recipe: SeriesRecipe) -> None:
        shared = {name: value for name, value in vars(recipe).items() if name != "register"}
        show_preprocessing_preview(dataset, ImageRecipe(**shared))


class SeriesViews(ImageViews):
    sample_label = "examination"
    file_tab_title = "Many patients"
    recipe_editor = SeriesRecipeEditor()
    recipe_tags = ("series",)
    show_examples = staticmethod(show_series)

    def describe_dataset(self, dataset: Dataset, patients: str, classes: str) -> str:
        image_count = sum(len(record.members) for record in narrow_type(dataset.inputs, ImageSet).records)
        return f"{image_count:,} images in {len(dataset):,} examinations of {patients}, {classes}."

    @staticmethod
    def show_exploration(dataset: Dataset) -> None:
        explore.show_exploration(dataset)
        st.caption("Above, each examination is shown by its last frame.")
        show_series(dataset)

    def get_prediction_tabs(self) -> Mapping[str, Callable[[SavedModel, Container], None]]:
        return {"One patient": partial(predict.show_image, "All images of one patient", self.build_tiles)}

    def describe_upload(self, model: Model) -> str:
        return super().describe_upload(model).replace("Images, or a zip of them", "A zip with each patient's images")


VIEWS = SeriesViews()
