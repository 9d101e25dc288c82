"""New cells: thumbnails or whole fields, as files or as arrays of the camera's counts."""

from typing import Any

import numpy as np

from dxlab.io.images.arrays import COLOURS, as_counts, to_channels_last
from dxlab.io.images.image_set import ImageSchema
from dxlab.io.images.store import infer_bit_depth
from dxlab.modalities.cell.fields import expand_fields
from dxlab.modalities.image.inference import ImageInference
from dxlab.modalities.image.new_images import NewImages
from dxlab.utils.errors import InputError, format_count


class CellInference(ImageInference):
    def _split_arrays(self, source: Any, schema: ImageSchema) -> list[np.ndarray]:
        is_one = isinstance(source, np.ndarray) and source.ndim == (3 if schema.channels > 1 else 2)
        arrays = map(np.asarray, [source] if is_one else source)
        return [_to_cell_counts(array, schema) if array.ndim in (2, 3) else array for array in arrays]

    def _extract_samples(self, images: NewImages, schema: ImageSchema) -> NewImages:
        return expand_fields(images, schema)

    def _check_range(self, arrays: list[np.ndarray]) -> None:
        """`_to_cell_counts` has checked the bit depth."""


def _to_cell_counts(array: np.ndarray, schema: ImageSchema) -> np.ndarray:
    cell = as_counts(to_channels_last(array))
    if cell.shape[2] != schema.channels and (cell.shape[2], schema.names_in_files) != (1, COLOURS):
        raise InputError(
            f"The model takes {format_count(schema.channels, 'channel')}; received a shape of {array.shape}."
        )
    if schema.bits == 8 and schema.is_integer and cell.min() >= 0:
        if cell.dtype.kind == "f" and cell.max() <= 1:
            return np.rint(255 * cell).astype(np.uint8)
        if array.dtype.kind == "i" and cell.max() <= 255:
            return cell.astype(np.uint8)
    if reason := schema.describe_depth_mismatch(infer_bit_depth(cell)):
        raise InputError(f"An image does not fit the model: {reason}.")
    return np.rint(cell).clip(0, 65_535).astype(np.uint16) if schema.is_integer and cell.dtype.kind == "f" else cell


ADAPTER = CellInference()
