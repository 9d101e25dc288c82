"""Reading metadata columns: site names, dates and calendar periods."""

import re

import numpy as np
import pandas as pd

from dxlab.datasets.dataset import Dataset
from dxlab.io.tables.column import are_calendar_dates
from dxlab.io.tables.headings import split_words
from dxlab.utils.value_parsing import DATE

_BIRTH_WORDS = {"birth", "dob", "born", "birthdate", "birthday"}
_ACQUISITION_YEARS, _MAX_YEAR_SPAN = (1990, 2050), 20
_TIME_OF_DAY = r"[T ,]+\d{1,2}:.*$"
_MAX_INSPECTED_VALUES = 500


def holds_years(name: str, numbers: np.ndarray) -> bool:
    """Whether a feature's values are the few recent years in which the samples were taken, under any header."""
    if not _ACQUISITION_YEARS[0] <= np.nanmax(numbers[:20], initial=0) <= _ACQUISITION_YEARS[1]:
        return False
    years = numbers[~np.isnan(numbers)]
    is_recent = years.min() >= _ACQUISITION_YEARS[0] and np.ptp(years) <= _MAX_YEAR_SPAN and not (years % 1).any()
    return bool(is_recent) and not set(split_words(name)) & _BIRTH_WORDS


def get_column_text(dataset: Dataset, name: str) -> np.ndarray:
    if name in dataset.metadata:
        return dataset.metadata[name]
    position = dataset.schema.names.index(name)
    distinct, codes = np.unique(dataset.matrix[:, position], return_inverse=True)
    return np.array([dataset.schema.features[position].format_value(value) for value in distinct])[codes]


def parse_dates(name: str, values: np.ndarray) -> pd.Series | None:
    """Parse `values` as calendar days. None for other columns, and for dates of birth: age is no confounder."""
    words = set(split_words(name))
    present = values[values != ""]
    if words & _BIRTH_WORDS or not len(present):
        return None
    inspected = pd.Series(present[:: len(present) // _MAX_INSPECTED_VALUES + 1])
    numbers = pd.to_numeric(inspected, errors="coerce").to_numpy(float)
    is_named = bool(words & {"date", "datum", "fecha", "timestamp"})
    is_numeric = not np.isnan(numbers).any() and (is_named or are_calendar_dates(numbers))
    if not is_numeric and inspected.str.match(DATE).mean() < 0.7:
        return None
    # Parsing is slow, so each distinct day is parsed once.
    value_codes, distinct = pd.factorize(values)
    day_codes, days = pd.factorize(pd.Series(distinct).str.replace(_TIME_OF_DAY, "", regex=True))
    text = pd.Series(days).replace("", None)
    dates = _parse_numeric_dates(text) if is_numeric else _parse_text_dates(text)
    return dates.take(day_codes[value_codes]).reset_index(drop=True)


def _parse_numeric_dates(text: pd.Series) -> pd.Series:
    numbers = pd.to_numeric(text, errors="coerce")
    if numbers.min() > 1e8:
        return pd.to_datetime(numbers, unit="s", errors="coerce")
    if numbers.min() > 19e6:
        return pd.to_datetime(text, format="%Y%m%d", errors="coerce")
    return pd.to_datetime(numbers.where(numbers.between(5_000, 80_000)), unit="D", origin="1899-12-30")


def _parse_text_dates(text: pd.Series) -> pd.Series:
    is_day_first = any(int(day[1]) > 12 for value in text.dropna() if (day := re.match(r"(\d{1,2})[-/.]\d", value)))
    text = text.str.replace(r" ?[年년月월] ?", "-", regex=True).str.replace(r" ?[日일]", "", regex=True)
    return pd.to_datetime(text, format="mixed", dayfirst=is_day_first, errors="coerce", utc=True)


def encode_periods(dates: pd.Series, unit: str) -> tuple[np.ndarray, tuple[str, ...]]:
    """Return each date's period index and the period names in order. `unit` is year, quarter, month or day."""
    days = dates.dt.tz_localize(None).to_numpy("datetime64[D]")
    starts = days.astype({"year": "datetime64[Y]", "day": "datetime64[D]"}.get(unit, "datetime64[M]"))
    is_known = ~np.isnat(starts)
    if unit == "quarter":
        starts[is_known] -= (starts[is_known].astype(int) % 3).astype("m8[M]")
    known_codes, distinct = pd.factorize(starts[is_known].astype(np.int64), sort=True)
    names = np.datetime_as_string(distinct.astype(starts.dtype)).tolist()
    if unit == "quarter":
        names = [f"{name[:-3]} Q{int(name[-2:]) // 3 + 1}" for name in names]
    codes = np.full(len(days), len(names))
    codes[is_known] = known_codes
    return codes, tuple(names if is_known.all() else [*names, "unknown"])


def assign_periods(dates: pd.Series) -> tuple[np.ndarray, str]:
    unit = "year" if dates.dt.year.nunique() > 1 else "month"
    codes, names = encode_periods(dates, unit)
    return np.array(names)[codes], unit


def format_date_title(name: str) -> str:
    return "the date" if name == "date" else f"the date in '{name}'"
