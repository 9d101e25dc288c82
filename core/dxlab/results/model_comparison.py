"""Pairing the held-out predictions of two models, from one study or from two of the same patients."""

from dataclasses import replace

import numpy as np
import pandas as pd

from dxlab.datasets.dataset import Dataset
from dxlab.grouping.patients import UNNAMED_PREFIX
from dxlab.inference.ground_truth import MIN_LABEL_AGREEMENT, normalize_ids
from dxlab.metrics.predictions import Predictions
from dxlab.models.registry import AUTO
from dxlab.results.added_value import compare_models
from dxlab.results.headline import describe_strata
from dxlab.results.paired_comparison import PairedComparison
from dxlab.results.scored_study import ScoredStudy
from dxlab.utils.components import find_equal_pairs, label_components
from dxlab.utils.errors import InputError, format_count, format_list, require_type

_MIN_SHARED_PER_CLASS = 5
_MIN_CORRELATED_PATIENTS, _MIN_CORRELATION = 30, 0.3


def compare(
    first: ScoredStudy, second: ScoredStudy | None = None, *, models: tuple[str, str] = (AUTO, AUTO)
) -> PairedComparison:
    """Compare two models by their held-out predictions for the same patients.

    Args:
        first: A finished study.
        second: Another study of the same patients; by default `first` again.
        models: A name on the leaderboard of each.

    Returns:
        The comparison, with `differences` (first minus second), `p_value` and `describe_result()`.

    Raises:
        InputError: A model is unknown, or the studies share too few patients or disagree on their classes.
    """
    studies = (first, second or first)
    for study, model in zip(studies, models, strict=True):
        require_type("study", study, ScoredStudy, "`dxlab.train` or `dxlab.open_study`")
        study.require_model(model)
    titles = [study.get_model_title(model) for study, model in zip(studies, models, strict=True)]
    positive = first.get_goal().positive
    if studies[0].folder == studies[1].folder:
        if models[0] == models[1]:
            raise InputError("Choose two different models, or a second study.")
        arguments = (first.require_finished(), first.dataset, first.settings)
        return compare_models(*arguments, models, (titles[0], titles[1]), positive)
    names = [study.name if studies[0].name != studies[1].name else study.folder.name for study in studies]
    predictions, note = _pair_predictions(studies, models)
    if any(describe_strata(study.summary) for study in studies):
        note += " These AUCs are pooled, unlike a study's own headline, so a confounder may shape them."
    return PairedComparison(*predictions, (f"{names[0]}, {titles[0]}", f"{names[1]}, {titles[1]}"), positive, note=note)


def _pair_predictions(
    studies: tuple[ScoredStudy, ScoredStudy], models: tuple[str, str]
) -> tuple[tuple[Predictions, Predictions], str]:
    datasets = [study.dataset for study in studies]
    if len(datasets[0].classes) != len(datasets[1].classes):
        raise InputError("The studies have different numbers of classes, so their scores cannot be paired.")
    keys, noun = _build_keys(*datasets)
    codes = np.split(pd.factorize(np.concatenate(keys))[0], [len(keys[0])])
    size = max(each.max() for each in codes) + 1
    held_out = [study.require_finished().get_predictions(model) for study, model in zip(studies, models, strict=True)]
    labels = np.full((2, size), -1)
    for side, (own_codes, each) in enumerate(zip(codes, held_out, strict=True)):
        extremes = pd.Series(each.labels).groupby(own_codes[each.rows]).agg(["min", "max"])
        labels[side, extremes.index] = extremes["min"].where(extremes["min"] == extremes["max"], -1)
    is_shared = (labels >= 0).all(axis=0)
    is_paired = is_shared & (labels[0] == labels[1])
    if is_paired.sum() < MIN_LABEL_AGREEMENT * is_shared.sum():
        raise InputError(
            f"{(is_shared & ~is_paired).sum():,} of {format_count(int(is_shared.sum()), f'shared {noun}')} have "
            "another "
            "class in each study. Check that they are the same people, and that both have the same positive class."
        )
    if np.bincount(labels[0, is_paired], minlength=len(datasets[0].classes)).min() < _MIN_SHARED_PER_CLASS:
        raise InputError(
            f"The studies share {format_count(int(is_paired.sum()), noun)}, and a comparison needs "
            f"{_MIN_SHARED_PER_CLASS} of each class. They must come from one file, or both name their patients."
        )
    if noun == "patient":
        _require_same_people(datasets, codes, labels[0], is_paired)
    links = [own_codes[find_equal_pairs(each.groups)] for own_codes, each in zip(codes, datasets, strict=True)]
    groups = label_components(size, np.concatenate(links))

    def average_predictions(predictions: Predictions, own_codes: np.ndarray) -> Predictions:
        kept = predictions.select_entries(is_paired[own_codes[predictions.rows]])
        means = pd.DataFrame(kept.probabilities).groupby([kept.repeat, own_codes[kept.rows]]).mean()
        repeat, rows = (means.index.get_level_values(level).to_numpy() for level in (0, 1))
        return replace(
            kept,
            rows=rows,
            repeat=repeat,
            labels=labels[0, rows],
            groups=groups[rows],
            probabilities=means.to_numpy(),
            strata=None,
        )

    first, second = map(average_predictions, held_out, codes)
    return (first, second), f"Paired on {format_count(int(is_paired.sum()), noun)} with one class in both studies."


