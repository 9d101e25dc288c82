"""A text matrix of temperatures."""

import re
import unicodedata
from itertools import islice

import numpy as np

from dxlab.io.images.limits import MAX_PIXELS, MAX_TEXT_BYTES, MIN_SIDE, TOO_LARGE
from dxlab.io.images.numbers import read_rows
from dxlab.io.tables.grid import decode_text
from dxlab.utils.errors import InputError

NO_MATRIX = "not an image or a matrix of temperatures"
_NUMBER = re.compile(rb"[-+]?(?:(?:\d+\.?\d*+|\.\d+)(?:e[-+]?\d+)?|nan|inf)", re.IGNORECASE)
_LINE = re.compile(rb"[^\0- ][^\n]*")
_WHOLE_LINE = re.compile(rb"[^\r\n]+")
_FRAME_LABEL = re.compile(rb"\AFrame \d+")  # FLIR's software starts the first row with it
_MAX_SKIPPED_LINES = 20
_SAMPLE_BYTES = 2_000


def read_matrix(content: bytes) -> np.ndarray:
    """Parse a matrix with any common separator and decimal mark. Skip title lines and index rows and columns."""
    original = _as_text(content)
    text, blocks, count = _normalize_separators(original), [], 0
    for block in read_rows(text, start := _find_first_row(text), _find_rows_end(text, start)):
        blocks.append(block)
        if (count := count + len(block[0])) > MAX_PIXELS:
            raise InputError(TOO_LARGE)
    if sum(len(lengths) for _, lengths in blocks) < MIN_SIDE:
        raise InputError(NO_MATRIX)
    numbers, lengths = map(np.concatenate, zip(*blocks, strict=True))
    if _is_index_sequence(numbers[: lengths[0]]):
        numbers, lengths = numbers[lengths[0] :], lengths[1:]
    if (lengths != lengths[0]).any():
        row = int(np.argmax(lengths != lengths[0]))
        raise InputError(f"row {row + 1} has {lengths[row]} values where row 1 has {lengths[0]}")
    matrix = numbers.reshape(len(lengths), -1)
    matrix = matrix[:, 1:] if _is_index_sequence(matrix[:, 0]) else matrix
    if min(matrix.shape) < MIN_SIDE:
        raise InputError(NO_MATRIX)
    if _has_empty_column(original, len(numbers) // len(lengths)):
        raise InputError("a column of the matrix is empty")
    return matrix


def _has_empty_column(text: bytes, width: int) -> bool:
    """Check the original `text`: separators are parsed as white space, which hides an empty column."""
    start = max(text.rfind(end, 0, len(text) // 2) for end in (b"\n", b"\r")) + 1
    line = _WHOLE_LINE.search(text, start)
    cells = line[0].translate(None, b'" ').strip(b";,|\t") if line else b""
    # Where every separator is doubled, that is only the file's style.
    return any(0 < len(re.findall(rb"[%c]{2,}" % mark, cells)) < width - 1 for mark in b";,|\t")


def _is_index_sequence(numbers: np.ndarray) -> bool:
    return numbers[0] in (0, 1) and np.array_equal(numbers, numbers[0] + np.arange(len(numbers)))


def _sample_middle(content: bytes) -> bytes:
    return content[len(content) // 2 : len(content) // 2 + _SAMPLE_BYTES]


def _as_text(content: bytes) -> bytes:
    """Return `content` as UTF-8. Reject a large file with few digits, such as a video, before decoding."""
    if (
        len(content) > 1_000_000
        and len(re.findall(rb"\d|nan", _sample_middle(content), re.IGNORECASE)) < 0.06 * _SAMPLE_BYTES
    ):
        raise InputError(NO_MATRIX)
    if len(content) > MAX_TEXT_BYTES:
        raise InputError(f"a text larger than {MAX_TEXT_BYTES // 1_000_000} MB")
    if content.isascii() and b"\0" not in content:
        return content
    text = unicodedata.normalize("NFKC", decode_text(content) or "").replace("\N{MINUS SIGN}", "-").rstrip("\0")
    if "\0" in text:  # left by a failed file copy
        raise InputError(NO_MATRIX)
    return text.encode(errors="replace")


def _normalize_separators(text: bytes) -> bytes:
    """Return `text` with decimal points, white space as the separator, and line feeds."""
    text = text.replace(b'","', b";") if b'"' in text else text
    middle = _sample_middle(text) if b"," in text else b""
    commas, points, others = (
        len(re.findall(rb"(?<=\d)%s[-+]?\d" % mark, middle)) for mark in (b",", rb"\.", b'[ ;|\t"]+')
    )
    has_decimal_commas = commas >= points and others > commas / 2
    for mark in (b'"', b";", b"|"):
        text = text.replace(mark, b" ")
    text = text.replace(b"\r", b"\n") if b"\r" in text and b"\r\n" not in text else text
    return text.replace(b",", b"." if has_decimal_commas else b" ")


def _find_first_row(text: bytes) -> int:
    for line in islice(_LINE.finditer(text), _MAX_SKIPPED_LINES):
        row = _FRAME_LABEL.sub(b"", line[0])
        if _is_row(row):
            return line.end() - len(row)
    raise InputError(NO_MATRIX)


def _is_row(line: bytes) -> bool:
    """A row with a damaged value counts as a row, so that it is reported instead of skipped."""
    cells = line[:_SAMPLE_BYTES].split()[: 2 * MIN_SIDE]
    numbers = [cell for cell in cells if _NUMBER.fullmatch(cell)]
    if 0 < len(numbers) < len(cells) and _is_index_sequence(np.array([*map(float, numbers)])):
        return False  # indices, after a corner such as "y/x"
    return len(numbers) > max(len(cells) / 2, MIN_SIDE - 2) or len(numbers) == len(cells) >= MIN_SIDE / 2


def _find_rows_end(text: bytes, start: int) -> int:
    """Return the offset at which the last row ends, even if that row is truncated."""
    end = len(text)
    for _ in range(10 * _MAX_SKIPPED_LINES):  # blank lines count here
        cut = max(start, text.rfind(b"\n", start, end))
        line = text[cut : min(end, cut + _SAMPLE_BYTES)]
        if cut == start or _is_row(line) or _NUMBER.fullmatch(b"".join(line.split()[:1])):
            break
        end = cut
    return end
