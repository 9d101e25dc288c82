"""DICOM images. Of the header's text, only PatientID leaves this module, and no error message quotes any."""

import io
import logging
import warnings
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import reduce

import numpy as np
import pydicom
from pydicom import Dataset, uid
from pydicom.datadict import keyword_for_tag
from pydicom.dataset import FileMetaDataset
from pydicom.filereader import read_dataset, read_preamble
from pydicom.pixels import apply_color_lut, apply_modality_lut, get_decoder

from dxlab.io.images import dicom_codecs
from dxlab.io.images.arrays import COLOURS
from dxlab.io.images.files import SYSTEM_FILE
from dxlab.io.images.limits import MAX_FILE_BYTES, require_usable_size, require_usable_stack
from dxlab.io.images.pixels import (
    BRIGHTNESS,
    FRAMES,
    SLICES,
    TIME_POINTS,
    Pixels,
    convert_array,
    translate_decoder_errors,
)
from dxlab.utils.errors import InputError

# pydicom's warnings quote header values.
logging.getLogger("pydicom").setLevel(logging.CRITICAL)
warnings.filterwarnings("ignore", module="pydicom")
dicom_codecs.register_plugin()

_DAMAGED = "a damaged DICOM file"
_SLICE_VECTORS = {"SliceVector", "SliceLocationVector", "GridFrameOffsetVector"}
_TIME_VECTORS = {"FrameTime", "FrameTimeVector", "TimeSliceVector", "TimeSlotVector"}


