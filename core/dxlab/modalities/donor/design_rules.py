"""A study of donors fits table models to pooled cell features."""

from collections.abc import Sequence
from dataclasses import replace

from dxlab.datasets.dataset import Dataset
from dxlab.datasets.preprocessor import Preprocessor
from dxlab.modalities.cell.recipe import CellRecipe
from dxlab.modalities.donor.recipe import DonorRecipe
from dxlab.modalities.image.design_rules import ImageDesignRules
from dxlab.modalities.image.steps import CLINICAL_VIEW
from dxlab.model_selection.folds import choose_repeat_count
from dxlab.models.registry import DEFAULT_FROZEN_MODEL, get_estimator
from dxlab.utils.errors import InputError, format_list


class DonorDesignRules(ImageDesignRules):
    def get_default_repeats(self, dataset: Dataset) -> int:
        return choose_repeat_count(dataset)

    def adapt_recipe(self, dataset: Dataset, recipe: Preprocessor) -> Preprocessor:
        if not isinstance(recipe, CellRecipe) or recipe.filter:
            raise InputError("With one sample for each donor, cells take the cell recipe without its activity filter.")
        return replace(DonorRecipe(**vars(recipe)), augment=1)

    def choose_default_models(
        self, dataset: Dataset, recipe: Preprocessor, *, may_fetch_weights: bool
    ) -> tuple[str, ...]:
        models = super().choose_default_models(dataset, recipe, may_fetch_weights=False)
        return tuple(name for name in models if name != DEFAULT_FROZEN_MODEL)

    def check_models(self, dataset: Dataset, names: Sequence[str]) -> None:
        super().check_models(dataset, names)
        if others := [
            name for name in names if get_estimator(name, dataset.kind).view not in ("intensity", CLINICAL_VIEW)
        ]:
            raise InputError(
                f"With one sample for each donor, {format_list(others)} cannot be trained. Choose table models that "
                "end in _intensity."
            )


ADAPTER = DonorDesignRules()
