"""The standard library's private parser of a zip's end record. The public `ZipFile` lists every entry first."""

import zipfile
from typing import IO


def find_directory_offset(stream: IO[bytes]) -> int | None:
    """Return the offset of the central directory, or None if `stream` is not a zip."""
    record = zipfile._EndRecData(stream)  # type: ignore[attr-defined]
    return max(0, record[zipfile._ECD_LOCATION] - record[zipfile._ECD_SIZE]) if record else None  # type: ignore[attr-defined]
