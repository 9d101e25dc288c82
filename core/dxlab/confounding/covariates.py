"""Acquisition covariates as strata. No function here reads a label."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dxlab.checks.site_names import is_site_name
from dxlab.confounding.metadata import encode_periods, format_date_title, parse_dates
from dxlab.datasets.confounder import Source, Strata
from dxlab.datasets.dataset import Dataset
from dxlab.datasets.modality import Adapter

MISSINGNESS_TITLE = "the pattern of missing values"
FORMAT_TITLE = "the file format"
# A frame's number may follow. What ends a DICOM file's name, a UID or a date, is no format.
_FILE_SUFFIX = re.compile(r"\.([A-Za-z][A-Za-z\d]{0,4})(#\d+)?$")
_PERIODS = ("year", "quarter", "month", "day")
_MAX_NUMERIC_LEVELS = 20  # a numeric column with more distinct values is binned
_NUMERIC_BIN_COUNT = 5
_RARE_BIN_COUNT = 3
_MAX_NAMED_COLUMNS = 4
_MIN_FREQUENT_COUNT = 10
_MIN_FREQUENT_FRACTION = 0.03


@dataclass(frozen=True, eq=False)
class Covariate:
    name: str
    title: str
    source: Source
    resolutions: tuple[Strata, ...]  # coarsest first; only a date has several
    days: np.ndarray | None = None  # a date as a number, NaN where it is missing


def build_column_covariate(dataset: Dataset, name: str) -> Covariate:
    """Stratify a metadata field or a feature: dates by period, measurements by quintile, the rest by value."""
    if name in dataset.metadata and (covariate := build_date_covariate(name, dataset.metadata[name])):
        return covariate
    codes, levels = encode_column(dataset, name)
    strata = Strata(f"'{name}'", codes, levels)
    numbers = pd.to_numeric(pd.Series(levels), errors="coerce").to_numpy(float)
    is_numeric = np.isfinite(numbers).sum() == len(levels) - levels.count("missing")
    if is_numeric and len(levels) > _MAX_NUMERIC_LEVELS and not is_site_name(name):
        strata = Strata(f"quintile of '{name}'", *_bin_by_quantile(numbers[codes], _NUMERIC_BIN_COUNT))
    return Covariate(name, f"'{name}'", "column", (strata,))


def encode_column(dataset: Dataset, name: str) -> tuple[np.ndarray, tuple[str, ...]]:
    """Return each sample's level index and the sorted levels. Empty values form the level "missing"."""
    if name in dataset.metadata:
        codes, distinct = pd.factorize(dataset.metadata[name], sort=True)
        return codes, tuple(value or "missing" for value in distinct.tolist())
    index = dataset.schema.names.index(name)
    codes, distinct = pd.factorize(dataset.matrix[:, index], sort=True, use_na_sentinel=False)
    return codes, tuple(map(dataset.schema.features[index].format_value, distinct))


def build_date_covariate(name: str, values: np.ndarray) -> Covariate | None:
    dates = parse_dates(name, values)
    if dates is None or not dates.count():
        return None
    suffix = "" if name == "date" else f" of '{name}'"
    resolutions = [Strata(unit + suffix, *encode_periods(dates, unit)) for unit in _PERIODS]
    varying = [strata for strata in resolutions if len(strata.levels) > 1] or resolutions[:1]
    days = ((dates - dates.min()) / pd.Timedelta(days=1)).to_numpy(float)
    return Covariate(name, format_date_title(name), "date", tuple(varying), days)


class DerivedCovariates(Adapter):
    """The covariates that are no column. The default is the pattern of missing values."""

    module_name = "confounders"

    def build_covariates(self, dataset: Dataset) -> list[Covariate | None]:
        return [_build_missingness(dataset)]


def build_derived_covariates(dataset: Dataset) -> list[Covariate]:
    """Return the modality's derived covariates that have more than one level."""
    covariates = DerivedCovariates.get(dataset.modality).build_covariates(dataset)
    return [each for each in covariates if each and len(each.resolutions[0].levels) > 1]


def _build_missingness(dataset: Dataset) -> Covariate | None:
    missing_mask = np.isnan(dataset.matrix)
    columns = np.flatnonzero(missing_mask.any(axis=0) & ~missing_mask.all(axis=0))
    if not len(columns):
        return None
    missing_mask = missing_mask[:, columns]
    # A random linear hash of each row. Integer weights below 2**36 keep the float sums exact.
    weights = np.random.default_rng(0).integers(2**36, size=len(columns)).astype(float)

    def describe_pattern(row: int) -> str:
        names = [dataset.schema.features[column].name for column in columns[missing_mask[row]]]
        rest = f" and {len(names) - _MAX_NAMED_COLUMNS:,} more" if len(names) > _MAX_NAMED_COLUMNS else ""
        return f"no {', '.join(names[:_MAX_NAMED_COLUMNS])}{rest}" if names else "complete"

    strata = group_frequent(missing_mask @ weights, missing_mask.sum(axis=1), describe_pattern, "missing")
    return Covariate("missingness", MISSINGNESS_TITLE, "missingness", (Strata("pattern of missing values", *strata),))


def get_file_suffixes(dataset: Dataset) -> np.ndarray:
    matches = map(_FILE_SUFFIX.search, dataset.samples.astype(str).tolist())
    return np.array([match[1].lower() if match else "no suffix" for match in matches])


def group_frequent(
    keys: np.ndarray, magnitudes: np.ndarray, describe_row: Callable[[int], str], noun: str
) -> tuple[np.ndarray, tuple[str, ...]]:
    """Give each frequent key a stratum, and bin the remaining samples by `magnitudes`."""
    key_codes = pd.factorize(keys)[0]
    counts = np.bincount(key_codes)
    frequent = np.flatnonzero(counts >= max(_MIN_FREQUENT_COUNT, _MIN_FREQUENT_FRACTION * len(keys)))
    frequent = frequent[np.argsort(-counts[frequent], kind="stable")]
    levels = [describe_row(int(np.argmax(key_codes == code))) for code in frequent]
    codes = pd.Index(frequent).get_indexer(key_codes)
    if (is_rare := codes < 0).any():
        bin_codes, bin_names = _bin_by_quantile(magnitudes[is_rare].astype(float), _RARE_BIN_COUNT)
        codes[is_rare] = len(levels) + bin_codes
        prefix = "other, " if levels else ""
        levels += [f"{prefix}{name} {noun}" for name in bin_names]
    return codes, tuple(levels)


def _bin_by_quantile(numbers: np.ndarray, bin_count: int) -> tuple[np.ndarray, tuple[str, ...]]:
    """Equal numbers share a bin, and NaN has its own."""
    edges = np.nanquantile(numbers, np.arange(1, bin_count) / bin_count, method="lower")
    codes, bins = pd.factorize(np.where(np.isnan(numbers), bin_count, np.searchsorted(edges, numbers)), sort=True)
    names = []
    for code in range(len(bins)):
        members = numbers[codes == code]
        limits = dict.fromkeys([f"{members.min():,.7g}", f"{members.max():,.7g}"])
        names.append("missing" if np.isnan(members[0]) else " to ".join(limits))
    return codes, tuple(names)
