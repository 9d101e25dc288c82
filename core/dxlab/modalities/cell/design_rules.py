"""A study of cells applies the activity filter first."""

from dxlab.datasets.dataset import Dataset
from dxlab.datasets.preprocessor import Preprocessor
from dxlab.datasets.schema import narrow_type
from dxlab.modalities.cell.activity_filter import apply_activity_filter
from dxlab.modalities.cell.recipe import CellRecipe
from dxlab.modalities.image.design_rules import ImageDesignRules


class CellDesignRules(ImageDesignRules):
    def filter_samples(self, dataset: Dataset, recipe: Preprocessor) -> Dataset:
        cell_recipe = narrow_type(recipe, CellRecipe)
        return apply_activity_filter(dataset, cell_recipe.resolve_defaults(dataset)) if cell_recipe.filter else dataset


ADAPTER = CellDesignRules()
