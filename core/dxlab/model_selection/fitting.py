"""Fitting models on one training set: the function that workers execute."""

import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module

import numpy as np

from dxlab.datasets.dataset import Dataset
from dxlab.model_selection.candidate import Candidate
from dxlab.model_selection.plan import FINAL, TrainingSet
from dxlab.models.estimator import EpochCallback, TrainingData
from dxlab.models.neural.epoch import Epoch
from dxlab.models.pipeline import FittedPipeline
from dxlab.utils.errors import describe_failure


@dataclass(frozen=True)
class Fit:
    scores: np.ndarray  # for the samples outside the training set, in their order
    seconds: float
    member: bytes | None
    # If a candidate fits its own inner folds: scores of all samples, NaN outside the inner validation rows.
    validation: np.ndarray | None = None
    selected: list[int] | None = None  # column indices, if the preprocessor selects features


def fit_models(
    dataset: Dataset,
    training: TrainingSet,
    candidates: Sequence[Candidate],
    *,
    seed: int,
    keep: bool,
    report: Callable[[str, int, Epoch], None] = lambda name, training, epoch: None,
) -> dict[str, Fit | str]:
    """Return each candidate's fit, or the reason that it failed. With `keep`, a fit includes its serialized pipeline.

    `report` receives a network's name, the index of its training, and each completed epoch.
    """
    fitter = Fitter(dataset, training, seed)
    fits = {}
    cache: dict[tuple, Fit | str] = {}
    with warnings.catch_warnings(action="ignore"):  # convergence and conditioning warnings repeat in every fold
        for candidate in candidates:
            if candidate.estimator.ignores_scale:
                candidate = replace(candidate, recipe=candidate.recipe.normalize_for_trees())
            key = (candidate.model, candidate.recipe, candidate.is_tuned)
            try:
                cache[key] = cache.get(key) or fitter.fit(candidate, keep, partial(report, candidate.name))
            except Exception as error:  # one model's failure must not stop the others
                cache[key] = describe_failure(error)
            fits[candidate.name] = cache[key]
    return fits


class Fitter:
    """Reads no label outside the training set, and fits each preprocessor once."""

    def __init__(self, dataset: Dataset, training: TrainingSet, seed: int) -> None:
        self.dataset = dataset
        self.training = training
        self.study_seed = seed
        self.seen = np.bincount(dataset.training_labels[training.train], minlength=len(dataset.classes)) > 0
        labels = (self.seen.cumsum() - 1)[dataset.training_labels[training.train]]
        inner_folds = [(inner.train, rows) for inner, rows in training.inner]
        self.data = TrainingData(dataset, training.train, labels, training.derive_seed(seed), inner_folds)

    def fit(self, candidate: Candidate, keep: bool, report: EpochCallback) -> Fit:
        estimator = candidate.estimator
        import_module(estimator.library)
        held_out = estimator.prepare_data(self.data, candidate.recipe).held_out
        start = time.perf_counter()
        member, validation = self.fit_pipeline(candidate, report)
        scores = _compute_finite_scores(member, held_out)
        seconds = time.perf_counter() - start
        if candidate.is_tuned and validation is None and len(held_out):
            validation = self._create_nan_scores()
            for inner, rows in self.training.inner:
                validation[rows] = Fitter(self.dataset, inner, self.study_seed).compute_scores(candidate, rows)
        if keep and self.training.key == FINAL and not candidate.is_tuned:  # the other fits share its backbone
            member = replace(
                member,
                fitted_estimator=estimator.finalize_estimator(member.fitted_estimator, self.data, candidate.recipe),
            )
        selected = member.steps.columns.tolist() if candidate.recipe.select else None
        return Fit(
            scores, seconds, member.to_bytes() if keep and not estimator.is_external else None, validation, selected
        )

    def compute_scores(self, candidate: Candidate, rows: np.ndarray) -> np.ndarray:
        """Fit `candidate` and score `rows`, which are indices of samples outside the training set."""
        held_out = candidate.estimator.prepare_data(self.data, candidate.recipe).held_out
        return _compute_finite_scores(
            self.fit_pipeline(candidate)[0], held_out[self.training.get_held_out_indices(rows)]
        )

    def fit_pipeline(
        self, candidate: Candidate, report: EpochCallback = lambda training, epoch: None
    ) -> tuple[FittedPipeline, np.ndarray | None]:
        """Return the fitted pipeline, and `Fit.validation` if the estimator uses early stopping."""
        estimator = candidate.estimator
        steps, x, _, _ = estimator.prepare_data(self.data, candidate.recipe)
        hyperparameters = candidate.settings
        if candidate.is_draft and estimator.get_draft_hyperparameters:
            hyperparameters = estimator.get_draft_hyperparameters(*x.shape)
        result = estimator.fit_fold(self.data, candidate.recipe, hyperparameters, report)
        member = FittedPipeline(steps, result.fitted_estimator, self.seen)
        if not result.validation:
            return member, None
        validation = self._create_nan_scores()
        for rows, fitted in result.validation:
            validation[rows] = _compute_finite_scores(
                replace(member, fitted_estimator=fitted), x[self.data.get_row_indices(rows)]
            )
        return member, validation

    def _create_nan_scores(self) -> np.ndarray:
        return np.full((len(self.dataset), len(self.seen)), np.nan)


def _compute_finite_scores(member: FittedPipeline, matrix: np.ndarray) -> np.ndarray:
    scores = member.compute_scores(matrix) if len(matrix) else np.empty((0, len(member.is_class_seen)))
    if not np.isfinite(scores).all():
        raise ValueError("its scores are not finite; try scaling the features")
    return scores
