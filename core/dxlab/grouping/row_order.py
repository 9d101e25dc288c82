"""Dependence between neighbouring rows, and contiguous blocks that keep such rows in one fold."""

from dataclasses import dataclass

import numpy as np

from dxlab.grouping.resemblance import Profiles, get_z_threshold

_MIN_ROWS, _MAX_TESTED_ROWS, _MAX_NEIGHBOUR_ROWS = 40, 5_000, 1_000
_LAGS = np.array([1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512])
_MIN_Z = 4.0
_MIN_PERIOD, _MAX_PERIODIC_ROWS = 10, 50_000
# Drift and loose ordering give independent patients a feature autocorrelation of up to about 0.2. Runs of one label
# are evidence of their own, except in a table that is sorted by class.
_MIN_CORRELATION_IF_SORTED, _MIN_CORRELATION_PRODUCT, _MIN_LABEL_CORRELATION = 0.26, 0.1, 0.2
_MANY_RUNS, _MIN_CORRELATION_IF_FEW_RUNS = 15, 0.4
_NEIGHBOUR_WINDOW, _MIN_NEIGHBOUR_EXCESS = 3, 0.4
_MIN_BLOCKS_PER_CLASS, _MAX_BLOCKS_PER_CLASS, _PATIENTS_PER_BLOCK = 10, 100, 3


@dataclass(frozen=True)
class RowDependence:
    correlation: float  # of adjacent rows' features, beyond that of distant rows
    cluster_size: int  # the estimated number of consecutive rows of one patient
    is_significant: bool

    def describe_correlation(self) -> str:
        return (
            f"adjacent rows have a feature correlation of {self.correlation:.2f} beyond distant rows, "
            f"over runs of about {self.cluster_size} rows"
        )


