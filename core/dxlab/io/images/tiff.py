"""TIFF files, with the axes that ImageJ, OME or tifffile metadata declares."""

import io
import logging
import math
import re
import struct
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import tifffile

from dxlab.io.images.arrays import COLOURS
from dxlab.io.images.limits import MAX_PLANES, require_usable_size, require_usable_stack
from dxlab.io.images.pixels import (
    DAMAGED,
    FRAMES,
    PAGES,
    POSITIONS,
    SLICES,
    TIME_POINTS,
    Pixels,
    apply_orientation,
    convert_array,
    translate_decoder_errors,
)
from dxlab.io.images.raster import read_header, read_raster
from dxlab.utils.errors import InputError

logging.getLogger("tifffile").setLevel(logging.CRITICAL)  # a damaged file is reported with the others that are skipped

# tifffile's axis codes
_CHANNEL_CODES, _UNDECLARED_CODES = "CSE", "QI"
_AXIS_NAMES = {"Z": SLICES, "T": TIME_POINTS, "R": POSITIONS, "M": POSITIONS}
_MIN_IS_WHITE, _MIN_IS_BLACK, _RGB = 0, 1, 2


def read_tiff(content: bytes) -> Iterator[Pixels]:
    """Yield an image for each time point and position, with slices reduced to their maximum."""
    with translate_decoder_errors(), tifffile.TiffFile(io.BytesIO(content)) as tiff:
        first = tiff.pages.first
        if not _holds_intensities(first):
            header = read_header(content)
            assert header is not None
            yield read_raster(content, header)
            return
        require_usable_size(first.imagelength, first.imagewidth, first.samplesperpixel)
        _require_intact_tiff(tiff, content)
        series = _list_series(tiff)
        plane_count = sum(each.size for each in series) // first.size
        require_usable_stack(plane_count, first.nbytes, len(content))
        if len(series) > 1 and not tiff.is_ome and all(each.ndim == 2 for each in series):
            # Pages that were saved one by one are each a series.
            require_usable_size(first.imagelength, first.imagewidth, len(series))
            yield _convert_planes(tiff, np.dstack([each.asarray() for each in series])[None], (PAGES,))
            return
        series_axes = (POSITIONS if tiff.is_ome else FRAMES,) if len(series) > 1 else ()
        for each in series:
            images, axes = _arrange_axes(each)
            if not len(images):  # tifffile returns an empty array for a sample type that it does not know
                raise InputError(DAMAGED)
            for planes in images:
                yield _convert_planes(tiff, planes, tuple(dict.fromkeys(series_axes + axes)))


def read_planes_as_channels(content: bytes) -> np.ndarray:
    """Return shape (height, width, planes), as studies that predate the axes hold a stack."""
    with translate_decoder_errors(), tifffile.TiffFile(io.BytesIO(content)) as tiff:
        arrays = [
            np.moveaxis(each.asarray(), [each.axes.index(a) for a in "YX"], [0, 1]) for each in _list_series(tiff)
        ]
        return np.dstack([array.reshape(*array.shape[:2], -1) for array in arrays])


def _holds_intensities(page: Any) -> bool:
    """Palettes, other colour spaces and bilevel scans are left to the raster reader."""
    return page.photometric in (_MIN_IS_BLACK, _RGB) or (page.photometric == _MIN_IS_WHITE and page.bitspersample > 1)


def _require_intact_tiff(tiff: Any, content: bytes) -> None:
    """Reject truncated files, of which tifffile reads the first page, and page cycles, on which it never returns."""
    declared = re.findall(r'Size[CTZ]="(\d+)"', tiff.ome_metadata or "")
    declared_count = sum(math.prod(map(int, declared[start : start + 3])) for start in range(0, len(declared), 3))
    if declared_count > 4 * MAX_PLANES or _count_pages(tiff, content) > MAX_PLANES:
        raise InputError(f"a damaged TIFF, or one of over {MAX_PLANES:,} pages")


