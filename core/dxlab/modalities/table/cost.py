"""The size of a table's fits."""

from dxlab.datasets.dataset import Dataset
from dxlab.datasets.preprocessor import Preprocessor
from dxlab.modalities.table.recipe import TableRecipe
from dxlab.model_selection.cost_adapter import CostAdapter
from dxlab.models.resources import Workload


class TableCostAdapter(CostAdapter):
    memory_remedy = "Lower the polynomial or augment degree, use fewer rows or columns"

    def get_resident_bytes(self, dataset: Dataset) -> int:
        return dataset.matrix.nbytes

    def describe_workload(self, dataset: Dataset, preprocessor: Preprocessor) -> Workload:
        assert isinstance(preprocessor, TableRecipe)
        input_shape = preprocessor.get_input_shape(dataset)
        return Workload(
            sample_count=len(dataset),
            class_count=len(dataset.classes),
            row_count=len(dataset) * preprocessor.augment,
            column_counts={"table": input_shape[-1]},
            input_shape=input_shape,
            augmentation_factor=preprocessor.augment,
        )


ADAPTER = TableCostAdapter()
