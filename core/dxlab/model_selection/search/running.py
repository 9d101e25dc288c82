"""Continuing one hyperparameter search: the function that workers execute."""

import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from dxlab.datasets.dataset import Dataset
from dxlab.metrics.calibration import compute_log_loss, softmax
from dxlab.metrics.intervals import compute_mean_auc
from dxlab.model_selection.fitting import Candidate, Fitter
from dxlab.model_selection.plan import TrainingSet, draw_inner_folds
from dxlab.model_selection.search.proposals import BATCH_SIZE, propose_batch, select_good_trials
from dxlab.model_selection.search.trials import Trials, decode_position
from dxlab.models.spaces import Space
from dxlab.utils.faults import raise_if_fault

FOLDS = 3
_MIN_TRIALS_FOR_PRUNING = 16

# Given hyperparameters, lazily yields each fold's rows and their scores.
Objective = Callable[[dict[str, Any]], Iterator[tuple[np.ndarray, np.ndarray]]]


def run_trials(
    dataset: Dataset,
    training: TrainingSet,
    candidate: Candidate,
    space: Space,
    trials: Trials | None,
    *,
    method: str,
    until: int,
    seconds: float,
    seed: int,
) -> Trials:
    """Run at least one trial, then continue until there are `until` trials or `seconds` have elapsed."""
    deadline = time.perf_counter() + seconds
    folds = draw_search_folds(dataset, training, seed)
    if candidate.estimator.uses_early_stopping:  # limit a network to one training per trial
        folds = folds[:1]
    objective = _build_objective(dataset, replace(training, inner=tuple(folds)), candidate, seed)
    trials = trials or Trials.create_empty(len(space), len(folds))
    while True:
        earlier = trials.take_first(len(trials) // BATCH_SIZE * BATCH_SIZE)
        thresholds = _compute_pruning_thresholds(earlier)
        for position in propose_batch(method, space, earlier.positions, earlier.losses, training.derive_seed(seed))[
            len(trials) % BATCH_SIZE :
        ]:
            with warnings.catch_warnings(action="ignore"):
                outcome = _evaluate_trial(
                    objective(decode_position(space, position)), dataset.training_labels, thresholds
                )
            trials = trials.with_trial(position, *outcome)
            if len(trials) >= until or time.perf_counter() > deadline:
                return trials


def draw_search_folds(dataset: Dataset, training: TrainingSet, seed: int) -> list[tuple[TrainingSet, np.ndarray]]:
    key = f"{training.key}-search"
    return draw_inner_folds(key, training.train, dataset.labels, dataset.groups, [training.derive_seed(seed)], FOLDS)


def _build_objective(dataset: Dataset, training: TrainingSet, candidate: Candidate, seed: int) -> Objective:
    outer_fitter = Fitter(dataset, training, seed)
    inner_fitters = [Fitter(dataset, inner, seed) for inner, _ in training.inner]

    def iter_fold_scores(hyperparameters: dict[str, Any]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        trial = replace(candidate, settings=hyperparameters)
        for fitter, (_, rows) in zip(inner_fitters, training.inner, strict=True):
            validation = outer_fitter.fit_pipeline(trial)[1] if trial.estimator.uses_early_stopping else None
            yield rows, fitter.compute_scores(trial, rows) if validation is None else validation[rows]

    return iter_fold_scores


def _compute_pruning_thresholds(trials: Trials) -> np.ndarray:
    """Return, for each fold, the cumulative loss above which a trial is pruned: that of the worst good trial."""
    if trials.complete.sum() < _MIN_TRIALS_FOR_PRUNING:
        return np.full(trials.fold_losses.shape[1], np.inf)
    return trials.fold_losses[select_good_trials(trials.losses)].cumsum(axis=1).max(axis=0)


def _evaluate_trial(
    folds: Iterator[tuple[np.ndarray, np.ndarray]], labels: np.ndarray, thresholds: np.ndarray
) -> tuple[np.ndarray, float]:
    losses = np.full(len(thresholds), np.nan)
    scored = []
    try:
        for fold, (rows, scores) in enumerate(folds):
            losses[fold] = compute_log_loss(scores, labels[rows])
            scored.append((softmax(scores), labels[rows]))
            if fold + 1 < len(thresholds) and np.nansum(losses) > thresholds[fold]:
                return losses, np.nan
    except Exception as error:  # hyperparameters that a library rejects, or that diverge, fail this trial only
        raise_if_fault(error)
        return np.full(len(thresholds), np.inf), np.nan
    return losses, float(np.nanmean([compute_mean_auc(*pair).value for pair in scored]))
