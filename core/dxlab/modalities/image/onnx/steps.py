"""One image of any size, and its fitted preprocessing, in ONNX."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from dxlab.datasets.preprocessor import FittedPreprocessor
from dxlab.datasets.schema import narrow_type
from dxlab.io.images.image_set import ImageSchema, ImageSet
from dxlab.io.images.pixels import BRIGHTNESS
from dxlab.modalities.image.masking import find_automatic_mask
from dxlab.modalities.image.onnx import features as image_features
from dxlab.modalities.image.onnx.intensity import compute_intensity_features
from dxlab.modalities.image.onnx.resizing import resize_image
from dxlab.modalities.image.onnx.summation import sum_pairwise
from dxlab.modalities.image.steps import (
    AUTOMATIC,
    CLINICAL_VIEW,
    SUPPLIED,
    SUPPLIED_OR_AUTOMATIC,
    FeatureSteps,
    ImageSteps,
    PixelSteps,
)
from dxlab.modalities.image.supplied_masks import get_masked_steps
from dxlab.modalities.table.onnx_steps import build_table_matrix
from dxlab.models.pipeline import Predictor
from dxlab.utils.onnx_graph import Graph, Shape, Tensor, where

_MASK_DESCRIPTIONS = {
    AUTOMATIC: (
        "True where the breasts are. ONNX has no operator to trace the body's outline, so pass dxlab's automatic mask "
        "from onnx_inputs. The model was not trained with supplied masks."
    ),
    SUPPLIED: "True inside the image's supplied mask. The model was trained with supplied masks, and needs one.",
    SUPPLIED_OR_AUTOMATIC: (
        "True where the breasts are. ONNX has no operator to trace the body's outline, so pass the image's own mask, "
        "or dxlab's from onnx_inputs."
    ),
}
_CLINICAL_DESCRIPTION = (
    "The clinical columns in the card's order: a number, or 0 or 1 for each category. NaN if missing."
)
_FEATURES_DESCRIPTION = (
    "The image's {} features, from dxlab's onnx_inputs. This model reacts to their last bits, which ONNX cannot round "
    "as dxlab does."
)


StepsT = TypeVar("StepsT", bound=PixelSteps)


class FramedImage(NamedTuple):
    """What image features are computed from."""

    values: Tensor
    scaled: Tensor
    region: Tensor  # the pixels that the mask keeps
    shape: tuple[int, int, int]
    degree: float  # 1 °C in the units of `values`


class PixelSource(ABC, Generic[StepsT]):
    """Declares each input when a member first needs it. `given` maps serialized steps to precomputed-feature inputs."""

    steps_type: type[StepsT]

    def __init__(
        self, graph: Graph, schema: ImageSchema, steps: FittedPreprocessor, given: Mapping[bytes, str]
    ) -> None:
        self.graph = graph
        self.schema = schema
        self.given = given
        # Of any member: all have one kind of recipe, and one filter.
        self.steps: StepsT = narrow_type(get_pixel_steps(steps), self.steps_type)
        self._frames: dict[Any, Any] = {}

    @staticmethod
    @abstractmethod
    def read_input(name: str, one: ImageSet, schema: ImageSchema, predictor: Predictor) -> np.ndarray:
        """Return the value of the graph's input `name`, "image" or "mask", for a set of one image."""

    @property
    def units(self) -> str:
        return "brightness from 0 to 1" if self.schema.units == BRIGHTNESS else self.schema.units

    @cached_property
    def image(self) -> Tensor:
        shape: Shape = ["height", "width", self.schema.channels]
        return self.graph.add_input("image", np.float32, shape, f"One image of any size, in {self.units}.")

    @property
    @abstractmethod
    def validity_mask(self) -> Tensor | None: ...

    def apply_steps(self, steps: FittedPreprocessor) -> Tensor:
        if isinstance(steps, FeatureSteps):
            return build_table_matrix(steps.table, self._build_features(steps).take(steps.table.numeric, 1), [])
        return self._build_network_input(narrow_type(steps, self.steps_type)).new_axes(0)

    def _build_features(self, steps: FeatureSteps) -> Tensor:
        if name := self.given.get(steps.to_bytes()):
            description = (
                _CLINICAL_DESCRIPTION if steps.view == CLINICAL_VIEW else _FEATURES_DESCRIPTION.format(steps.view)
            )
            return self.graph.add_input(name, float, [1, len(steps.table.numeric)], description)
        image = self._build_feature_input(narrow_type(steps.image, self.steps_type))
        if steps.view == "intensity":
            return compute_intensity_features(image.scaled.astype(float), image.shape)
        if steps.view == "asymmetry":
            return image_features.compute_asymmetry(image.values, image.region, image.shape, image.degree)
        return image_features.flatten_pixels(image.scaled, image.shape)

    @abstractmethod
    def _build_network_input(self, steps: StepsT) -> Tensor: ...

    @abstractmethod
    def _build_feature_input(self, steps: StepsT) -> FramedImage: ...


