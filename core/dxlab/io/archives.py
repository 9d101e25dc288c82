"""Zip entries with decoded names, read only after the central directory passes the safety checks."""

import os
import re
import stat
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import IO

from dxlab.io.limits import require_expansion_limit, require_total_limits
from dxlab.utils.compat.zip_directory import find_directory_offset
from dxlab.utils.errors import InputError

# A zip without the UTF-8 flag uses either UTF-8 (macOS, Linux) or a Windows console code page.
# For accented letters, cp850 agrees with cp437.
_NAME_ENCODINGS = ["utf-8", "cp850", "cp866", "cp932", "gb18030", "cp949"]
_DECLARES_UTF8, _ENCRYPTED = 0x800, 0x1
_UNSAFE_PATH = re.compile(r"^/|^[A-Za-z]:|(^|/)\.\.(/|$)")
_ENTRY_SIGNATURE = b"PK\x01\x02"
_CHUNK_BYTES = 2**24
READ_ERRORS = (OSError, ValueError, OverflowError, RuntimeError, EOFError, zipfile.BadZipFile, zlib.error, struct.error)


def open_zip(source: Path | IO[bytes]) -> zipfile.ZipFile:
    """Open `source` after counting its entries, since listing millions would take minutes and gigabytes."""
    with source.open("rb") if isinstance(source, Path) else nullcontext(source) as stream:
        if (offset := find_directory_offset(stream)) is not None:
            stream.seek(offset)
            for count in accumulate(
                part.count(_ENTRY_SIGNATURE) for part in iter(partial(stream.read, _CHUNK_BYTES), b"")
            ):
                require_total_limits(count)
    return zipfile.ZipFile(source)


def iter_members(archive: zipfile.ZipFile) -> Iterator[tuple[str, zipfile.ZipInfo]]:
    assert archive.fp is not None
    entries = [entry for entry in archive.infolist() if not entry.orig_filename.endswith(("/", "\\"))]
    # Compare with the size of the zip, since entries can share compressed bytes.
    require_expansion_limit(archive.fp.seek(0, os.SEEK_END), sum(entry.file_size for entry in entries))
    for name, entry in zip(_decode_names(entries), entries, strict=True):
        if _UNSAFE_PATH.search(path := name.replace("\\", "/")):
            raise InputError(f"The zip names a path outside itself, '{name[:200]}'. Zip the files again.")
        yield "/".join(part for part in path.split("/") if part not in ("", ".")), entry


def _decode_names(entries: list[zipfile.ZipInfo]) -> list[str]:
    undeclared = {
        entry: entry.orig_filename.encode("cp437")  # as zipfile assumed
        for entry in entries
        if not (entry.flag_bits & _DECLARES_UTF8 or entry.orig_filename.isascii())
    }
    encoding = "cp850"
    if undeclared:
        import chardet

        words = dict.fromkeys(part for name in undeclared.values() for part in name.split(b"/") if not part.isascii())
        encoding = chardet.detect(b" ".join(words), include_encodings=_NAME_ENCODINGS)["encoding"] or encoding
    return [undeclared[e].decode(encoding, "backslashreplace") if e in undeclared else e.orig_filename for e in entries]


def open_member(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> IO[bytes]:
    """Open `entry`. Raises `InputError` with the reason to skip it."""
    if stat.S_ISLNK(entry.external_attr >> 16):
        raise InputError("a link, which is not followed; zip the file itself")
    if entry.flag_bits & _ENCRYPTED:
        raise InputError("locked with a password; unpack the zip and give the folder")
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # zipfile puts no bound on the others
        method = zipfile.compressor_names.get(entry.compress_type, "an unknown method")  # type: ignore[attr-defined]
        raise InputError(f"packed with {method}; unpack the zip and give the folder")
    return archive.open(entry)


def is_archive(source: Path | IO[bytes]) -> bool:
    """Return whether `source` is a zip other than a workbook, which is also a zip."""
    try:
        with open_zip(source) as archive:
            return not {"[Content_Types].xml", "mimetype"} & set(archive.namelist())
    except InputError:
        raise
    except READ_ERRORS:
        return False
