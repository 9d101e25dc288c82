"""The modality of tables."""

from pathlib import Path

from dxlab.datasets.modality import Modality


class TableModality(Modality):
    name = "table"
    detection_order = 1
    feature_files = ("table.npz",)

    def can_read(self, source: object) -> bool:
        import pandas as pd

        from dxlab.io.detection import is_table

        return isinstance(source, pd.DataFrame) or is_table(Path(str(source)))

    def get_schema_type(self) -> type:
        from dxlab.modalities.table.schema import TableSchema

        return TableSchema

    def get_preprocessor_type(self) -> type:
        from dxlab.modalities.table.recipe import TableRecipe

        return TableRecipe


MODALITY = TableModality()