class ImageSource(PixelSource[ImageSteps]):
    steps_type = ImageSteps

    @staticmethod
    def read_input(name: str, one: ImageSet, schema: ImageSchema, predictor: Predictor) -> np.ndarray:
        masked_steps = get_masked_steps(predictor)
        ((values, own_mask),) = masked_steps.select_masks(one) if masked_steps else one
        if name == "image":
            return values
        return find_automatic_mask(values.mean(axis=2), one.records[0]) if own_mask is None else own_mask

    @cached_property
    def mask(self) -> Tensor:
        return self.graph.add_input("mask", bool, ["height", "width"], _MASK_DESCRIPTIONS[self.steps.mask_source])

    @property
    def validity_mask(self) -> Tensor | None:
        """False for an empty mask."""
        return self.mask.any() if "mask" in self.graph.inputs else None

    def _build_network_input(self, steps: ImageSteps) -> Tensor:
        return _scale_frame(steps, *self._get_frame(steps))

    def _build_feature_input(self, steps: ImageSteps) -> FramedImage:
        values, region = self._get_frame(steps)
        shape = (steps.height, steps.width, self.schema.channels)
        return FramedImage(values, _scale_frame(steps, values, region), region, shape, steps.degree)

    def _get_frame(self, steps: ImageSteps) -> tuple[Tensor, Tensor]:
        if (key := (steps.mask, steps.crop, steps.height, steps.width)) not in self._frames:
            self._frames[key] = _build_frame(steps, self.image, self.mask if steps.mask else None, self.schema.channels)
        return self._frames[key]


def get_pixel_steps(steps: FittedPreprocessor) -> FittedPreprocessor:
    return steps.image if isinstance(steps, FeatureSteps) else steps


def _build_frame(steps: ImageSteps, image: Tensor, mask: Tensor | None, channels: int) -> tuple[Tensor, Tensor]:
    """Return the values, and the mask at their size."""
    weight = image.cut(2, 0, 1) * 0 + 1 if mask is None else mask.astype(np.float32).new_axes(2)
    image = image * weight
    for axis in (0, 1) if mask is not None and steps.crop else ():
        is_used = weight.max(1 - axis, 2)
        first, last = is_used.argmax(), is_used.argmax(last=True)
        image, weight = image.cut(axis, first, last + 1), weight.cut(axis, first, last + 1)
    cover = resize_image(weight, steps.height, steps.width, 1)
    values = resize_image(image, steps.height, steps.width, channels) / cover.at_least(1e-6)
    is_kept = cover >= cover.max().at_most(0.5)
    region = is_kept.take(0, 2)
    inside = _select_region(values, region)
    total = inside.running_total() if channels > 1 else sum_pairwise(inside.reshape(-1), steps.height * steps.width)
    return where(is_kept, values, total / inside.length().astype(np.float32)), region


def _select_region(values: Tensor, region: Tensor) -> Tensor:
    """Return the pixels in `region`, with shape (pixels, channels)."""
    return values.op("Flatten", axis=2).op("Compress", region.reshape(-1), axis=0)


def _scale_frame(steps: ImageSteps, values: Tensor, region: Tensor) -> Tensor:
    if steps.standardise:
        inside = _select_region(values, region).astype(float)
        values = (values - inside.mean().astype(np.float32)) / inside.std().at_least(1e-4).astype(np.float32)
    return ((values - steps.limits.mean()) / (np.ptp(steps.limits) / 2)).clip(-1, 1) if steps.limits.size else values
