"""Classification of every file of a source as an image, a mask, a table, or skipped."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dxlab.io.images.channel_files import join_channel_files
from dxlab.io.images.descriptors import compute_descriptors
from dxlab.io.images.directories import strip_common_prefix
from dxlab.io.images.files import SYSTEM_FILE, File
from dxlab.io.images.image_set import ImageRecord, ImageSchema, ImageSet
from dxlab.io.images.masks import find_mask_paths, match_masks
from dxlab.io.images.parallel_decoding import Decoder, DecodeResult
from dxlab.io.images.schema_inference import resolve_schema
from dxlab.io.images.stacks import expand_stacks
from dxlab.io.images.store import list_cache_names, prepare_cache_directory, read_file
from dxlab.io.images.views import is_side_view
from dxlab.io.images.workbook import stop_converters
from dxlab.io.limits import require_expansion_limit, require_total_limits
from dxlab.io.tables.reading import parse_table
from dxlab.io.tables.table import Table
from dxlab.utils.errors import InputError

_SYSTEM_NAME = re.compile(
    r"(^|/)(__MACOSX/|\$RECYCLE\.BIN/|System Volume "
    r"Information/|@eaDir/|\.[^/.]|~\$|(eh)?thumbs\.db$|desktop\.ini$|Icon\r$)"
    r"|[:\uf03a]Zone\.Identifier$",
    re.IGNORECASE,
)
_NESTED = re.compile(r"\.(zip|7z|rar|tar|t?gz)$", re.IGNORECASE)
_NO_NESTING = "an archive inside the data; unpack it first"
_MAX_RETAINED_BYTES = 500_000_000  # of all images that are only scored; larger ones wait on disk
_MAX_TABLES = 5

Progress = Callable[[int, int], None]  # completed and total file counts


@dataclass(frozen=True, eq=False)
class Collection:
    name: str
    schema: ImageSchema
    paths: list[str]  # one per image; `scan.tif#2` is the second of a file that holds several
    file_paths: list[str]  # one per image, without that number
    images: ImageSet
    masks: dict[str, str]  # image path by mask path
    skipped: dict[str, str]  # reason by path
    tables: dict[str, Table]  # skipped files that may be manifests
    label_files: set[str]  # arrays of labels, which are among those tables
    perceptual_hashes: np.ndarray  # one row per image
    descriptors: np.ndarray  # one row per image
    sizes: np.ndarray  # shape (images, 2): height and width
    is_by_channel: bool  # each image was saved as one file per channel
    patient_ids: list[str]  # one per image, from DICOM headers; empty text where there is none
    settings: dict[str, np.ndarray]  # by camera setting, each image's value as text
    axis_file_counts: dict[str, int]  # by value of `Pixels.axes`, the number of files that have it


def collect_images(
    files: list[File],
    name: str,
    *,
    progress: Progress | None = None,
    expected: ImageSchema | None = None,
    folder: Path | None = None,
) -> Collection:
    """Decode `files`. `expected` is a model's schema; `folder` replaces the persistent cache of decoded images."""
    skipped = {file.path: _NO_NESTING for file in files if _NESTED.search(file.path)}
    skipped |= {file.path: SYSTEM_FILE for file in files if _SYSTEM_NAME.search(file.path)}
    files = [file for file in files if file.path not in skipped]
    duplicates = [path for path, count in Counter(file.path for file in files).items() if count > 1]
    if duplicates:
        raise InputError(f"Two files are named '{duplicates[0]}'. Zip their folders, so that they stay apart.")
    stacks = expand_stacks(files)
    mask_paths = find_mask_paths([file.path for file in stacks.files])
    expected_names = (expected.names_in_files, expected.channel_names) if expected and expected.channel_names else ()
    files, incomplete = join_channel_files(
        [file for file in stacks.files if file.path not in mask_paths], expected_names
    )
    files += [file for file in stacks.files if file.path in mask_paths]
    skipped |= incomplete
    max_retained_bytes = _MAX_RETAINED_BYTES // max(1, len(files)) if expected else 0
    decoder = Decoder(folder or prepare_cache_directory(), frozenset(mask_paths), max_retained_bytes)
    results = _decode_all(files, decoder, progress)
    skipped |= {path: result for path, result in results.items() if isinstance(result, str)}
    read = {path: result for path, result in results.items() if isinstance(result, list)}
    file_paths = {
        f"{path}#{number}" if len(result) > 1 else path: path
        for path, result in read.items()
        if path not in mask_paths
        for number in range(1, len(result) + 1)
    }
    decoded = [image for path, result in read.items() if path not in mask_paths for image in result]
    if len(file_paths) < len(decoded):
        raise InputError("A file is named like a frame of another, as 'scan.tif#2' is beside 'scan.tif'. Rename it.")
    images = dict(zip(file_paths, decoded, strict=True))
    if not images:
        ranked_reasons = sorted(skipped.items(), key=lambda item: (item[1] != _NO_NESTING, item[1] == SYSTEM_FILE))
        example = next((f" '{path}': {reason}." for path, reason in ranked_reasons), "")
        raise InputError(
            f"No image was found.{example} Choose temperature matrices, or PNG, JPEG, TIFF, DICOM, PGM or NumPy files."
        )

    schema, mismatches = resolve_schema(images, expected, has_masks=bool(mask_paths & read.keys()))
    images = {path: image for path, image in images.items() if path not in mismatches}
    skipped |= mismatches
    by_file = {file_paths[path]: image for path, image in images.items()}
    masks, unmatched = match_masks({path: read[path][0] for path in mask_paths & read.keys()}, by_file)
    own_masks = defaultdict(list)
    for mask, image in sorted(masks.items()):
        own_masks[image].append(read[mask][0].path)
    records = tuple(
        ImageRecord(
            image.path if image.values is None else image.values,
            tuple(own_masks[file_paths[path]]),
            image.digest,
            is_side_view(own_path),
        )
        for (path, image), own_path in zip(images.items(), strip_common_prefix(list(images)), strict=True)
    )
    image_set = ImageSet(
        records, schema.channels, list_cache_names(each for result in read.values() for each in result)
    )
    tables = stacks.tables | _read_tables(files, results)
    skipped |= unmatched
    hashes = np.frombuffer(b"".join(image.perceptual_hash for image in images.values()), np.float16).reshape(
        len(images), -1
    )
    return Collection(
        name=name,
        schema=schema,
        paths=list(images),
        file_paths=[file_paths[path] for path in images],
        images=image_set,
        masks=masks,
        skipped=skipped,
        tables=tables,
        label_files=stacks.label_files,
        perceptual_hashes=hashes,
        descriptors=compute_descriptors(list(images.values()), hashes),
        sizes=np.array([image.shape[:2] for image in images.values()]),
        is_by_channel=any(file.channels for file in files),
        patient_ids=[image.patient_id or "" for image in images.values()],
        settings={
            setting: np.array([image.settings.get(setting, "") for image in images.values()])
            for setting in sorted({setting for image in images.values() for setting in image.settings})
        },
        axis_file_counts=Counter(axis for image in by_file.values() for axis in image.axes),
    )


def _decode_all(files: list[File], decoder: Decoder, progress: Progress | None) -> dict[str, DecodeResult]:
    results = {}
    image_count = 0
    packed, unpacked = sum(part.size for file in files for _, part in file.channels or [("", file)]), 0
    try:
        with closing(decoder.iter_results(files)) as decoded:
            for file, result in zip(files, decoded, strict=True):
                results[file.path] = result
                if isinstance(result, list):
                    unpacked += sum(math.prod(each.shape) for each in result)
                    require_expansion_limit(packed, unpacked)
                    require_total_limits(image_count := image_count + len(result))
                if progress:
                    progress(len(results), len(files))
    finally:
        stop_converters()
    return results


def _read_tables(files: list[File], results: dict[str, DecodeResult]) -> dict[str, Table]:
    tables = {}
    unread = [file for file in files if isinstance(results[file.path], str)]
    likely = [file for file in unread if file.path.lower().endswith((".csv", ".tsv", ".xlsx", ".xls", ".ods", ".txt"))]
    for file in sorted(likely, key=lambda file: (file.path.count("/"), file.size))[:_MAX_TABLES]:
        with suppress(InputError):
            tables[file.path] = parse_table(read_file(file), file.path)
    return tables
