"""The images of a dataset, and their schema.

Code for any modality imports these types, so OpenCV and the decoders load only when an image is read.
"""

import hashlib
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, ClassVar, TypeVar

import numpy as np
import pandas as pd

from dxlab.datasets.modality import Modality, get_modality
from dxlab.datasets.schema import Feature, Schema, narrow_type
from dxlab.io.images.limits import get_full_scale
from dxlab.utils.errors import InputError, format_count, format_list
from dxlab.utils.files import read_json, write_json
from dxlab.utils.serialization import Key, from_record, to_record

Frames = TypeVar("Frames")


@dataclass(frozen=True, eq=False, slots=True)
class ImageRecord:
    source: Path | np.ndarray
    masks: tuple[Path, ...] = ()
    digest: str = ""
    is_side_view: bool = False
    mask_box: tuple[float, ...] = ()  # a user's correction: top, bottom, left and right, as fractions of the image
    clinical: tuple[float, ...] = ()  # encoded for `ImageSchema.clinical`
    # All images of a patient's sample, each with its view and its time in frames. `source` is then one of them.
    members: tuple["ImageRecord", ...] = ()
    view: str = ""
    time: float = 0.0

    @property
    def content_digest(self) -> str:
        """`digest`, which an array in memory may lack."""
        from dxlab.io.images.store import compute_digest

        return self.digest or compute_digest(narrow_type(self.source, np.ndarray))

    def drop_masks(self) -> "ImageRecord":
        return replace(self, masks=(), members=tuple(member.drop_masks() for member in self.members))

    def read_values(self, channels: int) -> np.ndarray:
        """Return temperatures in °C or brightness in [0, 1], with shape (height, width, `channels`)."""
        raw = self.read_raw()
        values = raw.astype(np.float32, copy=False)
        if raw.dtype.kind == "u":
            values = values / np.float32(np.iinfo(raw.dtype).max)
        return _with_channels(values, channels)

    def read_counts(self, channels: int, bits: int) -> np.ndarray:
        """Return raw sensor counts. An 8-bit image is rescaled to the range of `bits`."""
        raw = self.read_raw()
        scale = get_full_scale(bits) / 255 if raw.dtype == np.uint8 else 1
        return _with_channels(raw * np.float32(scale), channels)

    def read_raw(self) -> np.ndarray:
        """Return the values in their own dtype, with shape (height, width, channels)."""
        raw = _read_values(self.source) if isinstance(self.source, Path) else self.source
        return raw.reshape(*raw.shape[:2], -1)

    def read_mask(self, shape: tuple[int, ...]) -> np.ndarray | None:
        """Return the union of the supplied masks, resized to `shape`, or None if there are none."""
        parts = [_resize_mask(_read_values(path).astype(np.float32), shape) for path in self.masks]
        return np.logical_or.reduce(parts) if parts else None


def _read_values(path: Path) -> np.ndarray:
    from dxlab.io.images.store import read_values

    return read_values(path)


