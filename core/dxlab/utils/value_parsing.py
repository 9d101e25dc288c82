"""Parsing of cell text as missing values, numbers and dates."""

import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

# "None" is absent on purpose: it is a real answer to "which treatment?".
MISSING = frozenset(
    ["", "?", "na", "n/a", "n.a.", "nan", "null", "-", "--", "–", "—", ".", "missing", "<na>", "nat"]
    + [f"#{error}" for error in ("n/a", "null!", "value!", "div/0!", "ref!", "num!", "name?")]
)
MAX_MAGNITUDE = 1e30  # a larger value is an overflow or a program's code for missing, and breaks single precision
_EXPONENT = r"([eE][+-]?\d+)?"
_PLAIN = rf"^-?\d+([.,]\d+)?{_EXPONENT}$"
_AMBIGUOUS_MARK = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
_UNGROUPED = rf"^[+-]?(\d+[.,]?\d*|[.,]\d+){_EXPONENT}$"
_COMMA_GROUPS = r"^[+-]?[1-9]\d{0,2}(,\d{2,3})*,\d{3}(\.\d*)?$"  # in India, 1,23,456
_POINT_GROUPS = r"^[+-]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?$"
_SEVERAL_POINTS = r"^-?\d+(\.\d{3}){2,}$"
# Around or inside a number, but no part of its value: lab bounds (<0.5), percent and currency signs,
# spaces and apostrophes between thousands, and the apostrophe that keeps a cell as text.
_DECORATION = r"^(?:[<>]=?|[≤≥~'$€£])\s*|[\s\x{a0}\x{202f}]*[%$€£]$"
_POWER_OF_TEN = r" ?[x×*] ?10\^(-?\d+)$"
_TEXT_FORMULA = r'^="(.*)"$'
_SPACES = "".join(filter(str.isspace, map(chr, range(0x3001)))) + "\u200b\ufeff"
_THOUSANDS_SPACE = r"[ '’\x{a0}\x{202f}\x{2009}](\d{3})"
_ACCOUNTING_NEGATIVE = r"^\(([\d.,]+)\)$|^([\d.,]+)-$"
_LOOKS_NUMERIC = re.compile(r"[<>≤≥~'$€£=(\s]*[+\-−]?[.,]?\d[\d.,'’\s]*([eE][+-]?\d+)?\s*[%$€£)-]?")
_REDUNDANT_SUFFIX = re.compile(r"^(-?\d+)[.,]0{1,2}$|(?<=\w)\.$")
COMMENT = r"^(#(\D|$)|!(Series|Sample|series)_)"  # the latter as in GEO's series matrices
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
DATE = (
    r"(?i)^(\d{4}[-/.]\d{1,2}[-/.]\d{1,2}|\d{1,2}[-/.]\d{1,2}[-/.](\d{4}|\d{2})"
    r"|(19|20)\d\d[-/](0[1-9]|1[0-2])|\d{4} ?[年년] ?\d{1,2} ?[月월] ?\d{1,2} ?[日일]"
    rf"|\d{{1,2}}[-. ]*{_MONTH}[-., ]*\d{{2,4}}|{_MONTH}\.? \d{{1,2}},? \d{{4}})([T ,]+\d{{1,2}}:.*)?$"
)
# In a file name: year first with any separator or none, and perhaps a time of day; or day first with separators.
PATH_DATE = re.compile(
    r"(?<!\d)(?:(?P<year>(?:19|20)\d\d)(?P<mark>[-_.]?)(?P<month>0[1-9]|1[0-2])(?P=mark)(?P<day>0[1-9]|[12]\d|3[01])"
    r"(?:[-_T ](?:[01]\d|2[0-3])[0-5]\d[0-5]\d)?"
    r"|(?P<first>[0-3]\d)[-.](?P<second>[0-3]\d)[-.](?P<last_year>(?:19|20)\d\d))(?!\d)"
)


