"""A parser of numbers separated by white space, which works in blocks that fit the CPU cache."""

from collections.abc import Iterator

import numpy as np

from dxlab.utils.errors import InputError

_BLOCK_BYTES = 400_000
_WORD = 8
_PATTERN = np.uint64(int.from_bytes(b"00.00000", "little"))
_FIRST_BYTES = np.array([256**count - 1 for count in range(_WORD + 1)], np.uint64)
# Each step joins neighbours: digits into pairs, pairs into fours, and fours into the number.
_JOINS = [(10, 8, 0x00FF00FF00FF00FF), (100, 16, 0x0000FFFF0000FFFF), (10_000, 32, 0)]

Rows = tuple[np.ndarray, np.ndarray]  # the numbers, and their count in each non-blank line


def read_rows(text: bytes, start: int, stop: int) -> Iterator[Rows]:
    while start < stop:
        end = stop if (found := text.find(b"\n", start + _BLOCK_BYTES, stop)) < 0 else found
        if end - start > 10 * _BLOCK_BYTES:
            raise InputError("a row that is too long for an image")
        lines = b"".join([b" ", memoryview(text)[start:end], b"\n", b" " * _WORD])
        is_non_space = np.frombuffer(lines, np.uint8) > ord(" ")
        if is_non_space.any():
            yield _parse_fixed_width(lines, int(np.count_nonzero(is_non_space))) or _parse_variable_width(
                lines, is_non_space
            )
        start = end + 1


def _parse_fixed_width(lines: bytes, non_space_count: int) -> Rows | None:
    """Parse numbers of equal width at the offsets that the first line gives. Return None if the widths differ."""
    first = lines[1 : lines.index(b"\n") + 1]
    rows, rest = divmod(len(lines) - 1 - _WORD, len(first))
    width = len(b"".join(first[: _WORD + 1].split()[:1]))
    columns, block = len(first) // (width + 1), np.frombuffer(lines, np.uint8, offset=1)
    if rest or not 2 <= width <= _WORD or non_space_count != rows * columns * width:
        return None
    is_end = block == ord("\n")
    if np.count_nonzero(is_end) != rows or not is_end[len(first) - 1 :: len(first)][:rows].all():
        return None
    words = np.ndarray((rows, columns), "<u8", block, strides=(len(first), width + 1)).flatten()
    values = _parse_packed_decimals(words, width)
    return None if values is None else (values, np.full(rows, columns))


def _parse_variable_width(lines: bytes, is_non_space: np.ndarray) -> Rows:
    block, values = np.frombuffer(lines, np.uint8, offset=1), None
    edges = np.flatnonzero(is_non_space[1:] != is_non_space[:-1])  # each number's start and end
    starts, widths = edges[::2], edges[1::2] - edges[::2]
    if widths.min() >= 2 and widths.max() <= _WORD:
        values = _parse_packed_decimals(np.ndarray(len(block) - _WORD + 1, "<u8", block, strides=(1,))[starts], widths)
    lengths = np.diff(np.searchsorted(starts, np.flatnonzero(block == ord("\n"))), prepend=0)
    return _parse_floats(block, edges) if values is None else values, lengths[lengths > 0]


def _parse_packed_decimals(words: np.ndarray, widths: np.ndarray | int) -> np.ndarray | None:
    """Parse numbers of two digits and up to five decimals by arithmetic on 64-bit `words`; None for other formats.

    Cameras write this format. The result equals a general parser's, and is several times as fast.
    """
    words ^= _PATTERN  # digits become their values, and the point 0
    words &= _FIRST_BYTES.take(widths)
    if words.view(np.uint8).max() > 9 or int(np.bitwise_or.reduce(words)) & 0xFF0000:
        return None
    words += (words & 0xFFFF) * 255  # the two digits move up to the decimals
    for scale, bits, kept in _JOINS:
        words *= (scale << bits) + 1
        words >>= bits
        if kept:
            words &= kept
    return words.astype(np.int32).astype(np.float32) / np.float32(100_000)


def _parse_floats(block: np.ndarray, edges: np.ndarray) -> np.ndarray:
    import pyarrow as pa

    every_second = b"\x55" * (len(edges) // 8 + 1)  # validity bitmap: the separators are null
    cells = pa.Array.from_buffers(
        pa.large_string(), len(edges) - 1, list(map(pa.py_buffer, (every_second, edges, block)))
    )
    try:
        return cells.cast(pa.float32()).to_numpy(zero_copy_only=False)[::2]
    except pa.ArrowInvalid as error:
        raise InputError(f"a value is not a number ({str(error).split(chr(39))[1][:20]})") from error
