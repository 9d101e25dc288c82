"""Checking that a study's files are complete, without loading what they hold."""

import csv
import zipfile
from pathlib import Path

from dxlab.utils.files import DamagedFileError, MissingFileError, read_json, translate_read_errors

_SUFFIXES = (".json", ".npz", ".zip", ".csv", ".html")
_END_MARKERS = {".csv": b"\n", ".html": b"</html>"}


def require_intact(path: Path, *, row_count: int | None = None) -> None:
    """Raise `MissingFileError` or `DamagedFileError` unless `path` is complete.

    `row_count` is the number of data rows expected in a CSV file, which is still valid if truncated between rows.
    """
    if path.suffix not in _SUFFIXES:
        raise ValueError(f"`path` must end in one of {_SUFFIXES}; received '{path}'.")
    if path.suffix == ".json":
        read_json(path)
        return
    with translate_read_errors(path):
        if path.suffix in _END_MARKERS:
            _check_text(path, row_count)
            return
        with zipfile.ZipFile(path) as archive:
            # A bundle that is truncated after a member reads as that member's own archive.
            if archive.testzip() is not None or min(entry.header_offset for entry in archive.infolist()) != 0:
                raise ValueError("The archive's checksums or offsets are wrong.")


def is_intact(path: Path, *, row_count: int | None = None) -> bool:
    try:
        require_intact(path, row_count=row_count)
    except (DamagedFileError, MissingFileError):
        return False
    return True


def _check_text(path: Path, row_count: int | None) -> None:
    end_marker = _END_MARKERS[path.suffix]
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - len(end_marker) - 1))
        if not file.read().endswith((end_marker, end_marker + b"\n")):
            raise ValueError(f"The text does not end with {end_marker!r}.")
    if row_count is not None:
        with path.open(encoding="utf-8", newline="") as text:
            if sum(1 for _ in csv.reader(text)) != row_count + 1:
                raise ValueError(f"Expected a header and {row_count} rows.")
