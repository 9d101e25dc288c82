"""The options that a study of a table allows."""

from dxlab.datasets.dataset import Dataset
from dxlab.datasets.preprocessor import Preprocessor
from dxlab.datasets.schema import narrow_type
from dxlab.modalities.table.recipe import TableRecipe
from dxlab.model_selection.design_rules import DesignRules
from dxlab.models.registry import GRID_MODELS


class TableDesignRules(DesignRules):
    grid_models = GRID_MODELS

    def check_selection_curve(self, dataset: Dataset, recipe: Preprocessor) -> None:
        if len(dataset.schema.features) < 2 or narrow_type(recipe, TableRecipe).select:
            super().check_selection_curve(dataset, recipe)


ADAPTER = TableDesignRules()