def measure_row_dependence(profiles: Profiles) -> RowDependence:
    """Significant where adjacent rows share both their features and their label, which random folds would leak."""
    if len(profiles) < _MIN_ROWS or not profiles.ranks.any():
        return RowDependence(0.0, 1, False)
    changes = np.count_nonzero(np.diff(profiles.labels))
    is_sorted_by_class = changes < 2 * len(np.unique(profiles.labels))
    start = max(0, len(profiles) - _MAX_TESTED_ROWS) // 2
    tested = profiles.select_rows(np.arange(start, min(len(profiles), start + _MAX_TESTED_ROWS)))
    vectors = _remove_sort_keys(tested).get_unit_vectors(slice(None))
    lags = _LAGS[len(tested) // 5 >= _LAGS]
    cosines = [np.einsum("ij,ij->i", vectors[lag:], vectors[:-lag]) for lag in lags]
    excess = _subtract_baseline(np.array([each.mean() for each in cosines]))
    correlation = float(excess[0])
    half_decay_lag = np.interp(-excess[0] / 2, -np.minimum.accumulate(excess), lags)
    cluster_size = max(2, round(2 * half_decay_lag - 1))

    if is_sorted_by_class:
        # A few long runs could as well be the subtypes or sites that each class is sorted by.
        has_few_runs = len(profiles) < _MANY_RUNS * cluster_size
        shares_label = True
        is_strong = correlation >= (_MIN_CORRELATION_IF_FEW_RUNS if has_few_runs else _MIN_CORRELATION_IF_SORTED)
    else:
        label_correlation = _measure_label_correlation(profiles.labels, lags)
        shares_label = label_correlation >= max(_MIN_LABEL_CORRELATION, 2 / len(profiles) ** 0.5)
        is_strong = correlation * label_correlation >= _MIN_CORRELATION_PRODUCT
    is_significant = shares_label and correlation * len(tested) ** 0.5 > _MIN_Z * cosines[-1].std()
    # With many features, a low correlation is enough to recognise a patient.
    is_significant = is_significant and (is_strong or _measure_neighbour_excess(vectors) >= _MIN_NEIGHBOUR_EXCESS)
    return RowDependence(correlation, cluster_size, bool(is_significant))


def find_period(profiles: Profiles) -> int | None:
    """The number of patients, where the file lists all first visits, then all second visits in the same order."""
    row_count = len(profiles)
    if not _MIN_ROWS <= row_count <= _MAX_PERIODIC_ROWS:
        return None
    spectra = np.fft.rfft(profiles.get_unit_vectors(slice(None))[:, :30], 2 * row_count, axis=0)
    sums = np.fft.irfft((np.abs(spectra) ** 2).sum(axis=1))[: row_count // 2 + 2]
    peaks = sums[2:-1] - (sums[1:-2] + sums[3:]) / 2
    period = 2 + int(peaks.argmax())
    if period < _MIN_PERIOD or peaks[: _MIN_PERIOD - 2].max() > peaks.max() / 2:  # a few sites or arms alternate
        return None
    rows = np.arange(1, row_count - period)[:: row_count // _MAX_TESTED_ROWS + 1]
    evidence = profiles.compare_pairs(
        np.column_stack([rows, rows + period]), np.column_stack([rows - 1, rows + period])
    )
    is_strong = evidence.features.correlation >= _MIN_LABEL_CORRELATION and evidence.labels.observed >= 0.9
    return period if is_strong and evidence.features.z > get_z_threshold(row_count) else None


def split_into_blocks(profiles: Profiles, cluster_size: int) -> np.ndarray:
    """A block index for each row. Blocks start where the label or the features change most, as between patients."""
    row_count, window = len(profiles), max(1, cluster_size // 2)
    totals = np.cumsum(np.pad(profiles.get_unit_vectors(slice(None)), ((window + 1, window), (0, 0))), axis=0)
    jumps = np.linalg.norm(totals[2 * window :] - 2 * totals[window:-window] + totals[: -2 * window], axis=1)
    scores = jumps[:row_count] / max(jumps.std(), 1e-9) + 3 * (np.diff(profiles.labels, prepend=-1) != 0)
    scores[0] = np.inf
    patient_counts = np.ceil(np.bincount(profiles.labels) / cluster_size)
    quotas = np.clip(
        patient_counts // _PATIENTS_PER_BLOCK, np.minimum(patient_counts, _MIN_BLOCKS_PER_CLASS), _MAX_BLOCKS_PER_CLASS
    )
    is_start, is_suppressed = np.zeros(row_count, bool), np.zeros(row_count, bool)
    for label in np.argsort(patient_counts, kind="stable"):
        rows = np.flatnonzero(profiles.labels == label)
        for row in rows[np.argsort(-scores[rows], kind="stable")]:
            if quotas[label] <= 0:
                break
            if not is_suppressed[row]:
                is_start[row] = True
                is_suppressed[max(0, row - window) : row + window + 1] = True
                quotas[label] -= 1
    return np.cumsum(is_start) - int(is_start[0])


def _remove_sort_keys(profiles: Profiles) -> Profiles:
    """Regress out the features that the rows may be sorted by. A patient's other features still correlate."""
    ranks = profiles.ranks.astype(float)
    for _ in range(2 if ranks.shape[1] >= 6 else 1):
        autocorrelations = (ranks[1:] * ranks[:-1]).sum(axis=0) / np.maximum((ranks**2).sum(axis=0), 1e-9)
        index = autocorrelations.argmax()
        if autocorrelations[index] < 0.5:
            break
        basis = np.vander(ranks[:, index], 4)
        ranks -= basis @ np.linalg.lstsq(basis, ranks)[0]
        ranks = ranks.round(6)
    return Profiles(ranks.astype(np.float32), profiles.names, profiles.labels)


def _subtract_baseline(by_lag: np.ndarray) -> np.ndarray:
    """What persists at the longest lags comes from sites or periods, not from patients."""
    return by_lag - max(float(np.median(by_lag[-4:])), 0.0)


def _measure_label_correlation(labels: np.ndarray, lags: np.ndarray) -> float:
    chance = ((np.bincount(labels) / len(labels)) ** 2).sum()
    agreements = np.array([(labels[lag:] == labels[:-lag]).mean() for lag in lags])
    correlations = (agreements - chance) / (1 - chance)
    baseline = correlations[0] - _subtract_baseline(correlations)[0]
    return float((correlations[0] - baseline) / max(1 - baseline, 0.1))


def _measure_neighbour_excess(vectors: np.ndarray) -> float:
    """The fraction of rows whose most similar row is within a few rows, less the fraction expected by chance."""
    vectors = vectors[:_MAX_NEIGHBOUR_ROWS]
    similarities = vectors @ vectors.T
    np.fill_diagonal(similarities, -np.inf)
    distances = np.abs(similarities.argmax(axis=1) - np.arange(len(vectors)))
    return float((distances <= _NEIGHBOUR_WINDOW).mean() - 2 * _NEIGHBOUR_WINDOW / len(vectors))
