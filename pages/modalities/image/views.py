"""The pages' views of images."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
import pandas as pd

from dxlab.datasets.dataset import Dataset
from dxlab.datasets.schema import narrow_type
from dxlab.export.model import Model
from dxlab.io.images.image_set import ImageSchema, ImageSet
from dxlab.modalities.image.clinical import uses_clinical_columns
from dxlab.modalities.image.supplied_masks import needs_supplied_masks
from dxlab.models.registry import CUSTOM
from dxlab.plots.images import Tile, prepare_display, render_thumbnail
from dxlab.services.correction_draft import CorrectionDraft
from dxlab.services.saved_models import SavedModel
from dxlab.services.study import Study
from pages.compat import Container
from pages.components.modality_views import ModalityViews, TrainingChoice, TrainingForm, get_views
from pages.modalities.image import data, explain, explore, masks, predict, train
from pages.modalities.image.recipe import ImageRecipeEditor
from pages.modalities.image.source import ImageSource, restore_image_source


class ImageViews(ModalityViews[ImageSource]):
    sample_label = "image"
    search_models: tuple[str, ...] = (CUSTOM,)
    search_trial_count = 8
    file_tab_title = "Many images"
    single_upload_label = "One image"
    mistake_causes = "a bad mask or an odd pose"
    recipe_editor: train.RecipeEditor = ImageRecipeEditor()
    recipe_tags: tuple[str, ...] = ("cells", "images")  # of the recipes that a study of this data may use
    restore_source = staticmethod(restore_image_source)
    show_examples = staticmethod(data.show_examples)
    show_exploration = staticmethod(explore.show_exploration)
    show_overlays = staticmethod(explain.show_overlays)
    show_mean_maps = staticmethod(explain.show_mean_maps)

    def choose_dataset(self, source: ImageSource) -> Dataset | None:
        return data.choose_dataset(source, self.choose_channel_names)

    def choose_channel_names(self, source: ImageSource) -> tuple[str, ...]:
        return ()

    def describe_dataset(self, dataset: Dataset, patients: str, classes: str) -> str:
        noun = "thermograms in °C" if narrow_type(dataset.schema, ImageSchema).units == "°C" else "images"
        return f"{len(dataset):,} {noun} from {patients}, {classes}."

    def show_source(self, source: ImageSource, dataset: Dataset | None) -> None:
        if dataset is not None:
            self.show_examples(dataset)
        data.show_files()

    def choose_training(self, form: TrainingForm) -> TrainingChoice:
        editors = {tag: _get_image_views(tag).recipe_editor for tag in self.recipe_tags}
        return TrainingChoice(train.choose_design(form, editors))

    def show_explanation(self, study: Study) -> None:
        by_recipe = _get_image_views(study.settings.recipe.tag)
        style = explain.MapStyle(
            by_recipe.show_overlays, by_recipe.show_mean_maps, self.order_examples, self.mistake_causes
        )
        explain.show_explanation(study, style)

    def order_examples(self, dataset: Dataset, ranked: np.ndarray) -> np.ndarray:
        """Return each patient's first row in `ranked`."""
        return ranked[~pd.Series(dataset.patients[ranked]).duplicated().to_numpy()]

    def render_thumbnail(self, dataset: Dataset, row: int) -> np.ndarray | None:
        ((image, _),) = narrow_type(dataset.inputs, ImageSet)[[row]]
        units = narrow_type(dataset.schema, ImageSchema).units
        return render_thumbnail(prepare_display(image, units), units)

    def get_review_tabs(self) -> dict[str, Callable[[Study | None, CorrectionDraft], None]]:
        return {"Masks": masks.show_masks}

    def get_prediction_tabs(self) -> Mapping[str, Callable[[SavedModel, Container], None]]:
        return {"One image": partial(predict.show_image, self.single_upload_label, self.build_tiles)}

    def build_tiles(self, model: Model, image: np.ndarray) -> tuple[list[Tile], np.ndarray]:
        shown = prepare_display(image, narrow_type(model.schema, ImageSchema).units)
        return [Tile("As uploaded", shown)], image.mean(axis=2)

    def describe_upload(self, model: Model) -> str:
        label = "Images, or a zip of them. Folders named by class make it a validation"
        label += ". Each image needs its mask" * needs_supplied_masks(model.predictor)
        return label + ". Add a table of the clinical columns" * uses_clinical_columns(model.predictor)


def _get_image_views(modality_name: str) -> ImageViews:
    return narrow_type(get_views(modality_name), ImageViews)


VIEWS = ImageViews()
