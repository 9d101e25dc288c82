"""Detection of whether a source holds a table or images."""

import io
import zipfile
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from pathlib import Path, PurePosixPath
from typing import IO

from dxlab.io.archives import READ_ERRORS, is_archive, open_member
from dxlab.io.images.files import is_numpy
from dxlab.io.images.limits import MAX_FILE_BYTES
from dxlab.io.images.signatures import RASTER_SUFFIXES, SIGNATURE_BYTES, has_image_signature
from dxlab.io.tables.formats.detection import SUFFIXES, list_tables, translate_archive_errors
from dxlab.utils.errors import InputError

_IMAGE_SUFFIXES = (*RASTER_SUFFIXES, ".webp", ".npy", ".npz", ".zip")
_MAX_TABLES = 4
_MAX_INSPECTED_MEMBERS = 20


def is_table(path: Path) -> bool:
    return not path.is_dir() and _contains_table(path, path.name)


def are_tables(uploads: Sequence[tuple[str, bytes]]) -> bool:
    """Return whether the (name, content) `uploads` are one table, or one table and a table of its labels."""
    is_pair = len(uploads) == 2 and all(name.lower().endswith((*SUFFIXES, ".zip")) for name, _ in uploads)
    return (len(uploads) == 1 or is_pair) and all(
        _contains_table(io.BytesIO(content), name) for name, content in uploads
    )


def _contains_table(source: Path | IO[bytes], name: str) -> bool:
    if is_numpy(name):
        return False
    if not is_archive(source):
        return not has_image_signature(_read_signature(source))
    with translate_archive_errors(), zipfile.ZipFile(source) as archive:
        if any(member.lower().endswith(_IMAGE_SUFFIXES) for member in archive.namelist()):
            return False
        if _has_image_member(archive):
            return False
        tables = list_tables(archive)
        if 1 < len(tables) <= _MAX_TABLES and _are_workbook_matrices(archive, list(tables.values())[:2]):
            return False
    # Temperature matrices are text too, but are numerous, in several directories, or similar in size.
    sizes = [entry.file_size for table, entry in tables.items() if table.lower().endswith(".txt")]
    are_alike = len(sizes) > 1 and sizes[1] > 0.8 * sizes[0]
    return len(tables) <= _MAX_TABLES and len({PurePosixPath(table).parent for table in tables}) == 1 and not are_alike


def _read_signature(source: Path | IO[bytes]) -> bytes:
    """Return no bytes for a file that cannot be read, which the table reader then reports."""
    with suppress(OSError), source.open("rb") if isinstance(source, Path) else nullcontext(source) as stream:
        stream.seek(0)
        return stream.read(SIGNATURE_BYTES)
    return b""


def _has_image_member(archive: zipfile.ZipFile) -> bool:
    """Inspect the content of an even sample of the members, since DICOM files often have no suffix."""
    entries = [each for each in archive.infolist() if each.file_size and not each.filename.lower().endswith(SUFFIXES)]
    for entry in entries[:: len(entries) // _MAX_INSPECTED_MEMBERS + 1]:
        with suppress(InputError, *READ_ERRORS), open_member(archive, entry) as stream:
            if has_image_signature(stream.read(SIGNATURE_BYTES)):
                return True
    return False


def _are_workbook_matrices(archive: zipfile.ZipFile, entries: Sequence[zipfile.ZipInfo]) -> bool:
    from dxlab.io.images.workbook import is_workbook, read_workbook, stop_converters

    def holds_matrix(entry: zipfile.ZipInfo) -> bool:
        if entry.file_size > MAX_FILE_BYTES or not entry.filename.lower().endswith((".xlsx", ".xls", ".ods")):
            return False
        with suppress(InputError), open_member(archive, entry) as stream:
            return is_workbook(content := stream.read(entry.file_size)) and bool(read_workbook(content))
        return False

    try:
        # Matrices of one camera are similar in size, which spares parsing a large table beside its notes.
        return entries[1].file_size > 0.5 * entries[0].file_size and all(map(holds_matrix, entries))
    finally:
        stop_converters()
