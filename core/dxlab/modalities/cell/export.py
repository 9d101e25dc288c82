"""A cell model's card."""

from dxlab.modalities.image.export import ImageExport


class CellExport(ImageExport):
    input_title = "Single cells"


ADAPTER = CellExport()
