"""Preprocessing of single cells: choose channels, pad and crop, reduce to 8 bits, filter, normalise and augment."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, cast

import numpy as np

from dxlab.datasets.schema import Schema, narrow_type
from dxlab.io.images.arrays import COLOURS
from dxlab.io.images.image_set import ImageSchema, ImageSet
from dxlab.modalities.cell.augmentation import CellAugmentation
from dxlab.modalities.image.geometry import MIN_BACKBONE_SIDE
from dxlab.modalities.image.pixel_recipe import PixelRecipe, resolve_channels
from dxlab.utils.errors import InputError, format_count, require_range
from dxlab.utils.serialization import Key

# OpenCV loads with the first image, so table workflows never import it.
if TYPE_CHECKING:
    from dxlab.datasets.dataset import Dataset
    from dxlab.modalities.cell.steps import CellSteps

MAX_VALUES = 4_000_000_000  # frames are stored on disk, not in memory
_DEFAULT_MAX_SIDE = 64  # pixels
_SCALE_SAMPLE_SIZE = 1_000


@dataclass(frozen=True, kw_only=True)
class CellRecipe(PixelRecipe["CellSteps"]):
    channels: Annotated[tuple[str, ...], Key("channels")] = ()  # by name or number; all by default
    # about the centre, which keeps each cell's size; off, each thumbnail is resized
    pad_crop: Annotated[bool, Key("pad_crop")] = True
    # pad by reflection instead of with the background; this can duplicate parts of the cell
    mirror_padding: Annotated[bool, Key("mirror_padding")] = False
    # by default the square that contains 90% of the thumbnails
    size: Annotated[tuple[int, int] | None, Key("size")] = None
    # pixels averaged along a side; by default enough to reduce the side to 64
    binning: Annotated[int | None, Key("binning")] = None
    # what a frozen backbone enlarges the cells to; by default 112 a side, and less for fluorescence channels
    backbone_size: Annotated[tuple[int, int] | None, Key("backbone_size", since=5)] = None
    eight_bit: Annotated[bool, Key("eight_bit")] = False
    filter: Annotated[bool, Key("filter")] = False
    activity: Annotated[tuple[float, float] | None, Key("activity")] = None  # the filter's level and cut-off
    normalise: Annotated[bool, Key("normalise")] = True
    augment: Annotated[int, Key("augment")] = 2  # 1 is off
    rotate: Annotated[bool | None, Key("rotate")] = None  # None: unless a class of training cells has one orientation
    flip: Annotated[bool, Key("flip")] = True
    random_crop: Annotated[bool, Key("random_crop")] = True
    window: Annotated[int | None, Key("window")] = None  # the crop's side; by default the whole frame, shifted a little
    noise: Annotated[bool, Key("noise")] = False
    tag: ClassVar[str] = "cells"

    def __post_init__(self) -> None:
        require_range("augment", self.augment, 1, 20)
        require_range("binning", 1 if self.binning is None else self.binning, 1, 64)
        for side in self.size or ():
            require_range("Each side of size", side, 8, 4096)
        for side in self.backbone_size or ():
            require_range("Each side of backbone_size", side, 32, 1024)
        if self.filter and self.activity is None:
            raise InputError(
                "The activity filter needs a level and a cut-off that suit these cells (--activity). "
                "The Train page shows what each pair would drop."
            )

    @classmethod
    def cellsearch(cls, **changes: Any) -> "CellRecipe":
        """The cell study's preprocessing, with `changes` applied. Its cut-offs suit CellSearch thumbnails only."""
        published = cls(
            size=(60, 60), mirror_padding=True, eight_bit=True, filter=True, activity=(60, 75), window=40, rotate=True
        )
        return replace(published, **changes)

    def resolve_defaults(self, dataset: "Dataset") -> "CellRecipe":
        schema = narrow_type(dataset.schema, ImageSchema)
        if not schema.channel_names:
            raise InputError("Cell preprocessing does not apply to temperatures. Use image preprocessing.")
        height, width = self.size or (max(schema.cell_size, 16) if schema.is_cells else _DEFAULT_MAX_SIDE,) * 2
        binning = self.binning or (1 if self.size else -(-height // _DEFAULT_MAX_SIDE))
        side, channels = min(height, width) // binning, resolve_channels(self.channels, schema.channel_names)
        require_range("The side after binning", side, 8, 4096)
        require_range("The crop's side", self.window or side, 8, side)
        if self.eight_bit and schema.bits not in (8, 12, 16):
            raise InputError("These images hold no 8, 12 or 16-bit counts, so leave out the step to 8 bits.")
        if len(dataset) * height * width * len(channels) / binning**2 > MAX_VALUES:
            raise InputError(
                f"{len(dataset):,} cells of {height} × {width} × {len(channels)} are past the limit of "
                f"{MAX_VALUES:,} values. Choose a smaller size, binning, or fewer channels."
            )
        activity = self.activity and (float(self.activity[0]), float(self.activity[1]))
        # A backbone has seen photographs only, and adds little to the intensity features of markers.
        is_photograph = schema.channels == 1 or schema.names_in_files == COLOURS
        marker_side = int(np.clip(side, MIN_BACKBONE_SIDE // 2, MIN_BACKBONE_SIDE))
        backbone_size = self.backbone_size or (MIN_BACKBONE_SIDE if is_photograph else marker_side,) * 2
        return replace(
            self,
            channels=channels,
            size=(height, width),
            backbone_size=backbone_size,
            binning=binning,
            activity=activity,
        )

    def describe_steps(self) -> str:
        steps = {
            format_count(len(self.channels), "channel"): self.channels,
            "{} to {} × {}".format("pad and crop" if self.pad_crop else "resize", *self.size or (0, 0)): self.size,
            f"binning {self.binning}": (self.binning or 1) > 1,
            "8 bits": self.eight_bit,
            "activity filter": self.filter,
            "normalise": self.normalise,
            f"augment ×{self.augment}": self.augment > 1,
            f"crop to {self.window}": self.window,
        }
        return ", ".join(step for step, on in steps.items() if on)

    def get_grid_toggles(self) -> dict[str, tuple[Any, Any]]:
        """Return each grid step's (off, on) values. `filter` is excluded, since it changes which cells are scored."""
        return {
            "augment": (1, max(2, self.augment)),
            "rotate": (False, None if self.rotate is None else True),
            "normalise": (False, True),
        }

    def get_input_shape(self, dataset: "Dataset") -> tuple[int, int, int]:
        return self.build_steps(dataset.schema).shape

    @property
    def augmentation(self) -> CellAugmentation:
        return CellAugmentation(
            self.augment, flip=self.flip, rotate=self.rotate, random_crop=self.random_crop, noise=self.noise
        )

    def build_steps(self, schema: Schema) -> "CellSteps":
        """Return the steps without a fitted `scale`."""
        from dxlab.modalities.cell.steps import CellSteps

        schema = narrow_type(schema, ImageSchema)
        assert self.size is not None and self.binning is not None
        return CellSteps(
            channels=np.array([schema.channel_names.index(name) for name in self.channels]),
            bits=schema.bits,
            is_whole=schema.is_integer,
            pad_crop=self.pad_crop,
            mirror_padding=self.mirror_padding,
            height=self.size[0],
            width=self.size[1],
            binning=self.binning,
            eight_bit=self.eight_bit,
            activity=np.array(self.activity if self.filter else ()),
            window=self.window or 0,
            scale=np.empty(0),
            is_double=True,
        )

    def build_fixed_steps(self, schema: Schema) -> "CellSteps":
        return replace(self.build_steps(schema), is_fixed=True)

    def get_frames(self, dataset: "Dataset") -> np.ndarray:
        from dxlab.io.images.derived import get_derived_array

        steps = self.build_steps(dataset.schema).framing_steps
        return get_derived_array(narrow_type(dataset.inputs, ImageSet), repr(steps).encode(), steps.get_frames)

    def _fit_steps(self, dataset: "Dataset", rows: np.ndarray, *, is_for_network: bool) -> "CellSteps":
        steps = self.build_steps(dataset.schema)
        if not (self.normalise and is_for_network):
            return steps
        frames = self.get_frames(dataset)
        sample = frames[rows[:: -(-len(rows) // _SCALE_SAMPLE_SIZE)]].reshape(-1, frames.shape[3])
        std = np.maximum(sample.std(axis=0, dtype=float), 1e-6 * steps.max_value)
        return replace(steps, scale=np.array([np.median(sample, axis=0), std]))

    def _transform_dataset(self, dataset: "Dataset", steps: "CellSteps") -> np.ndarray:
        from dxlab.modalities.cell.steps import LazyCellArray

        return cast(np.ndarray, LazyCellArray(self.get_frames(dataset), np.arange(len(dataset)), steps))

    def _extract_features(self, dataset: "Dataset", steps: "CellSteps", view: str) -> np.ndarray:
        from dxlab.io.images.derived import get_derived_array

        method = f"{view} {steps.framing_steps!r}".encode()
        return get_derived_array(
            narrow_type(dataset.inputs, ImageSet), method, lambda images: steps.extract_features(images, view)
        )
