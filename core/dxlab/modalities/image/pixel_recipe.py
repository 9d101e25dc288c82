"""The preprocessing path that images and cells share, from frames to a network's input or a feature matrix."""

from typing import Any, ClassVar, Generic, TypeVar

import numpy as np

from dxlab.datasets.dataset import Dataset
from dxlab.datasets.preprocessor import PreparedData, Preprocessor
from dxlab.datasets.schema import Schema, narrow_type
from dxlab.io.images.image_set import ImageSet
from dxlab.modalities.image.steps import CLINICAL_VIEW, FeatureSteps, PixelSteps
from dxlab.modalities.table.recipe import TableRecipe, TrainingRows
from dxlab.utils.errors import InputError, format_list

_Steps = TypeVar("_Steps", bound=PixelSteps)
_NETWORK_VIEWS = ("image", "pretrained")


class PixelRecipe(Preprocessor, Generic[_Steps]):
    """A subclass frames the images and scales their values. Networks augment batch by batch, other models never."""

    kind: ClassVar[str] = "images"
    backbone_size: tuple[int, int] | None  # the input of a frozen backbone

    def fit(self, samples: Dataset, labels: np.ndarray, *, seed: int) -> _Steps:
        return self._fit_steps(samples, np.arange(len(samples)), is_for_network=True)

    def prepare_fold(
        self, dataset: Dataset, train: np.ndarray, labels: np.ndarray, seed: int, view: str
    ) -> PreparedData:
        if view == "pretrained":
            steps = self.build_fixed_steps(dataset.schema)
        else:
            steps = self._fit_steps(dataset, np.flatnonzero(train), is_for_network=view in _NETWORK_VIEWS)
        if view in _NETWORK_VIEWS:
            pixels = self._transform_dataset(dataset, steps)
            return PreparedData(steps, pixels[train], labels, pixels[~train])
        is_clinical = view == CLINICAL_VIEW
        matrix = (
            narrow_type(dataset.inputs, ImageSet).clinical
            if is_clinical
            else self._extract_features(dataset, steps, view)
        )
        rows = TrainingRows(matrix[train], np.zeros(matrix.shape[1], bool), labels, seed)
        table_steps, x, y = TableRecipe(unskew=view != "pixels").fit_rows(rows)
        return PreparedData(FeatureSteps(steps, view, table_steps), x, y, table_steps.transform(matrix[~train]))

    def build_fixed_steps(self, schema: Schema) -> _Steps:
        """Return steps that scale by a data-independent range, as pretrained networks need."""
        raise NotImplementedError

    def build_backbone_steps(self, dataset: Dataset) -> tuple[_Steps, tuple[int, int, int]]:
        """Return the steps before a frozen backbone, which enlarges a smaller result, and that result's shape."""
        return self.build_fixed_steps(dataset.schema), self.get_input_shape(dataset)

    def get_backbone_shape(self, dataset: Dataset) -> tuple[int, int, int]:
        height, width, channels = self.get_input_shape(dataset)
        return (*(self.backbone_size or (height, width)), channels)

    def _fit_steps(self, dataset: Dataset, rows: np.ndarray, *, is_for_network: bool) -> _Steps:
        """Learn the scale from the samples with the indices `rows`."""
        raise NotImplementedError

    def _transform_dataset(self, dataset: Dataset, steps: _Steps) -> np.ndarray:
        return steps.transform(narrow_type(dataset.inputs, ImageSet))

    def _extract_features(self, dataset: Dataset, steps: _Steps, view: str) -> np.ndarray:
        """As `steps.extract_features`, but cached, since most folds request the same features."""
        raise NotImplementedError


def resolve_channels(requested: Any, names: tuple[str, ...]) -> tuple[str, ...]:
    known = {str(number): name for number, name in enumerate(names, 1)} | {name.casefold(): name for name in names}
    requested = requested.split(",") if isinstance(requested, str) else requested
    keys = [" ".join(str(each).split()).casefold() for each in requested]
    if unknown := [each for each, key in zip(requested, keys, strict=True) if key not in known]:
        raise InputError(f"There is no channel {format_list(unknown)}. Choose among {format_list(names, 64)}.")
    return tuple(name for name in names if not keys or name in map(known.get, keys))
