"""One cell of any size, and `CellSteps` on it, in ONNX."""

import numpy as np

from dxlab.io.images.image_set import ImageSchema, ImageSet
from dxlab.modalities.cell.steps import CellSteps
from dxlab.modalities.image.onnx.intensity import estimate_background
from dxlab.modalities.image.onnx.resizing import resize_image
from dxlab.modalities.image.onnx.steps import FramedImage, PixelSource
from dxlab.modalities.image.onnx_export import ImageOnnx
from dxlab.models.pipeline import Predictor
from dxlab.utils.onnx_graph import Tensor, where


class CellSource(PixelSource[CellSteps]):
    steps_type = CellSteps

    @staticmethod
    def read_input(name: str, one: ImageSet, schema: ImageSchema, predictor: Predictor) -> np.ndarray:
        return one.records[0].read_counts(one.channels, schema.bits).astype(np.float32)

    @property
    def units(self) -> str:
        return "the camera's counts"

    @property
    def validity_mask(self) -> Tensor | None:
        """False for a cell that the activity filter drops."""
        if not self.steps.activity.size:
            return None
        level, cutoff = self.steps.activity
        values = self._get_frame(self.steps).astype(float)
        above = (values > level).astype(float)
        return (values * above).sum() / above.sum().at_least(1) > cutoff

    def _build_network_input(self, steps: CellSteps) -> Tensor:
        return _scale_frame(steps, self._get_frame(steps))

    def _build_feature_input(self, steps: CellSteps) -> FramedImage:
        shape = (*_get_frame_size(steps), len(steps.channels))
        values = self._get_frame(steps) * (255 / steps.max_value)
        return FramedImage(values, values, self.graph.add_constant(np.ones(shape[:2], bool)), shape, 16.0)

    def _get_frame(self, steps: CellSteps) -> Tensor:
        if (key := steps.framing_steps.to_bytes()) not in self._frames:
            self._frames[key] = _build_frame(steps, self.image)
        return self._frames[key]


def _get_frame_size(steps: CellSteps) -> tuple[int, int]:
    return steps.height // steps.binning, steps.width // steps.binning


def _build_frame(steps: CellSteps, image: Tensor) -> Tensor:
    image = image.take(steps.channels, 2)
    if steps.pad_crop:
        image = _pad_and_crop(steps, image)
    if steps.binning > 1 or not steps.pad_crop:
        image = resize_image(image, *_get_frame_size(steps), len(steps.channels))
    if steps.eight_bit:
        return (image * 2.0 ** (8 - steps.bits)).op("Floor").clip(0, 255)
    return image.op("Round").clip(0, 255 if steps.bits == 8 else 65_535) if steps.is_whole else image


def _pad_and_crop(steps: CellSteps, image: Tensor) -> Tensor:
    mirrored, inside = image, []
    for axis, target_length in enumerate((steps.height, steps.width)):
        source_length = image.length(axis)
        positions = (
            np.arange(target_length)
            + (source_length - target_length).at_least(0) // 2
            - (target_length - source_length).at_least(0) // 2
        )
        folded = positions % (2 * source_length)
        mirrored = mirrored.take(folded.at_most(2 * source_length - 1 - folded), axis)
        inside.append(((positions >= 0) & (positions < source_length)).new_axes(1 - axis, 2))
    if steps.mirror_padding:
        return mirrored
    level, is_inside = estimate_background(image), inside[0] & inside[1]
    # As in NumPy, padding subtracts and then adds the background, which rounds non-integer values.
    return where((~is_inside).any(), where(is_inside, mirrored - level, 0) + level, mirrored)


def _scale_frame(steps: CellSteps, frame: Tensor) -> Tensor:
    for axis, (side, frame_side) in enumerate(zip(steps.shape, _get_frame_size(steps), strict=False)):
        frame = frame.cut(axis, (frame_side - side) // 2, (frame_side - side) // 2 + side)
    if steps.is_fixed:
        return 2 * (frame / steps.max_value).clip(0, 1).op("Sqrt") - 1
    return ((frame - steps.scale[0]) / steps.scale[1]).op("Asinh") if steps.scale.size else frame / steps.max_value


ADAPTER = ImageOnnx(CellSource)
