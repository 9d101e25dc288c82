"""Subsampling a training set so that its strata carry no information about the class."""

import numpy as np

from dxlab.checks.few_events import count_patients_per_class
from dxlab.confounding.association import AssociationTest, count_classes
from dxlab.datasets.dataset import Dataset
from dxlab.utils.errors import InputError, format_count

_MIN_PATIENTS = 4  # in each of two classes: one for each inner fold


class MatchingError(InputError):
    """Matching leaves too few samples to train on."""


def match_samples(dataset: Dataset, train: np.ndarray, seed: int) -> np.ndarray:
    """Return the largest subset of the mask `train` in which every stratum has the class ratio of `train`.

    A stratum that lacks a class is dropped. No label outside `train` is read, not even to choose a date's period.
    Raises `MatchingError` if too few patients remain.
    """
    assert dataset.matching_strata is not None
    rows = np.flatnonzero(train)
    labels = dataset.training_labels[rows]
    resolutions = list(dataset.matching_strata[rows].T)
    codes = resolutions[0]
    if len(resolutions) > 1:
        codes = resolutions[AssociationTest(labels, dataset.groups[rows]).choose_resolution(resolutions)[0]]
    class_count = len(dataset.classes)
    counts = count_classes(codes, labels, class_count)
    fractions = counts.sum(axis=0) / len(rows)
    is_present = fractions > 0
    sizes = (counts[:, is_present] / fractions[is_present]).min(axis=1)
    quotas = np.rint(np.outer(sizes, fractions)).astype(int)
    quotas[(quotas[:, is_present] == 0).any(axis=1)] = 0

    keys = codes.astype(np.int64) * class_count + labels
    order = np.lexsort((np.random.default_rng(seed).random(len(rows)), keys))
    ranks = np.arange(len(rows)) - np.searchsorted(keys[order], keys[order])
    matched = np.zeros(len(train), bool)
    matched[rows[order[ranks < quotas.ravel()[keys[order]]]]] = True
    _require_enough_matched(dataset, matched, len(rows))
    return matched


def _require_enough_matched(dataset: Dataset, matched: np.ndarray, training_size: int) -> None:
    remedy = "Adjust for a column with fewer values, or collect every class in the same strata."
    if not matched.any():
        raise MatchingError(
            f"No stratum of a training set holds enough of every class to match, so the data cannot separate the "
            f"confounder from the disease. {remedy}"
        )
    patient_counts = count_patients_per_class(
        dataset.training_labels[matched], dataset.groups[matched], len(dataset.classes)
    )
    label = np.argsort(-patient_counts, kind="stable")[1]
    if patient_counts[label] < _MIN_PATIENTS:
        raise MatchingError(
            f"Matching keeps {matched.sum():,} of {training_size:,} training samples, with "
            f"{format_count(patient_counts[label], 'patient')} of class '{dataset.classes[label]}'; at least "
            f"{_MIN_PATIENTS} are needed. {remedy}"
        )
