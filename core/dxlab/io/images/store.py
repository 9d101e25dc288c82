"""A disk cache of decoded images, so that each file is parsed once and few images are in memory at a time."""

import hashlib
import json
import os
import shutil
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from dxlab.io.archives import READ_ERRORS
from dxlab.io.images.decoding import decode_channels, decode_images, decode_mask
from dxlab.io.images.files import File
from dxlab.io.images.limits import MAX_FILE_BYTES, get_full_scale
from dxlab.io.images.pixels import Pixels
from dxlab.io.images.signatures import TIFF_SIGNATURES, is_dicom
from dxlab.utils.errors import InputError
from dxlab.utils.files import DamagedFileError, read_npz, replace_atomically
from dxlab.utils.workspace import get_workspace

_DECODER_VERSION = 5  # increment when decoding changes, to invalidate the cache
RETENTION_DAYS = 7
_FACT_COUNT_BEFORE_AXES = 8
_INDEX_SUFFIX = ".json"
_HEADER_MARGIN = 4_096  # bytes, for the header that an image from a stack is given
_LARGE_IMAGE_BYTES, _HIGH_COMPRESSION_RATIO = (
    4_000_000,
    4,
)  # above both, the cache holds the encoded file instead of pixels


@dataclass(frozen=True, slots=True)
class DecodedImage:
    path: Path
    units: str  # empty for a mask
    shape: list[int]
    digest: str  # equal for exact duplicates in any file format
    names: list[str]  # channel names, if the file has them
    bits: int
    is_integer: bool
    perceptual_hash: bytes  # similar for a resized or re-encoded duplicate
    moments: list[list[float]]  # the means and the standard deviations of three channels
    axes: list[str]  # as in `Pixels`
    settings: dict[str, str]
    is_signed: bool  # some value is negative
    patient_id: str | None = None  # None if the format has no such field
    values: np.ndarray | None = None  # if they are retained in memory; `path` then does not exist


def get_cache_path() -> Path:
    return get_workspace() / ".images"


def prepare_cache_directory() -> Path:
    """Create the cache directory if needed, delete entries unused for `RETENTION_DAYS`, and return it."""
    directory = get_cache_path()
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    for entry in directory.iterdir():
        with suppress(OSError):
            if entry.stat().st_mtime < time.time() - RETENTION_DAYS * 86_400:
                entry.unlink()
    return directory


def remove_cached_images(names: Iterable[str], cache_prefix: str) -> None:
    """Delete the cache entries `names`, and the derived arrays that start with `cache_prefix`."""
    for path in (*(get_cache_path() / Path(name).name for name in names), *get_cache_path().glob(f"{cache_prefix}.*")):
        path.unlink(missing_ok=True)


def _get_entry_path(file: File, cache_directory: Path, as_mask: bool) -> Path:
    key = hashlib.sha256(f"{_DECODER_VERSION} {as_mask} {file.identity}".encode()).hexdigest()[:32]
    return cache_directory / f"{key}.npz"


def is_cached(file: File, cache_directory: Path, *, as_mask: bool) -> bool:
    path = _get_entry_path(file, cache_directory, as_mask)
    return path.exists() or path.with_suffix(_INDEX_SUFFIX).exists()


def decode_cached(
    file: File, cache_directory: Path, *, as_mask: bool, max_retained_bytes: int = 0
) -> list[DecodedImage]:
    """Return the images of `file`, each of which has a cache entry.

    A file with several images or a patient id also has an index, which lists those. Unlike the entries, the index
    is never copied into a study. For a file that is read only once, `max_retained_bytes` keeps its first image in
    memory instead, if that is no larger.
    """
    path = _get_entry_path(file, cache_directory, as_mask)
    # The cache is not flushed, so a power failure can truncate an entry.
    with suppress(DamagedFileError, FileNotFoundError, json.JSONDecodeError):
        if path.exists():
            return [_read_entry(path)]
        if (index_path := path.with_suffix(_INDEX_SUFFIX)).exists():
            index = json.loads(index_path.read_bytes())
            os.utime(index_path)
            return [replace(_read_entry(cache_directory / name), patient_id=patient_id) for name, patient_id in index]
    content = b"" if file.channels else read_file(file)
    if as_mask:
        return [_write_entry(path, Pixels(decode_mask(content), ""), content)]
    parts = {name: read_file(part) for name, part in file.channels}
    images: list[DecodedImage] = []
    try:
        for pixels in decode_channels(parts) if parts else decode_images(content):
            if not pixels.axes and pixels.patient_id is None:
                return [_write_entry(path, pixels, content, max_retained_bytes)]
            entry_path = cache_directory / f"{path.stem}-{len(images)}.npz"
            images.append(_write_entry(entry_path, pixels, b"", 0 if images else max_retained_bytes))
    except InputError:
        for image in images:  # no study will list them for removal
            image.path.unlink(missing_ok=True)
        raise
    if not max_retained_bytes:
        with replace_atomically(path.with_suffix(_INDEX_SUFFIX)) as draft:
            draft.write_bytes(json.dumps([[image.path.name, image.patient_id] for image in images]).encode())
    return images


def list_cache_names(images: Iterable[DecodedImage]) -> tuple[str, ...]:
    """Return the names of the entries of `images`, and of their files' indexes."""
    names = [image.path.name for image in images]
    return (*names, *(name.removesuffix("-0.npz") + _INDEX_SUFFIX for name in names if name.endswith("-0.npz")))


