"""Numbers that are followed by a unit or a laboratory flag, as in `4.8 mmol/L` and `10.1 H`."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dxlab.io.tables.column import MIN_CATEGORY_PATIENTS, Column
from dxlab.utils.units import FLAG, is_time_unit, is_unit, normalize_unit
from dxlab.utils.value_parsing import match_pattern, read_numbers, set_nulls, take_cells

_NUMBER_START = r"^[<>=≤≥\s+\-−.,]*\d"
_QUANTITY = (
    r"^(?:[HL*↑↓]\s+)?(?P<number>(?:[<>]=?|[≤≥])?\s*[+\-−]?(?:\d[\d.,]*|[.,]\d+)(?:[eE][+-]?\d+)?)"
    r"(?P<suffix>(?:[\s\x{a0}\x{202f}]|[^\d.,]).{0,30})?$"
)
_SUFFIX = re.compile(rf"\s*(?:(?:{FLAG})(?:\s+|$))?(?P<unit>.*?)(?:(?:\s+|(?=[(\[*!↑↓]))(?:{FLAG}))?")
_WORD = re.compile(r"\s+[^\W\d_]{2}\D*|\s*[^\W\d_a-zA-Z]+")
_SAMPLED_CELLS = 50
_MAX_SCALE_RATIO = 2
_MAX_SUFFIXES = 300
_MIN_QUANTITY_FRACTION = 0.7  # of the cells that start with a number
_MIN_CELLS_FOR_UNIT = 3


def parse_quantities(cells: pa.Array, values: np.ndarray, forms: np.ndarray) -> pa.Array | None:
    """Write the numbers of the cells that have a unit or a flag into `values` and `forms`.

    Returns each cell's unit, null where it has none, or None if the column holds no such cells.
    """
    rows = np.flatnonzero(np.isnan(values) & cells.is_valid().to_numpy(zero_copy_only=False))
    sample = cells.take(rows[:: len(rows) // _SAMPLED_CELLS + 1]).to_pylist()
    if not any(re.match(_NUMBER_START, cell.lstrip("HL*↑↓")) for cell in sample):
        return None
    texts, plain_count = cells.take(rows), int(np.isfinite(values).sum())
    numbers, suffixes = (part.fill_null("") for part in pc.extract_regex(texts, _QUANTITY).flatten())
    encoded = suffixes.dictionary_encode()
    if len(encoded.dictionary) > _MAX_SUFFIXES:
        return None
    _, parsed, parsed_forms = read_numbers(numbers)
    codes, is_parsed = encoded.indices.to_numpy(), np.isfinite(parsed)
    suffixes = encoded.dictionary.to_pylist()
    units = _find_units(suffixes, bool((parsed[is_parsed] % 1).any()), is_majority=len(rows) > plain_count)
    # L is the litre, and not "low", on every cell or beside millilitres.
    is_uniform = not plain_count and len(rows) >= _MIN_CELLS_FOR_UNIT and len(suffixes) == 1
    if is_uniform or any(normalize_unit(unit or "") in ("ml", "dl", "cl", "l") for unit in units):
        units = ["L" if s.strip() == "L" and u == "" else u for s, u in zip(suffixes, units, strict=True)]
    is_parsed &= np.array([unit is not None for unit in units])[codes]
    candidate_count = match_pattern(texts, _NUMBER_START).sum()
    if not is_parsed.any() or is_parsed.sum() + plain_count < _MIN_QUANTITY_FRACTION * (candidate_count + plain_count):
        return None
    values[rows[is_parsed]], forms[rows[is_parsed]] = parsed[is_parsed], parsed_forms[is_parsed]
    indices = np.full(len(values), -1)
    indices[rows[is_parsed]] = codes[is_parsed]
    return take_cells(pa.array([unit or None for unit in units], pa.string()), indices)


def _find_units(suffixes: list[str], has_fractions: bool, *, is_majority: bool) -> list[str | None]:
    """Return the unit in each of `suffixes`: empty for a flag alone, and None if the suffix is something else."""
    units: list[str | None] = []
    for suffix in suffixes:
        match = _SUFFIX.fullmatch(suffix)
        is_id = not has_fractions and re.fullmatch("[A-Za-fh-z]", suffix)  # as in 1023A, or the stage 2a
        units.append(match["unit"] if match and not is_id and (not match["unit"] or is_unit(match["unit"])) else None)
    # A word in any language is a unit if it is all that follows most of the numbers.
    words = {normalize_unit(suffix) for suffix in suffixes if suffix}
    if len(words) == 1 and is_majority:
        return [s.strip() if u is None and _WORD.fullmatch(s) else u for s, u in zip(suffixes, units, strict=True)]
    return units


def assign_unit(column: Column, units: pa.Array, source_rows: np.ndarray | None = None) -> Column:
    """Return `column` with the commonest of its cells' `units`, and a description of the cells that have another.

    `source_rows` gives each cell's row in the file, if that is not its row in `column`.
    """
    encoded = set_nulls(units, np.isnan(column.numbers)).dictionary_encode()
    spellings, codes = encoded.dictionary.to_pylist(), encoded.indices.fill_null(-1).to_numpy()
    if not spellings:
        return column
    keys, counts = [normalize_unit(spelling) for spelling in spellings], Counter[str]()
    for key, count in zip(keys, np.bincount(codes[codes >= 0]).tolist(), strict=True):
        counts[key] += count
    common_key, common_count = counts.most_common(1)[0]
    unit, is_bare = spellings[keys.index(common_key)], (codes < 0) & ~np.isnan(column.numbers)
    rows = np.flatnonzero(np.array([key != common_key for key in keys] + [False])[codes])
    heading_unit = next(filter(is_unit, re.findall(r"[(\[]([^)\]]+)", column.name)), "")
    if heading_unit and normalize_unit(heading_unit) != common_key:
        unit, rows = heading_unit, np.flatnonzero(codes >= 0)
    elif (
        not len(rows) and is_bare.any() and not _share_scale(column.numbers[codes >= 0], column.numbers[is_bare], unit)
    ):
        unit, rows = "", np.flatnonzero(codes >= 0)
    elif common_count < min(MIN_CATEGORY_PATIENTS, is_bare.sum()):
        unit = ""  # a model stores the unit, and text in so few cells could be a note
    examples = ", ".join(
        f"{column.numbers[row]:g} {spellings[codes[row]]} in data row "
        f"{(row if source_rows is None else source_rows[row]) + 1}"
        for row in rows[:3]
    )
    more = f" and {len(rows) - 3:,} more" if len(rows) > 3 else ""
    return replace(column, unit=unit, other_units=examples + more)


def _share_scale(with_unit: np.ndarray, bare: np.ndarray, unit: str) -> bool:
    """Whether the numbers without a unit can be taken to be in `unit`."""
    if is_time_unit(unit) and len(with_unit) < len(bare):
        return False  # as in an infant's "13 mo" among ages in years
    few, many = sorted([with_unit, bare], key=len)
    median = np.median(few)
    is_inside = many.min() <= median <= many.max()
    return bool(is_inside or 1 / _MAX_SCALE_RATIO < median / (np.median(many) or np.inf) < _MAX_SCALE_RATIO)