def normalize_spelling(text: str) -> str:
    """Return a key that ignores case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def normalize_value(text: str) -> str:
    """As `normalize_spelling`, but also equal for 1, 1.0, 1,00 and a trailing full stop. Leading zeros count."""
    key = normalize_spelling(text)
    return _REDUNDANT_SUFFIX.sub(r"\1", key) if key.endswith((".", ".0", ",0", ".00", ",00")) else key


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in MISSING


def is_numeric_text(cell: str) -> bool:
    return _LOOKS_NUMERIC.fullmatch(cell.strip()) is not None


def match_pattern(cells: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(cells, pattern).fill_null(False).to_numpy(zero_copy_only=False)


def trim_cells(cells: pa.Array) -> pa.Array:
    return pc.utf8_trim(cells, _SPACES)


def set_nulls(cells: pa.Array, is_blank: np.ndarray) -> pa.Array:
    return pc.if_else(is_blank, None, cells) if is_blank.any() else cells


def take_cells(cells: pa.Array, indices: np.ndarray) -> pa.Array:
    """Return `cells` at `indices`, with null for an index of -1."""
    return cells.take(pa.array(indices, mask=indices < 0))


def match_spellings(cells: pa.Array, spellings: Iterable[str]) -> np.ndarray:
    """Return a Boolean mask of the `cells` that equal one of `spellings`, ignoring case."""
    expected = pc.utf8_lower(pa.array(list(spellings), cells.type))
    return pc.is_in(pc.utf8_lower(cells), expected).to_numpy(zero_copy_only=False)


class NumberFormat:
    """Bit flags for the notation of a number."""

    POINT = 1  # valid only with a decimal point
    COMMA = 2
    POINT_OR_THOUSANDS = 4  # 1.234, read as 1.234
    COMMA_OR_THOUSANDS = 8  # 1,234, read as 1234
    SEVERAL_POINTS = 16  # 1.234.567: thousands, or what a wrong locale makes of a decimal
    BOUND = 32  # <0.5
    PERCENT = 64
    DASH = 128  # read as missing, as is the next
    SODIUM = 256


class Numbers(NamedTuple):
    cells: pa.Array  # null where missing
    values: np.ndarray  # NaN where a cell is no number
    forms: np.ndarray


def read_numbers(cells: pa.Array) -> Numbers:
    """Parse trimmed `cells`, which may span several columns."""
    is_plain = match_pattern(cells, _PLAIN)
    values, forms = _parse_ungrouped(set_nulls(cells, ~is_plain))
    if is_plain.all():
        return Numbers(cells, values, forms)
    # The other cells are slower to parse, so parse each distinct string once.
    others = cells.filter(~is_plain).fill_null("").dictionary_encode()
    codes, is_missing = others.indices.to_numpy(), np.zeros(len(cells), bool)
    values[~is_plain], forms[~is_plain] = (each[codes] for each in _parse_decorated(others.dictionary))
    is_missing[~is_plain] = match_spellings(others.dictionary, MISSING)[codes]
    return Numbers(set_nulls(cells, is_missing), values, forms)


def _parse_ungrouped(cells: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    point, comma = (pc.find_substring(cells, mark).fill_null(-1).to_numpy() >= 0 for mark in ".,")
    pointed = pc.replace_substring(cells, ",", ".") if comma.any() else cells
    values = pc.cast(pointed, pa.float64()).to_numpy(zero_copy_only=False, writable=True)
    forms = point * np.uint16(NumberFormat.POINT) | comma * np.uint16(NumberFormat.COMMA)
    if forms.any():
        either = match_pattern(cells, _AMBIGUOUS_MARK)
        forms[either & point], forms[either & comma] = NumberFormat.POINT_OR_THOUSANDS, NumberFormat.COMMA_OR_THOUSANDS
        values[either & comma] = np.rint(1000 * values[either & comma])
    values[np.abs(values) > MAX_MAGNITUDE] = np.nan
    return values, forms


def _parse_decorated(cells: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    bare = pc.replace_substring_regex(pc.utf8_normalize(cells, "NFKC"), _TEXT_FORMULA, r"\1")
    is_bound = match_pattern(bare, "^[<>≤≥]")
    bare = pc.replace_substring_regex(bare, _DECORATION, "")
    bare = pc.replace_substring_regex(bare, _POWER_OF_TEN, r"e\1")
    bare = pc.replace_substring_regex(bare, _ACCOUNTING_NEGATIVE, r"-\1\2")
    bare = pc.replace_substring(pc.replace_substring_regex(bare, _THOUSANDS_SPACE, r"\1"), "−", "-")
    values, forms = _parse_ungrouped(set_nulls(bare, ~match_pattern(bare, _UNGROUPED)))
    for pattern, thousands, form in (
        (_COMMA_GROUPS, ",", NumberFormat.POINT),
        (_POINT_GROUPS, ".", NumberFormat.COMMA),
    ):
        if (grouped := np.isnan(values) & match_pattern(bare, pattern)).any():
            values[grouped] = _parse_ungrouped(pc.replace_substring(bare.filter(grouped), thousands, ""))[0]
            forms[grouped] = form
    forms[match_pattern(bare, _SEVERAL_POINTS)] = NumberFormat.SEVERAL_POINTS
    forms[match_pattern(cells, "[%\uff05]$") & np.isfinite(values)] |= NumberFormat.PERCENT
    forms[match_pattern(cells, "^[-–—]$")] = NumberFormat.DASH
    forms[match_pattern(cells, "^N[aA]$")] = NumberFormat.SODIUM
    forms[is_bound & np.isfinite(values)] |= NumberFormat.BOUND
    return values, forms