def _write_entry(path: Path, pixels: Pixels, content: bytes, max_retained_bytes: int = 0) -> DecodedImage:
    """`content` is the encoded file, which is stored instead of large `pixels`; empty to store the pixels."""
    values = pixels.values
    bits = max(infer_bit_depth(values), 12 if pixels.full_scale > 255 else 0)
    # In the order of the fields of `DecodedImage`
    facts = [pixels.units, values.shape, compute_digest(values), pixels.names, bits, values.dtype.kind != "f"]
    facts += [_compute_perceptual_hash(values).hex(), _measure_moments(values), pixels.axes, pixels.settings]
    metadata = json.dumps([*facts, values.dtype.kind == "f" and bool(values.min() < 0)]).encode()
    is_large = values.nbytes > max(_LARGE_IMAGE_BYTES, _HIGH_COMPRESSION_RATIO * len(content))
    if content and is_large and not is_dicom(content):  # a DICOM header identifies the patient
        values = np.frombuffer(content, np.uint8)
    elif pixels.full_scale != 1:
        values = values / np.float32(pixels.full_scale)
    if values.ndim > 1 and values.nbytes <= max_retained_bytes:
        return replace(_parse_metadata(path, metadata, pixels.patient_id), values=np.ascontiguousarray(values))
    with replace_atomically(path) as draft, draft.open("wb") as stream:
        np.savez(stream, allow_pickle=False, facts=metadata, values=values)
    return _parse_metadata(path, metadata, pixels.patient_id)


def _read_entry(path: Path) -> DecodedImage:
    os.utime(path)
    return _parse_metadata(path, read_npz(path, "facts")["facts"].item())


def _parse_metadata(path: Path, metadata: bytes, patient_id: str | None = None) -> DecodedImage:
    units, shape, digest, names, bits, is_integer, hash_text, *other_facts = json.loads(metadata)
    image = DecodedImage(path, units, shape, digest, names, bits, is_integer, bytes.fromhex(hash_text), *other_facts)
    return image if patient_id is None else replace(image, patient_id=patient_id)


def _measure_moments(values: np.ndarray) -> list[list[float]]:
    step = max(values.shape[:2]) // 64 + 1
    channels = np.ascontiguousarray(np.atleast_3d(values)[::step, ::step, :3], np.float32)
    return [np.resize(moment, 3).tolist() for moment in cv2.meanStdDev(channels)]


def _compute_perceptual_hash(values: np.ndarray) -> bytes:
    """Return a standardised 16 × 16 grey thumbnail, high-pass filtered to remove the shape that all images share."""
    values = np.atleast_3d(values)
    grey = values[..., 0].astype(np.float32, copy=values.shape[2] > 1)
    for channel in range(1, values.shape[2]):  # ten times as fast as a sum along the last axis
        grey += values[..., channel]
    small = cv2.resize(grey, (16, 16), interpolation=cv2.INTER_AREA)
    small = small - cv2.GaussianBlur(small, (0, 0), 1)
    return ((small - small.mean()) / max(float(small.std()), 1e-9)).astype(np.float16).tobytes()


def infer_bit_depth(values: np.ndarray) -> int:
    """Return the sensor's bit depth: 12 for a 16-bit file with no value above 4,095, and 0 for floats in [0, 1]."""
    min_bits = {"uint8": 8, "uint16": 12}.get(values.dtype.name, 0)
    max_value = values.max()
    return next((bits for bits in (0, 8, 12, 16) if bits >= min_bits and max_value <= get_full_scale(bits)), 32)


def read_file(file: File) -> bytes:
    if file.size > MAX_FILE_BYTES:
        raise InputError(f"larger than {MAX_FILE_BYTES // 1_000_000} MB")
    try:
        with file.open() as stream:
            content = stream.read(file.size + _HEADER_MARGIN)  # a zip may hold far more than it declares
    except InputError:
        raise
    except READ_ERRORS as error:
        raise InputError("damaged or locked") from error
    if not content:
        raise InputError("an empty file")
    return content


def compute_digest(values: np.ndarray) -> str:
    if values.dtype.kind == "f":
        values = values * 1000
        np.add(np.rint(values, out=values), 0, out=values)  # adding makes -0 and 0 alike
    return hashlib.sha256(np.ascontiguousarray(values).data).hexdigest()[:32]


def read_values(path: Path) -> np.ndarray:
    try:
        values = read_npz(path, "values")["values"]
        if values.ndim > 1:
            return values
        return _decode_packed(values.tobytes(), json.loads(read_npz(path, "facts")["facts"].item()))
    except FileNotFoundError as error:
        raise InputError("The decoded images were deleted along with a study. Load the data again.") from error


def _decode_packed(content: bytes, facts: list) -> np.ndarray:
    units, shape, digest = facts[:3]  # in every format
    if not units:
        return decode_mask(content)
    values = next(decode_images(content)).values
    if len(facts) <= _FACT_COUNT_BEFORE_AXES and content.startswith(TIFF_SIGNATURES):
        from dxlab.io.images.tiff import read_planes_as_channels

        # An older study must keep the pixels that it was trained on.
        if compute_digest(values) != digest and list((planes := read_planes_as_channels(content)).shape) == shape:
            return planes
    return values


def link_or_copy(path: Path, directory: Path) -> None:
    """Prefer a hard link, so that studies of the same images take no extra disk space."""
    if (directory / path.name).exists():
        return
    if not path.exists():
        read_values(path)
    try:
        os.link(path, directory / path.name)
    except OSError:
        shutil.copyfile(path, directory / path.name)
