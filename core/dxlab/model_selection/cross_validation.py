"""The nested cross-validation driver that training, the audit and the sensors share."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from dxlab.datasets.dataset import Dataset
from dxlab.grouping.folds import DEFAULT_FOLDS, assign_folds
from dxlab.metrics.scores import compute_all_scores, flatten_scores
from dxlab.metrics.thresholds import Goal
from dxlab.model_selection.candidate import Candidate
from dxlab.model_selection.fitting import Fit, fit_models
from dxlab.model_selection.matched_plan import plan_final_training_set, plan_study_splits
from dxlab.model_selection.nested import CrossValidationResult, FoldResult
from dxlab.model_selection.plan import FINAL, Split, TrainingSet
from dxlab.model_selection.search.running import run_trials
from dxlab.model_selection.settings import Settings
from dxlab.models.registry import AUTO, DEFAULT_MODELS, get_estimator, get_model_title
from dxlab.utils.errors import InputError
from dxlab.utils.faults import raise_if_fault


class NestedCrossValidation:
    """Plans the fits of a nested cross-validation, and turns their scores into fold results.

    It fits nothing in `plan_fits`, `record_fit` and `finalize_splits`, so a caller may run the fits in any order and in
    any process. `run` does all of it in this process.

    Args:
        assignments: Each sample's fold, of shape (repeats, samples).
        holdout, trainable: As in `plan_study_splits`.
        is_finished: Whether an earlier run has finalized a split, which is then skipped.
        failures: The reason for each candidate that an earlier run excluded.
        on_failure: Called with the name and the reason when a candidate is excluded.
    """

    def __init__(
        self,
        dataset: Dataset,
        settings: Settings,
        assignments: np.ndarray,
        *,
        holdout: bool = False,
        trainable: np.ndarray | None = None,
        is_finished: Callable[[Split], bool] = lambda split: False,
        failures: Mapping[str, str] | None = None,
        on_failure: Callable[[str, str], None] = lambda name, reason: None,
    ) -> None:
        self.dataset = dataset
        self.settings = settings
        self.splits = plan_study_splits(dataset, assignments, settings.seed, holdout=holdout, trainable=trainable)
        self.pending_splits = deque(split for split in self.splits if not is_finished(split))
        self._failures = dict(failures or {})
        self._on_failure = on_failure
        self.candidates = {name: each for name, each in settings.candidates.items() if name not in self._failures}
        self._fits: dict[str, dict[str, Fit]] = {name: {} for name in self.candidates}
        # A candidate is excluded from the first split that needs its failed fit, in whichever order fits complete.
        self._first_split_index = {FINAL: len(self.splits)}
        for index, split in enumerate(self.pending_splits):
            for training in split.training_sets:
                self._first_split_index.setdefault(training.key, index)
        self._failing: dict[str, tuple[int, str]] = {}  # by candidate, that split's index and the reason

    def plan_fits(
        self, tune: Callable[[TrainingSet, Candidate], Mapping[str, Any]], *, refit: bool
    ) -> Iterator[tuple[TrainingSet, list[Candidate]]]:
        """Yield each training set once, with the candidates to fit on it.

        `tune` returns a tuned candidate's hyperparameters. `refit` adds the final fit on all samples.
        """
        training_sets = {training.key: training for split in self.pending_splits for training in split.training_sets}
        if refit:
            training_sets[FINAL] = plan_final_training_set(self.dataset, self.settings.seed)
        for training in training_sets.values():
            # Two thirds of the grid's fits are inner ones, which only rank and calibrate the configurations.
            is_draft = self.settings.grid and not training.inner
            candidates = [
                replace(each, settings=tune(training, each)) if each.is_tuned else replace(each, is_draft=is_draft)
                for each in self.candidates.values()
                if (training.inner or not each.fits_own_inner_folds)
                and not (training.key == FINAL and each.estimator.is_external)
            ]
            yield training, candidates

    def needs_fit(self, training: TrainingSet, name: str) -> bool:
        """Return False once a failure has made the fit of candidate `name` on `training` irrelevant."""
        if name in self._failing:
            return self._first_split_index[training.key] < self._failing[name][0]
        return name in self.candidates

    def record_fit(self, training: TrainingSet, name: str, fit: Fit | str) -> None:
        """Record a fit that `needs_fit` accepts, or the reason that it failed."""
        if isinstance(fit, str):
            self._failing[name] = (self._first_split_index[training.key], fit)
        else:
            self._fits[name][training.key] = replace(fit, member=None)

    def finalize_splits(self) -> Iterator[FoldResult]:
        """Yield the result of each pending split in order, up to the first whose fits have not all completed."""
        self.exclude_failed_candidates()
        while self.pending_splits and self._is_complete(self.pending_splits[0]):
            split = self.pending_splits.popleft()
            yield FoldResult.from_fits(
                split, self._fits, self.dataset.training_labels, self.dataset.groups, self.settings.procedures
            )
            self.exclude_failed_candidates()

    def exclude_failed_candidates(self) -> None:
        """Exclude those that failed for the next pending split. Raises `InputError` if none is left for `auto`."""
        index = self._first_split_index[self.pending_splits[0].outer.key if self.pending_splits else FINAL]
        for name in [name for name, (since, _) in self._failing.items() if since <= index]:
            self._exclude_candidate(name, self._failing.pop(name)[1])
        kind = self.settings.recipe.kind
        self._require_candidates(
            " ".join(f"{get_model_title(name, kind)}: {why}." for name, why in self._failures.items())
        )

    def run(self) -> CrossValidationResult:
        """Fit every split here, keeping no model. A candidate that fails in any split is excluded from all of them."""
        tune = partial(_search_hyperparameters, self.dataset, self.settings)
        for training, candidates in self.plan_fits(tune, refit=False):
            self._run_fits(training, candidates)
        return CrossValidationResult.from_dataset(list(self.finalize_splits()), self.dataset)

    def score_drafts(self) -> dict[str, np.ndarray]:
        """Return the held-out scores of a draft of each model of the ensemble, of shape (samples, classes).

        It runs the outer fits alone, so the scores are not calibrated. `assignments` must have one repeat.
        """
        names = [name for name in self.candidates if name not in self.settings.compared_only]
        for split in self.splits:
            drafts = [replace(self.candidates[name], is_draft=True) for name in names if name in self.candidates]
            self._run_fits(split.outer, drafts)
        shape = (len(self.dataset), len(self.dataset.classes))
        scores = {name: np.empty(shape) for name in names if name in self.candidates}
        for split, name in product(self.splits, scores):
            indices = split.outer.get_held_out_indices(split.test)
            scores[name][split.test] = self._fits[name][split.outer.key].scores[indices]
        return scores

    def _run_fits(self, training: TrainingSet, candidates: list[Candidate]) -> None:
        for name, fit in fit_models(self.dataset, training, candidates, seed=self.settings.seed, keep=False).items():
            if isinstance(fit, str):
                raise_if_fault(fit)
                self._exclude_candidate(name, fit)
                self._require_candidates(fit)
            else:
                self.record_fit(training, name, fit)

    def _is_complete(self, split: Split) -> bool:
        return all(
            training.key in self._fits[name]
            for name, candidate in self.candidates.items()
            for training in ([split.outer] if candidate.fits_own_inner_folds else split.training_sets)
        )

    def _exclude_candidate(self, name: str, reason: str) -> None:
        del self.candidates[name], self._fits[name]
        self._failures[name] = reason
        self._on_failure(name, reason)

    def _require_candidates(self, reason: str) -> None:
        if not self.candidates.keys() - self.settings.compared_only:
            raise InputError(f"No model could be trained. {reason}")


def simplify_settings(settings: Settings) -> Settings:
    """Remove the slow parts: networks, searches and comparisons. If no model remains, use the default ones."""

    def select_fast_models(names: tuple[str, ...]) -> tuple[str, ...]:
        specs = {name: get_estimator(name, settings.recipe.kind) for name in names}
        return tuple(name for name, spec in specs.items() if not (spec.architecture or spec.backbone))

    models = select_fast_models(settings.models) or select_fast_models(DEFAULT_MODELS[settings.recipe.tag])
    return replace(
        settings, models=models, networks={}, grid=False, selection_sizes=(), search=None, spaces={}, external_models=()
    )


def draw_new_folds(dataset: Dataset, seed: int, count: int = DEFAULT_FOLDS) -> np.ndarray:
    count = min(count, len(np.unique(dataset.groups)))
    return assign_folds(dataset.labels, dataset.groups, count, np.random.default_rng(seed).spawn(1)[0])


def plan_cross_validation(
    dataset: Dataset, settings: Settings, folds: np.ndarray, trainable: np.ndarray | None = None
) -> NestedCrossValidation:
    """Plan one repeat over `folds`. `trainable` marks the samples that may be trained on; all are tested."""
    assignments = np.unique(folds, return_inverse=True)[1][None]
    return NestedCrossValidation(dataset, settings, assignments, trainable=trainable)


def run_cross_validation(
    dataset: Dataset, settings: Settings, folds: np.ndarray, trainable: np.ndarray | None = None
) -> CrossValidationResult:
    return plan_cross_validation(dataset, settings, folds, trainable).run()


def summarise_auto_scores(held_out: CrossValidationResult) -> dict[str, Any]:
    predictions = held_out.get_predictions(AUTO)
    scores = compute_all_scores(predictions, held_out.compute_decisions(AUTO, Goal.get_default(predictions.n_classes)))
    return flatten_scores({name: scores[name] for name in ("auc", "accuracy")})


def _search_hyperparameters(
    dataset: Dataset, settings: Settings, training: TrainingSet, candidate: Candidate
) -> dict[str, Any]:
    assert settings.search is not None and settings.search.trials
    space = settings.spaces[candidate.model]
    trials = run_trials(
        dataset,
        replace(training, inner=()),
        candidate,
        space,
        None,
        method=settings.search.method,
        until=settings.search.trials,
        seconds=np.inf,
        seed=settings.seed,
    )
    return {} if trials.best is None else trials.get_hyperparameters(space, trials.best)