def _count_pages(tiff: Any, content: bytes) -> int:
    """Follow the links between pages up to one past `MAX_PLANES`. Raises `struct.error` if one leads outside the file.

    Iterating over `tiff.pages` would parse every tag, which doubles the time to read a small image.
    """
    layout, offset, count = tiff.tiff, tiff.pages.first.offset, 0
    while offset and count <= MAX_PLANES:
        (tag_count,) = struct.unpack_from(layout.tagnoformat, content, offset)
        link_offset = offset + layout.tagnosize + tag_count * layout.tagsize
        (offset,) = struct.unpack_from(layout.offsetformat, content, link_offset)
        count += 1
    return count


def _list_series(tiff: Any) -> list[Any]:
    """Return the series whose planes have the first page's shape. Smaller ones are previews."""
    first = tiff.pages.first
    if tiff.is_ome and len(tiff.pages) == 1:  # its metadata may describe the planes of other files too
        return [tifffile.TiffPageSeries([first])]
    series = [each for each in tiff.series if each.size and each.keyframe.shape == first.shape]
    if not series:
        raise InputError(DAMAGED)
    if tiff.is_ome and any(page is None for each in series for page in each):  # tifffile would fill in zeros
        raise InputError("an OME-TIFF with planes missing or in other files; save each image as one file")
    return series


def _arrange_axes(series: Any) -> tuple[np.ndarray, tuple[str, ...]]:
    """Return an array of shape (images, slices, height, width, channels), and the values of `Pixels.axes`."""
    codes = {index: code for index, code in enumerate(series.axes) if code not in "YX" and series.shape[index] > 1}
    channel_axes = [index for index, code in codes.items() if code in _CHANNEL_CODES]
    undeclared = [index for index, code in codes.items() if code in _UNDECLARED_CODES]
    if len(undeclared) > 1:
        raise InputError(f"a TIFF of shape {series.shape} that does not name its axes; save it as OME or ImageJ TIFF")
    page_axes = [] if channel_axes else undeclared
    slice_axes = [index for index, code in codes.items() if code == "Z"]
    groups = [slice_axes, [series.axes.index("Y")], [series.axes.index("X")], channel_axes + page_axes]
    inner_axes = [index for group in groups for index in group]
    shape = [math.prod(series.shape[index] for index in group) for group in groups]
    require_usable_size(*shape[1:])
    array = np.moveaxis(series.asarray(), inner_axes, range(-len(inner_axes), 0))
    names = [
        PAGES if index in page_axes else _AXIS_NAMES.get(code, FRAMES)
        for index, code in codes.items()
        if index not in channel_axes
    ]
    return array.reshape(-1, *shape), tuple(names)


def _convert_planes(tiff: Any, planes: np.ndarray, axes: tuple[str, ...]) -> Pixels:
    """`planes` has shape (slices, height, width, channels)."""
    first = tiff.pages.first
    if first.photometric == _MIN_IS_WHITE and planes.dtype.kind != "f":  # floats are measurements, with no white level
        planes = 2**first.bitspersample - 1 - planes if planes.dtype.kind == "u" else ~planes
    values = planes[0] if len(planes) == 1 else planes.max(axis=0)
    # Writers mark any fourth channel as alpha, so accept only one that is mostly opaque or transparent.
    if {1, 2} & set(first.extrasamples) and values.dtype.kind == "u":
        alpha, opaque = values[..., -1], np.iinfo(values.dtype).max
        if (alpha == opaque).any() and np.isin(alpha, (0, opaque)).mean() > 0.9:
            values = values[..., :-1] * (values[..., -1:] > 0)
    values = apply_orientation(values, getattr(first.tags.get("Orientation"), "value", 1))
    is_colour = (first.photometric, first.planarconfig, values.shape[2]) == (_RGB, 1, 3)
    names = _read_channel_names(tiff, values.shape[2]) or (COLOURS if is_colour else ())
    return replace(convert_array(values, names), axes=axes)


def _read_channel_names(tiff: Any, count: int) -> tuple[str, ...]:
    if count == 1:
        return ()
    names = (tiff.imagej_metadata or {}).get("Labels", [])
    if tiff.is_ome:
        image = tifffile.xml2dict(tiff.ome_metadata)["OME"]["Image"]
        channels = (image[0] if isinstance(image, list) else image)["Pixels"].get("Channel", [])
        names = [channel.get("Name", "") for channel in channels] if isinstance(channels, list) else []
    names = [" ".join(str(name).split()) for name in names] if isinstance(names, list) else []
    return tuple(names) if len(set(names) - {""}) == len(names) == count else ()
