"""Fitted preprocessing of donors: the distribution of each cell feature over a donor's cells."""

from dataclasses import dataclass, replace

import numpy as np

from dxlab.io.images.image_set import ImageSet
from dxlab.modalities.cell.steps import CellSteps

# The outer levels respond to a few unusual cells, and unlike a maximum they do not grow with the cell count.
_QUANTILES = (0.02, 0.1, 0.5, 0.9, 0.98)
_BATCH_SIZE = 256


@dataclass(frozen=True)
class DonorSteps(CellSteps, tag="donor-steps"):
    can_occlude = False

    def extract_features(self, images: ImageSet, view: str) -> np.ndarray:
        return np.stack([self._pool_cells(replace(images, records=record.members), view) for record in images.records])

    def _pool_cells(self, cells: ImageSet, view: str) -> np.ndarray:
        batches = (cells[start : start + _BATCH_SIZE] for start in range(0, len(cells), _BATCH_SIZE))
        features = np.concatenate([CellSteps.extract_features(self, batch, view) for batch in batches])
        return np.concatenate([features.mean(axis=0), features.std(axis=0), *np.quantile(features, _QUANTILES, axis=0)])