def _resize_mask(mask: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    import cv2

    resized = cv2.resize(mask, shape[1::-1]) > 0
    # Linear interpolation can skip a small region of a mask that is larger than its image.
    return resized if resized.any() else cv2.resize(mask, shape[1::-1], interpolation=cv2.INTER_AREA) > 0


def _with_channels(values: np.ndarray, channels: int) -> np.ndarray:
    return values if values.shape[2] == channels else values.mean(axis=2, keepdims=True).repeat(channels, axis=2)


@dataclass(frozen=True, eq=False)
class ImageSet:
    records: tuple[ImageRecord, ...]
    channels: int
    cached: tuple[str, ...] = ()  # names of the cache entries, which are removed with a study

    def __len__(self) -> int:
        return len(self.records)

    def __getitem__(self, rows: np.ndarray | slice | list[int]) -> "ImageSet":
        return replace(self, records=tuple(self.records[row] for row in np.arange(len(self))[rows]))

    @property
    def has_mask(self) -> np.ndarray:
        """Whether each image has a supplied mask. Loading skips empty masks, so they count as missing."""
        return np.array([bool(record.masks) for record in self.records], bool)

    @property
    def clinical(self) -> np.ndarray:
        """Shape (images, encoded clinical columns)."""
        return np.array([record.clinical for record in self.records], float)

    def drop_masks(self) -> "ImageSet":
        """Return the same images without their supplied masks."""
        if not self.has_mask.any():
            return self
        return replace(self, records=tuple(record.drop_masks() for record in self.records))

    @cached_property
    def key(self) -> bytes:
        """A hash of all images and masks."""
        identities = [
            (
                each.digest,
                str(getattr(each.source, "name", "")),
                [m.name for m in each.masks],
                each.is_side_view,
                each.mask_box,
            )
            for each in self.records
        ]
        return hashlib.sha256(repr(identities).encode()).digest()

    @cached_property
    def cache_prefix(self) -> str:
        """The cache file prefix, shared by all subsets of the images that were loaded together."""
        return hashlib.sha256(" ".join(self.cached).encode()).hexdigest()[:16]

    def get_cached_frames(self, framing: Hashable, compute: Callable[[], Frames]) -> Frames:
        """Return `compute()`, memoized by `framing`, since all folds and ensemble members need the same frames."""
        cache = vars(self).get("_framed", {})
        if framing in cache:
            return cache[framing]
        frames = compute()
        vars(self)["_framed"] = dict(list(cache.items())[-1:]) | {framing: frames}  # two, for the mask on and off
        return frames

    def __iter__(self) -> Iterator[tuple[np.ndarray, np.ndarray | None]]:
        """Yield each image's values and its supplied mask or None."""
        for record in self.records:
            values = record.read_values(self.channels)
            yield values, record.read_mask(values.shape)


@dataclass(frozen=True)
class ImageSchema(Schema[ImageSet]):
    units: Annotated[str, Key("units")]
    channels: Annotated[int, Key("channels")]
    channel_names: Annotated[tuple[str, ...], Key("channel_names", since=2)] = ()
    names_in_files: Annotated[tuple[str, ...], Key("names_in_files", since=2)] = ()  # before the user renamed them
    bits: Annotated[int, Key("bits", since=2)] = 16
    is_integer: Annotated[bool, Key("is_whole", since=2)] = True
    # the side in pixels that contains most images if they are single cells, else 0
    cell_size: Annotated[int, Key("cell_size", since=2)] = 0
    is_signed: Annotated[bool, Key("is_signed", since=4)] = False  # some values are negative, as in CT
    clinical: Annotated[tuple[Feature, ...], Key("clinical", since=5)] = ()
    views: Annotated[tuple[str, ...], Key("views", since=5)] = ()  # if a sample holds all images of a patient
    frame_count: Annotated[int, Key("frame_count", since=5)] = 1  # in a typical series
    frame_axis: Annotated[tuple[float, ...], Key("frame_axis", since=5)] = ()  # the fields of a `FrameAxis`
    kind: ClassVar[str] = "images"

    @property
    def modality(self) -> Modality:
        if self.views:
            return get_modality("donors" if self.is_cells else "series")
        return get_modality("cells" if self.is_cells else "images")

    @property
    def is_cells(self) -> bool:
        return self.cell_size > 0

    def with_channel_names(self, names: tuple[str, ...]) -> "ImageSchema":
        if len(names) != self.channels or len({name.casefold() for name in names} - {""}) < len(names):
            raise InputError(
                f"The images have {format_count(self.channels, 'channel')}. Give each a name of its own; "
                f"received {format_list(names)}."
            )
        return replace(self, channel_names=names)

    def describe_depth_mismatch(self, bits: int) -> str:
        """Return why a cell model with this schema cannot take an image of depth `bits`, or "" if it can."""
        is_deeper = self.bits == 8 and self.is_integer and bits > 8
        if self.is_cells and (is_deeper or (self.bits == 0 < bits) or (bits == 0 and self.is_integer)):
            actual, expected = (f"up to {get_full_scale(each):,}" for each in (bits, self.bits))
            return f"its values run {actual}, where the model's run {expected}"
        return ""

    def find_duplicates(self, images: ImageSet) -> np.ndarray:
        return pd.factorize(np.array([record.digest for record in images.records]))[0]

    def format_identity(self) -> str:
        """Return the text that a dataset's fingerprint hashes. Studies store the hash, so the text is fixed."""
        return f"ImageSchema(units={self.units!r}, channels={self.channels!r})"

    @property
    def takes_side_table(self) -> bool:
        return bool(self.clinical or self.views)

    @property
    def clinical_names(self) -> list[str]:
        """A name for each column of `ImageSet.clinical`."""
        return [
            name
            for each in self.clinical
            for name in ([f"{each.name} = {category}" for category in each.categories or ()] or [each.name])
        ]

    def get_mask_boxes(self, images: ImageSet) -> dict[int, tuple[float, ...]]:
        return {row: record.mask_box for row, record in enumerate(images.records) if record.mask_box}

    def replace_mask_boxes(self, images: ImageSet, boxes: Mapping[int, tuple[float, ...]]) -> ImageSet:
        if self.is_cells or boxes == self.get_mask_boxes(images):
            return super().replace_mask_boxes(images, boxes if self.is_cells else {})
        records = (replace(record, mask_box=boxes.get(row, ())) for row, record in enumerate(images.records))
        return replace(images, records=tuple(records))

    def hash_inputs(self, images: ImageSet) -> bytes:
        content = repr([(each.digest, len(each.masks)) for each in images.records]).encode()
        return hashlib.sha256(content + images.clinical.tobytes()).digest()

    def save_inputs(self, images: ImageSet, folder: Path) -> None:
        (folder / "images").mkdir()
        entries = [_save_record(record, folder / "images") for record in images.records]
        write_json(folder / "images.json", {"images": entries, "cached": images.cached})

    def load_inputs(self, folder: Path) -> ImageSet:
        saved = read_json(folder / "images.json")
        records = tuple(_load_record(entry, folder / "images") for entry in saved["images"])
        return ImageSet(records, self.channels, tuple(saved["cached"]))

    def to_json(self) -> dict:
        return super().to_json() | {"clinical": list(map(to_record, self.clinical))}

    @classmethod
    def from_json(cls, saved: dict) -> "ImageSchema":
        clinical = [from_record(Feature, each) for each in saved.get("clinical", ())]
        return from_record(cls, saved | {"clinical": clinical})


def _save_record(record: ImageRecord, directory: Path) -> list:
    """Return the file name, the masks' names, the digest, and any other fields by key."""
    from dxlab.io.images.store import link_or_copy

    assert isinstance(record.source, Path)
    for path in (record.source, *record.masks):
        link_or_copy(path, directory)
    others = {
        "side": record.is_side_view,
        "box": record.mask_box,
        "clinical": [None if np.isnan(value) else value for value in record.clinical],
        "members": [_save_record(member, directory) for member in record.members],
        "view": record.view,
        "time": record.time,
    }
    return [
        record.source.name,
        [path.name for path in record.masks],
        record.digest,
        {key: value for key, value in others.items() if value},
    ]


def _load_record(entry: list, directory: Path) -> ImageRecord:
    name, masks, digest = entry[:3]
    others = entry[3] if len(entry) > 3 else {}  # formats before 5 have three items
    return ImageRecord(
        directory / name,
        tuple(directory / mask for mask in masks),
        digest,
        is_side_view=others.get("side", False),
        mask_box=tuple(others.get("box", ())),
        clinical=tuple(np.array(others.get("clinical", ()), float).tolist()),
        members=tuple(_load_record(member, directory) for member in others.get("members", ())),
        view=others.get("view", ""),
        time=others.get("time", 0.0),
    )
