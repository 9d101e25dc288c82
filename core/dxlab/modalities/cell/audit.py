"""The audit of cells, whose background is read in the corners and whose pixels are counts."""

import numpy as np

from dxlab.io.images.image_set import ImageRecord, ImageSchema
from dxlab.modalities.image.audit import ImageAuditAdapter, perturb_image

_CORNER_INDICES = [0, 1, 2, -3, -2, -1]
_JITTER_FRACTION = 0.03  # of the image's standard deviation


class CellAuditAdapter(ImageAuditAdapter):
    region_name = "the cell"

    def measure_background(self, image: np.ndarray, inside: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        # A bright cell raises the corners slightly. The jitter masks that, but not an illumination or batch effect.
        corners = np.median(image[_CORNER_INDICES][:, _CORNER_INDICES], axis=(0, 1))
        return corners + _JITTER_FRACTION * image.std(axis=(0, 1)) * rng.standard_normal(len(corners))

    def create_near_duplicate(self, record: ImageRecord, schema: ImageSchema, rng: np.random.Generator) -> np.ndarray:
        image = perturb_image(record.read_counts(schema.channels, schema.bits), rng)
        if not schema.is_integer:
            return image
        dtype = np.uint8 if schema.bits == 8 else np.uint16
        return np.rint(image).clip(0, np.iinfo(dtype).max).astype(dtype)


ADAPTER = CellAuditAdapter()