def read_dicom(content: bytes) -> Iterator[Pixels]:
    """Yield an image for each time point or frame, with slices reduced to their maximum."""
    with translate_decoder_errors(_DAMAGED):
        dataset = _parse_dataset(content)
        _require_image(dataset)
        frame_count = int(dataset.get("NumberOfFrames") or 1)
        require_usable_size(dataset.Rows, dataset.Columns, dataset.SamplesPerPixel)
        frame_bytes = dataset.Rows * dataset.Columns * dataset.SamplesPerPixel * -(-dataset.BitsAllocated // 8)
        require_usable_stack(frame_count, frame_bytes, len(content))
        volumes, axes = _group_frames(dataset, frame_count)
        patient_id = str(dataset.get("PatientID") or "").strip()
        for indices in volumes:
            values = reduce(np.maximum, (_read_frame(dataset, index) for index in indices))
            yield replace(_convert_values(values, dataset), axes=axes, patient_id=patient_id)


def _parse_dataset(content: bytes) -> Dataset:
    stream = io.BytesIO(content)
    read_preamble(stream, force=True)
    meta = FileMetaDataset(read_dataset(stream, False, True, stop_when=lambda tag, *_: tag.group != 2))
    if meta.get("MediaStorageSOPClassUID") == uid.MediaStorageDirectoryStorage:
        raise InputError(SYSTEM_FILE)
    if meta.get("TransferSyntaxUID") == uid.DeflatedExplicitVRLittleEndian:  # `dcmread` inflates without a limit
        inflated = zlib.decompressobj(-zlib.MAX_WBITS).decompress(stream.read(), MAX_FILE_BYTES + 1)
        if len(inflated) > MAX_FILE_BYTES:
            raise InputError(f"larger than {MAX_FILE_BYTES // 1_000_000} MB once inflated")
        dataset = read_dataset(io.BytesIO(inflated), False, True)
    else:
        dataset = pydicom.dcmread(io.BytesIO(content), force=True)
    if not meta.get("TransferSyntaxUID"):
        is_little_endian = dataset.original_encoding[1]
        meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian if is_little_endian else uid.ExplicitVRBigEndian
    dataset.file_meta = meta
    return dataset


def _require_image(dataset: Dataset) -> None:
    if not any(keyword in dataset for keyword in ("PixelData", "FloatPixelData", "DoubleFloatPixelData")):
        raise InputError(_DAMAGED if "Rows" in dataset or not dataset else "a DICOM file without an image")
    if "SegmentSequence" in dataset:
        raise InputError("a DICOM segmentation; save each mask as a PNG")
    if "TotalPixelMatrixColumns" in dataset:
        raise InputError("a DICOM whole-slide image; export its tiles as files")
    syntax = dataset.file_meta.TransferSyntaxUID
    try:
        get_decoder(syntax)
    except NotImplementedError:
        name = f"'{syntax.name}'" if syntax in uid.AllTransferSyntaxes else "a private transfer syntax"
        raise InputError(f"a DICOM file compressed as {name}; export it uncompressed") from None


def _find_functional_group(dataset: Dataset, index: int, keyword: str) -> Dataset | None:
    """Return the item `keyword` that an enhanced multi-frame file holds for frame `index`, or for all frames."""
    per_frame = dataset.get("PerFrameFunctionalGroupsSequence") or []
    groups = [*per_frame[index : index + 1], *(dataset.get("SharedFunctionalGroupsSequence") or [])]
    return next((group.get(keyword)[0] for group in groups if group.get(keyword)), None)


def _group_frames(dataset: Dataset, frame_count: int) -> tuple[list[list[int]], tuple[str, ...]]:
    """Return the frame indices of each image, and the values of `Pixels.axes`."""
    if frame_count < 1:
        raise InputError(_DAMAGED)
    pointer = dataset.data_element("FrameIncrementPointer") if "FrameIncrementPointer" in dataset else None
    tags = [] if pointer is None or pointer.is_empty else pointer.value if pointer.VM > 1 else [pointer.value]
    vectors = set(map(keyword_for_tag, tags))
    if frame_count > 1 and (slice_vectors := vectors & _SLICE_VECTORS):
        positions = list(dataset[min(slice_vectors)].value)
    else:
        planes = (_find_functional_group(dataset, index, "PlanePositionSequence") for index in range(frame_count))
        positions = [tuple(plane.get("ImagePositionPatient") or ()) if plane else () for plane in planes]
    # The nth frame at each position belongs to the nth volume.
    volumes: dict[int, list[int]] = defaultdict(list)
    counts: Counter[object] = Counter()
    for index, position in zip(range(frame_count), positions, strict=True):
        volumes[counts[position]].append(index)
        counts[position] += 1
    axes = [TIME_POINTS if vectors & _TIME_VECTORS else FRAMES] if len(volumes) > 1 else []
    return list(volumes.values()), (*axes, SLICES) if len(counts) > 1 else tuple(axes)


def _read_frame(dataset: Dataset, index: int) -> np.ndarray:
    """Return RGB of shape (height, width, 3), or the modality's values of shape (height, width), highest brightest."""
    syntax = dataset.file_meta.TransferSyntaxUID
    stored, _ = get_decoder(syntax).as_array(dataset, index=index, decoding_plugin=dicom_codecs.get_plugin_name(syntax))
    stored = stored.astype(stored.dtype.newbyteorder("="), copy=False)
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        return apply_color_lut(stored, dataset)[..., :3]
    if stored.ndim == 3:
        return stored
    transform = _find_functional_group(dataset, index, "PixelValueTransformationSequence") or dataset
    values = _apply_modality_transform(stored, transform)
    if dataset.PhotometricInterpretation != "MONOCHROME1":
        return values
    if stored.dtype.kind == "f":
        return -values
    # The inversion spans the possible range, so that it does not depend on an image's own extremes.
    lowest = -(2 ** (dataset.BitsStored - 1)) if dataset.PixelRepresentation else 0
    limits = np.array([lowest, lowest + 2**dataset.BitsStored - 1], stored.dtype)
    return _apply_modality_transform(limits, transform).sum() - values


def _apply_modality_transform(stored: np.ndarray, transform: Dataset) -> np.ndarray:
    if transform.get("ModalityLUTSequence"):
        return apply_modality_lut(stored.astype(np.int32), transform).astype(np.float32)
    # pydicom's rescale fails on an empty element, and ignores a slope without an intercept.
    slope = np.float32(transform.get("RescaleSlope") or 1)
    return stored.astype(np.float32) * slope + np.float32(transform.get("RescaleIntercept") or 0)


def _convert_values(values: np.ndarray, dataset: Dataset) -> Pixels:
    """Integers are kept where they fit. Other values get the same scale, so that the files of a study agree."""
    if values.ndim == 3:
        if values.dtype.kind != "u" or values.itemsize > 2:
            raise InputError("a colour DICOM file that is signed or deeper than 16 bits")
        return convert_array(values, COLOURS)
    if not np.isfinite(values).all():
        raise InputError("some of its values are missing or infinite")
    dtype = np.uint8 if dataset.BitsAllocated <= 8 else np.uint16
    full_scale = np.iinfo(dtype).max
    if values.min() >= 0 and values.max() <= full_scale and np.array_equal(counts := values.astype(dtype), values):
        return Pixels(counts[..., None], BRIGHTNESS)
    return Pixels(values[..., None], BRIGHTNESS, full_scale=full_scale)
