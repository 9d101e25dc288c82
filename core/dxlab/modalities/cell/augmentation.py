"""Random rotations, flips and crops of training cells."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from dxlab.models.neural.augmentation import Augmentation, Size, build_rotations, centre_transforms
from dxlab.models.neural.symmetry import measure_asymmetry

_SHIFT_FRACTION = 0.05  # of the side, where the window is the whole frame
_MAX_ASYMMETRY = 2.5  # above it, almost every cell of a class has one orientation


@dataclass(frozen=True)
class CellAugmentation(Augmentation):
    """Keeps each cell's size: `rotate` is by any angle, and `random_crop` shifts the window without zooming."""

    @property
    def symmetries(self) -> tuple[bool, bool]:
        return self.degree > 1 and self.flip, self.degree > 1 and bool(self.rotate)

    def _allows_transform(self, x: Any, y: np.ndarray, transform: Callable[[np.ndarray], np.ndarray]) -> bool:
        """Flow and lighting give real cells a slight orientation, and they still gain from rotation."""
        return measure_asymmetry(x, y, transform) < _MAX_ASYMMETRY

    def draw_transforms(self, count: int, frame: Size, window: Size, rng: np.random.Generator) -> np.ndarray:
        draws = rng.random((count, 2))
        linear = build_rotations(2 * np.pi * bool(self.rotate) * draws[:, 0])
        linear[draws[:, 1] < 0.5 * self.flip, :, 1] *= -1
        max_corner = np.subtract(frame, window)
        max_shift = np.where(max_corner > 0, 0, round(_SHIFT_FRACTION * min(frame)))
        corners = np.tile(max_corner // 2, (count, 1))
        if self.random_crop:
            corners = rng.integers(-max_shift, max_corner + max_shift + 1, (count, 2))
        return centre_transforms(linear, np.einsum("nij,nj->ni", linear, corners - max_corner / 2), frame, window)
