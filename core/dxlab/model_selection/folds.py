"""Stratified folds, grouped by patient."""

from dataclasses import replace

import numpy as np
import pandas as pd

from dxlab.checks.few_events import count_patients_per_class
from dxlab.datasets.dataset import EXCLUDED, Dataset
from dxlab.grouping.folds import assign_folds
from dxlab.utils.errors import InputError, format_count, format_list, require_range

MIN_PATIENTS = 5  # in each of two classes
MIN_RARE_CLASS_PATIENTS = 3
MAX_FOLDS = 100


def choose_repeat_count(dataset: Dataset) -> int:
    """Small datasets are cheap to repeat, and their scores vary most between splits."""
    size = max(dataset.patient_count, dataset.matrix.size / 200)
    return 5 if size <= 200 else 3 if size <= 500 else 2 if size <= 2_000 else 1


def require_enough_patients(dataset: Dataset) -> int:
    """Return the maximum fold count. Raises `InputError` if a class has too few patients."""
    counts = count_patients_per_class(dataset.labels, dataset.groups, len(dataset.classes))
    order = np.argsort(-counts, kind="stable")
    for rank, label in enumerate(order):
        min_count = MIN_PATIENTS if rank < 2 else MIN_RARE_CLASS_PATIENTS
        if counts[label] < min_count:
            remedy = "Add samples" if len(counts) == 2 else "Merge it with another class, drop it, or add samples"
            if dataset.patient_grouping is not None and dataset.has_inferred_groups:
                remedy += (
                    f". The patients were inferred from {dataset.patient_grouping.source}; if each sample is a "
                    "different patient, choose no grouping (--patient none on the command line)"
                )
            elif dataset.patient_count < len(dataset) / 4:
                remedy += ", or check how patients are told apart"
            raise InputError(
                f"Too few samples: class '{dataset.classes[label]}' has {format_count(counts[label], 'patient')}, "
                f"and cross-validation needs at least {min_count}. {remedy}."
            )
    if dataset.corrected_labels is not None:
        included = dataset.select_rows(dataset.corrected_labels != EXCLUDED)
        try:
            require_enough_patients(replace(included, labels=included.training_labels, corrected_labels=None))
        except InputError as error:
            raise InputError(f"The corrections leave too little to train on. {error}") from None
    return min(int(counts[order[1]]), MAX_FOLDS)


def assign_random_folds(dataset: Dataset, folds: int, repeats: int, seed: int) -> np.ndarray:
    """Return each sample's fold, of shape (repeats, samples)."""
    require_range("For this data, the number of folds", folds, 2, require_enough_patients(dataset))
    require_range("The number of repeats", repeats, 1, 100)
    generators = np.random.default_rng(seed).spawn(repeats)
    return np.stack([assign_folds(dataset.labels, dataset.groups, folds, rng) for rng in generators])


def assign_folds_by_value(dataset: Dataset, column: str) -> np.ndarray:
    """Return assignments of shape (1, samples), with one fold for each value of the metadata `column`."""
    require_enough_patients(dataset)
    values = dataset.metadata[column]
    if (values == "").any():
        first = dataset.samples[values == ""][0]
        raise InputError(f"'{column}' is empty for sample {first}, so that sample has no fold. Fill it in.")
    names = sorted(np.unique(values), key=lambda name: (len(name) * name.isdigit(), name))
    if not 2 <= len(names) <= MAX_FOLDS:
        raise InputError(
            f"'{column}' has {format_count(len(names), 'value')} ({format_list(names, 3)}), and splitting by it needs "
            f"2 to {MAX_FOLDS}. Choose another column."
        )
    folds = pd.Index(names).get_indexer(values)
    for fold, name in enumerate(names):
        train = exclude_held_out_groups(folds == fold, dataset.groups)
        if len(np.unique(dataset.labels[train])) < 2 or len(np.unique(dataset.groups[train])) < MIN_PATIENTS:
            raise InputError(
                f"Without the patients whose '{column}' is '{name}', too few patients or only one class would be "
                "left to train on. Split by another column, or use random folds."
            )
    return folds[None]


def exclude_held_out_groups(held_out: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return a mask of the samples whose group has no sample in the mask `held_out`."""
    return ~np.isin(groups, groups[held_out])
