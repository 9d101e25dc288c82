"""Readers of delimited text and ARFF."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import IO

import numpy as np
import pyarrow.compute as pc

from dxlab.io.tables.formats.geo import GEO_START, read_geo
from dxlab.io.tables.formats.source import Content, Source
from dxlab.io.tables.grid import Grid, detect_encoding
from dxlab.io.tables.limits import MAX_LINE_BYTES, require_readable_shape
from dxlab.io.tables.read_options import SEPARATORS, ReadOptions, get_mark_name
from dxlab.utils.errors import InputError
from dxlab.utils.value_parsing import COMMENT, match_pattern

_CHUNK = 1 << 20
_LINES_SNIFFED = 40
_CHARACTERS_SNIFFED = 500  # of each line
_ARFF = re.compile(r"\s*+(?:%.*\s*+)*+@relation\b", re.IGNORECASE)
_ARFF_SPECIAL = re.compile(r"""['"%{\t]""")
_ARFF_VALUE = re.compile(r"""(?=.)(?:'((?:\\.|[^'\\])*)'|"((?:\\.|[^"\\])*)"|([%{].*)|([^,\t%]*))\s*,?\s*""")
_ATTRIBUTE = re.compile(r"""@attribute\s+(?:'((?:\\.|[^'\\])*)'|"([^"]*)"|([^\s{]+))\s*(\{?)""", re.IGNORECASE)


def read_text(source: Source, options: ReadOptions) -> Content:
    encoding = options.encoding or detect_encoding(_sample_encoding_bytes(source))
    if encoding is None:
        raise InputError("This is neither text nor a table. Save the table as CSV or Excel, or zip the images.")

    def open_text() -> IO[str]:
        return io.TextIOWrapper(source.open(), encoding, "backslashreplace")

    try:
        with open_text() as text:
            head = text.read(2 * _CHUNK).lstrip("\ufeff")
        is_arff, is_geo = _ARFF.match(head), GEO_START.match(head)
        separator, quote = "\t" if is_geo else ",", '"'
        if not is_arff and not is_geo:
            separator, quote = _detect_dialect(head, options.separator)
        with open_text() as text:
            _require_limits(text, separator)
        with open_text() as text:
            if is_geo:
                return read_geo(_iter_lines(text), encoding)
            if is_arff:
                return _read_arff(_iter_lines(text), encoding)
            grid = _read_rows(_iter_lines(text), separator, quote)
    except UnicodeError as error:
        raise InputError(f"The file is not {encoding} text ({error}). Name another encoding.") from error
    return Content(grid, f"text separated by {get_mark_name(separator, SEPARATORS)}s", separator, encoding)


def _sample_encoding_bytes(source: Source) -> bytes:
    """Return the first chunk that is not ASCII, which may be far into a large file."""
    with source.open() as stream:
        first = part = stream.read(_CHUNK)
        while part.isascii() and b"\0" not in first and (part := stream.read(_CHUNK)):
            pass
        return (part + stream.readline(_CHUNK) + stream.read(-stream.tell() % 4)) if part else first[:1000]


def _detect_dialect(head: str, separator: str | None) -> tuple[str, str]:
    from clevercsv import Detector

    filled = [line for line in islice(filter(str.strip, io.StringIO(head)), 10_000) if line.strip("\0\x1a \t\n")]
    if not filled:
        raise InputError("The file is empty. Choose a table with one row per sample.")
    lines = list(islice((line for line in filled if not re.match(COMMENT, line)), _LINES_SNIFFED)) or filled[:1]
    # CleverCSV prefers the space in "2020-01-01 08:00,a b", so a space is a candidate only if no other mark is common.
    marks = [mark for mark in ",;\t|" if sum(mark in line for line in lines) >= len(lines) / 3]
    marks = [SEPARATORS[separator]] if separator else marks or [" "]
    sample = "".join(line[:_CHARACTERS_SNIFFED].rstrip("\n").replace("\0", "") + "\n" for line in lines[:-1] or lines)
    dialect = Detector().detect(sample, delimiters=marks, method="consistency")
    return (dialect and dialect.delimiter) or marks[0], "'" if dialect and dialect.quotechar == "'" else '"'


def _require_limits(text: IO[str], separator: str) -> None:
    """Check the size limits in one streaming pass."""
    rows = cells = line_length = 0
    has_ended = False
    while part := text.read(_CHUNK):
        if has_ended or "\0" in part:
            before, _, after = ("", "", part) if has_ended else part.partition("\0")
            rows, has_ended, part = rows + before.count("\n"), True, ""
            if after.strip("\0"):
                raise InputError(
                    f"Row {rows + 1} holds a zero byte, so the file may be damaged. Export the table again."
                )
        rows += part.count("\n")
        cells += part.count(separator) - (part.count("  ") if separator == " " else 0)
        line_length = len(part) - part.rfind("\n") if "\n" in part else line_length + len(part)
        require_readable_shape(rows=rows - 1, cells=cells + rows)
        if line_length > MAX_LINE_BYTES:
            raise InputError(f"Row {rows + 1} is past the limit of {MAX_LINE_BYTES / 1e6:.0f} MB. Keep fewer columns.")


def _iter_lines(text: IO[str]) -> Iterator[str]:
    """Yield lines without a byte-order mark, Excel's `sep=` line or trailing padding."""
    part = re.sub(r"\A\ufeff*(?i:sep=.\n)?", lambda found: "\n" * ("\n" in found[0]), text.read(_CHUNK))
    while part and not part.startswith("\0"):
        yield from io.StringIO((part + text.readline(MAX_LINE_BYTES + _CHUNK)).rstrip("\0\x1a"))
        part = text.read(_CHUNK)


def _read_rows(lines: Iterator[str], separator: str, quote: str) -> Grid:
    reader = csv.reader(lines, delimiter=separator, quotechar=quote, skipinitialspace=True)
    grid = Grid.from_rows(reader)
    if reader.line_num > len(grid):
        # A quote that is never closed swallows the rows after it into one cell.
        swallowed = pc.count_substring(grid.cells, separator).to_numpy() >= max(grid.lengths.max() - 1, 1)
        if len(cells := np.flatnonzero(swallowed & match_pattern(grid.cells, "\n"))):
            row = np.searchsorted(grid.starts, cells[0], "right")
            raise InputError(f"Row {row} opens a quote that runs on into the next rows. Close or remove it.")
    return grid


def _read_arff(lines: Iterator[str], encoding: str) -> Content:
    """scipy's reader refuses text attributes, which is what ids are, and any accented category."""
    attributes = []
    content = (line for line in map(str.strip, lines) if line and not line.startswith("%"))
    for line in content:
        if found := _ATTRIBUTE.match(line):
            attributes.append(((found[1] or found[2] or found[3] or "").replace("\\'", "'"), bool(found[4])))
            require_readable_shape(columns=len(attributes))
        elif line.lower().startswith("@data"):
            break
    first = list(islice(content, _LINES_SNIFFED))
    if not attributes or not first:
        raise InputError("The ARFF file has no attributes or no rows. Export it again.")
    if first[0].startswith("{"):
        raise InputError("This ARFF file is sparse. Save it as dense ARFF or as CSV.")
    rows = map(_split_arff_row, chain(first, content))
    grid = Grid.from_rows(chain([[name for name, _ in attributes]], rows))
    categories = tuple(name for name, is_nominal in attributes if is_nominal)
    return Content(grid, "an ARFF file", ",", encoding, is_bare=True, categories=categories)


def _split_arff_row(line: str) -> list[str]:
    """Commas or tabs separate values. A comment or an instance weight may follow them."""
    if not _ARFF_SPECIAL.search(line):
        return line.split("," if "," in line else None)
    cells = []
    for single, double, comment, bare in _ARFF_VALUE.findall(line):
        if comment:
            break
        cells.append(re.sub(r"\\(.)", r"\1", single or double or bare))
    return cells