def _require_same_people(
    datasets: list[Dataset], codes: list[np.ndarray], labels: np.ndarray, is_paired: np.ndarray
) -> None:
    """Two cohorts that are numbered alike and sorted by class share ids and classes, but no measurement."""
    frames = [
        pd.DataFrame(_list_numeric_columns(each, np.arange(len(each))), range(len(each)))
        .groupby(own_codes)
        .mean()
        .reindex(np.flatnonzero(is_paired))
        for each, own_codes in zip(datasets, codes, strict=True)
    ]
    shared = frames[0].columns.intersection(frames[1].columns)
    first, second = (each[shared] - each[shared].groupby(labels[is_paired]).transform("mean") for each in frames)
    correlations = first.corrwith(second).dropna()
    if len(correlations) and is_paired.sum() >= _MIN_CORRELATED_PATIENTS and correlations.max() < _MIN_CORRELATION:
        raise InputError(
            f"The studies share ids, but their values of {format_list(correlations.index, 5)} are unrelated, so they "
            "are taken as different people. If they are not, rename those columns in one file."
        )


def _build_keys(first: Dataset, second: Dataset) -> tuple[list[np.ndarray], str]:
    """Return a key for each sample, equal where the datasets mean the same sample or patient, and which it is."""
    if _is_same_source(first, second):
        return [each.samples.astype(str) for each in (first, second)], "sample"
    # Row 7 of one table is not row 7 of another. No id starts with a space.
    return [
        np.where(
            each.has_patients & (not each.has_inferred_groups) & ~np.char.startswith(each.patients, UNNAMED_PREFIX),
            normalize_ids(each.patients),
            np.char.add(f" {side} ", each.patients),
        )
        for side, each in enumerate((first, second))
    ], "patient"


def _is_same_source(first: Dataset, second: Dataset) -> bool:
    """Whether equally named samples are the same. A column that both hold decides; failing that, the file's name."""
    if first.modality != second.modality:
        return False
    _, rows, other_rows = np.intersect1d(first.samples, second.samples, return_indices=True)
    if not len(rows) or (
        first.has_patients and second.has_patients and (first.patients[rows] != second.patients[other_rows]).any()
    ):
        return False
    columns = [_list_numeric_columns(first, rows), _list_numeric_columns(second, other_rows)]
    if shared := columns[0].keys() & columns[1].keys():
        return any(np.allclose(columns[0][name], columns[1][name], equal_nan=True) for name in shared)
    return first.name == second.name


def _list_numeric_columns(dataset: Dataset, rows: np.ndarray) -> dict[str, np.ndarray]:
    """Return the features and the metadata that vary, as numbers."""
    columns = {name: pd.to_numeric(values[rows], errors="coerce") for name, values in dataset.metadata.items()}
    columns |= dict(zip(dataset.schema.names, dataset.matrix[rows].T, strict=True))
    return {name: values for name, values in columns.items() if len(pd.unique(values)) > 2}
