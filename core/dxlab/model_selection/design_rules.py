"""What `design_study` requires from a modality."""

from collections.abc import Collection, Sequence

from dxlab.datasets.dataset import Dataset
from dxlab.datasets.modality import Adapter, Modality, get_modality
from dxlab.datasets.preprocessor import Preprocessor
from dxlab.model_selection.folds import choose_repeat_count
from dxlab.models.neural.architecture import Architecture
from dxlab.models.registry import DEFAULT_MODELS
from dxlab.utils.errors import InputError

HOLDOUT_ERROR = "The 80/10/10 split is for images, and fixes the folds. Leave out the other choices of folds."
SELECTION_ERROR = "Comparing feature counts needs a table of two or more features, with feature selection off."


class DesignRules(Adapter):
    """The defaults suit models that take a feature matrix."""

    module_name = "design_rules"
    grid_models: tuple[str, ...] | None = None  # trained by default under the preprocessing grid; None for the defaults

    def get_default_repeats(self, dataset: Dataset) -> int:
        return choose_repeat_count(dataset)

    def choose_default_models(
        self, dataset: Dataset, recipe: Preprocessor, *, may_fetch_weights: bool
    ) -> tuple[str, ...]:
        """`may_fetch_weights` is whether the user has given a source of pretrained weights."""
        return DEFAULT_MODELS[recipe.tag]

    def adapt_recipe(self, dataset: Dataset, recipe: Preprocessor) -> Preprocessor:
        """Return `recipe` in the form that `dataset` needs. Look this method up by the dataset's modality."""
        return recipe

    def check_models(self, dataset: Dataset, names: Sequence[str]) -> None:
        """Raise `InputError` for a model that cannot take `dataset`."""

    def complete_models(self, dataset: Dataset, names: tuple[str, ...]) -> tuple[str, ...]:
        """Return `names`, and any further model without which a part of `dataset` would go unused."""
        return names

    def adapt_network(self, dataset: Dataset, recipe: Preprocessor, architecture: Architecture) -> Architecture:
        return architecture

    def adapt_default_network(self, dataset: Dataset, architecture: Architecture) -> Architecture:
        return architecture

    def filter_samples(self, dataset: Dataset, recipe: Preprocessor) -> Dataset:
        """Return `dataset` without the samples that `recipe` drops before the folds are assigned."""
        return dataset

    def select_grid_models(self, models: Collection[str], networks: Collection[str]) -> Collection[str]:
        """Return those of a study's `models` that the preprocessing grid applies to."""
        return models

    def check_holdout(self) -> None:
        """Raise `InputError` unless one 80/10/10 split may replace cross-validation."""
        raise InputError(HOLDOUT_ERROR)

    def check_without_networks(self, *, epochs: int | None, grid: bool) -> None:
        """Raise `InputError` for an option that has no effect in a study without networks."""
        if epochs is not None:
            raise InputError("Epochs are for networks, and none is chosen.")

    def check_selection_curve(self, dataset: Dataset, recipe: Preprocessor) -> None:
        """Raise `InputError` unless the study can vary the option `select` of `recipe`."""
        raise InputError(SELECTION_ERROR)


def get_design_rules(recipe: Preprocessor) -> DesignRules:
    """Return the rules of the recipe's modality, since a recipe for cells also accepts other images."""
    return DesignRules.get(get_modality(recipe.tag))


def get_recipe_type(modality: Modality) -> type[Preprocessor]:
    return modality.get_preprocessor_type()
