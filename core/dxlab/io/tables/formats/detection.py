"""Detection of a table's file format by content: a workbook named .csv is still a workbook."""

import gzip
import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import PurePosixPath
from typing import IO, cast

from dxlab.io.archives import READ_ERRORS, is_archive, iter_members, open_member, open_zip
from dxlab.io.tables.formats.converted import read_converted
from dxlab.io.tables.formats.parquet import read_parquet
from dxlab.io.tables.formats.source import Content, Source
from dxlab.io.tables.formats.text import read_text
from dxlab.io.tables.limits import require_unpacked_limits
from dxlab.io.tables.read_options import ReadOptions
from dxlab.utils.errors import InputError, format_list

_TEXT_SUFFIXES = (".csv", ".tsv", ".tab", ".data", ".dat", ".txt", ".gct", ".arff", ".soft", ".gz")
SUFFIXES = (*_TEXT_SUFFIXES, ".xls", ".xlsx", ".xlsm", ".xlsb", ".ods", ".parquet", ".sav", ".zsav", ".dta", ".xpt")
_CONVERTED = {
    "workbook": (b"\xd0\xcf\x11\xe0",),
    "sav": (b"$FL2", b"$FL3"),
    "dta": (b"<stata_dta>", *(bytes([release, order, 1]) for release in range(104, 116) for order in (1, 2))),
    "xport": (b"HEADER RECORD*******LIB",),
}
_DOCUMENT = re.compile(r"(read ?me|licen[cs]e|changelog|index|citation|notes).*\.txt", re.IGNORECASE)
_MAX_DEPTH = 2


@contextmanager
def translate_archive_errors() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except READ_ERRORS as error:
        raise InputError(f"The file cannot be unpacked ({error}). Copy or save it again.") from error


def list_tables(archive: zipfile.ZipFile) -> dict[str, zipfile.ZipInfo]:
    """Return the table entries by name, largest first, without system files and documentation."""
    entries = dict(iter_members(archive))
    return {
        name: entries[name]
        for name in sorted(entries, key=lambda name: -entries[name].file_size)
        if name.lower().endswith(SUFFIXES)
        and not any(part.startswith((".", "~$", "__MACOSX")) for part in PurePosixPath(name).parts)
        and not _DOCUMENT.fullmatch(PurePosixPath(name).name)
    }


def read_content(source: Source, options: ReadOptions, depth: int = 0) -> Content:
    head = source.read(64)
    if depth > _MAX_DEPTH:
        raise InputError("The table lies in an archive inside other archives. Unpack it first.")
    if head.startswith(b"\x1f\x8b"):
        with translate_archive_errors():
            return read_content(_decompress_gzip(source), options, depth + 1)
    if head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        with translate_archive_errors():
            return _read_zip(source, options, depth)
    converted = next((kind for kind, signatures in _CONVERTED.items() if head.startswith(signatures)), None)
    if options.sheet is not None and converted != "workbook":
        raise InputError(f"This is no workbook, so it has no sheet '{options.sheet}'. Leave the sheet out.")
    if converted:
        return read_converted(source.read(), converted, options, source.size)
    return read_parquet(source.read()) if head.startswith(b"PAR1\x15") else read_text(source, options)


def _decompress_gzip(source: Source) -> Source:
    def open_stream() -> IO[bytes]:
        return cast(IO[bytes], gzip.GzipFile(fileobj=io.BytesIO(packed)))

    packed, size = source.read(), 0
    with open_stream() as stream:
        while part := stream.read(1 << 20):
            require_unpacked_limits(source.size, size := size + len(part))
    return Source(open_stream, size)


def _read_zip(source: Source, options: ReadOptions, depth: int) -> Content:
    packed = source.read()
    archive = open_zip(io.BytesIO(packed))
    if not is_archive(io.BytesIO(packed)):
        require_unpacked_limits(source.size, size := sum(entry.file_size for entry in archive.infolist()))
        return read_converted(packed, "workbook", options, size)
    tables = list_tables(archive)
    if not tables:
        raise InputError(
            f"The zip holds no table, only {format_list(archive.namelist()) or 'nothing'}. Choose another file."
        )
    named = next((name for name in tables if options.sheet in (name, PurePosixPath(name).name)), None)
    name = named or next(iter(tables))
    entry = tables.pop(name)
    require_unpacked_limits(source.size, entry.file_size)
    try:
        open_member(archive, entry).close()
    except InputError as reason:
        raise InputError(f"'{name}' is {str(reason).partition(';')[0]}. Unpack the zip, and give the table.") from None
    inner = replace(options, sheet=None) if named else options
    content = read_content(Source(partial(open_member, archive, entry), entry.file_size), inner, depth + 1)
    return replace(
        content,
        description=f"{content.description}, '{name}' in a zip",
        sheet=named or content.sheet or name,
        sheets=(*((name,) if named or not content.sheets else content.sheets), *tables),
        notes=(*content.notes, *[f"The zip also holds {format_list(tables)}."] * bool(tables)),
    )
