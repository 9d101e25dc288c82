"""The options that a study of images allows."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from dxlab.datasets.dataset import Dataset
from dxlab.datasets.preprocessor import Preprocessor
from dxlab.datasets.schema import narrow_type
from dxlab.io.images.image_set import ImageSchema
from dxlab.modalities.image.steps import CLINICAL_VIEW
from dxlab.model_selection.design_rules import DesignRules
from dxlab.models.neural.architecture import Architecture
from dxlab.models.neural.backbone_specs import DEFAULT_BACKBONE
from dxlab.models.neural.weights import list_missing_weights
from dxlab.models.registry import DEFAULT_FROZEN_MODEL, DEFAULT_MODELS, get_estimator, get_model_title
from dxlab.utils.errors import InputError

_CLINICAL_MODELS = ("logistic_clinical", "additive_clinical")
_THERMOGRAM_MODELS = ("cnn", "logistic", "svm", "logistic_asymmetry")


class ImageDesignRules(DesignRules):
    def get_default_repeats(self, dataset: Dataset) -> int:
        return 1

    def choose_default_models(
        self, dataset: Dataset, recipe: Preprocessor, *, may_fetch_weights: bool
    ) -> tuple[str, ...]:
        models = _THERMOGRAM_MODELS if _is_thermal(dataset) else DEFAULT_MODELS[recipe.tag]
        if narrow_type(dataset.schema, ImageSchema).clinical:
            models = (*models, *_CLINICAL_MODELS)
        has_weights = may_fetch_weights or not list_missing_weights([DEFAULT_BACKBONE])
        return (*models, DEFAULT_FROZEN_MODEL) if has_weights else models

    def adapt_recipe(self, dataset: Dataset, recipe: Preprocessor) -> Preprocessor:
        if recipe.tag not in ("images", "cells"):
            raise InputError("Registering frames needs one sample for each patient (--sample-unit patient).")
        return recipe

    def check_models(self, dataset: Dataset, names: Sequence[str]) -> None:
        clinical_models = [name for name in names if get_estimator(name, dataset.kind).view == CLINICAL_VIEW]
        if clinical_models and not narrow_type(dataset.schema, ImageSchema).clinical:
            raise InputError(
                f"{get_model_title(clinical_models[0], dataset.kind)} needs clinical columns (--labels FILE --keep "
                "COLUMN)."
            )

    def complete_models(self, dataset: Dataset, names: tuple[str, ...]) -> tuple[str, ...]:
        """Clinical columns join the models that the user names, too."""
        has_clinical_model = any(get_estimator(name, dataset.kind).view == CLINICAL_VIEW for name in names)
        return (
            (*names, *_CLINICAL_MODELS)
            if narrow_type(dataset.schema, ImageSchema).clinical and not has_clinical_model
            else names
        )

    def adapt_default_network(self, dataset: Dataset, architecture: Architecture) -> Architecture:
        """Scaling an image's level apart from its contrast serves temperatures, and slows learning on other images."""
        return architecture if _is_thermal(dataset) else replace(architecture, contrast=False)

    def select_grid_models(self, models: Collection[str], networks: Collection[str]) -> Collection[str]:
        return networks

    def check_holdout(self) -> None:
        pass

    def check_without_networks(self, *, epochs: int | None, grid: bool) -> None:
        if grid:
            raise InputError("For images, the preprocessing grid is for networks, and none is chosen.")


def _is_thermal(dataset: Dataset) -> bool:
    return narrow_type(dataset.schema, ImageSchema).units == "°C"


ADAPTER = ImageDesignRules()
