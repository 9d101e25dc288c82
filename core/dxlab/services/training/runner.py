"""The stage that schedules a study's fits, saves each fold as soon as it is complete, and writes the results."""

from collections import Counter, deque
from collections.abc import Iterator, Mapping
from concurrent.futures import Future
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from dxlab.execution.status import Status
from dxlab.execution.task import Task
from dxlab.metrics.calibration import softmax
from dxlab.metrics.intervals import compute_mean_auc
from dxlab.model_selection.candidate import Candidate
from dxlab.model_selection.cross_validation import NestedCrossValidation
from dxlab.model_selection.fitting import Fit, fit_models
from dxlab.model_selection.plan import FINAL, TrainingSet
from dxlab.results.comparisons import summarise_comparisons
from dxlab.results.reserved_scores import score_test_set
from dxlab.results.summary import build_summary
from dxlab.services.derived_files import write_derived_files
from dxlab.services.training.progress import EmbeddingProgress, ProgressEstimator
from dxlab.services.training.stage import TrainingStage
from dxlab.storage.datasets import load_dataset
from dxlab.storage.epochs import log_epoch, read_all_epochs, read_epochs
from dxlab.utils.faults import raise_if_fault
from dxlab.utils.files import write_atomically, write_json
from dxlab.utils.serialization import to_record

_SMALL_DATA_VALUE_COUNT = 50_000  # below this, dispatch costs more than a fit, so models are batched

Batch = tuple[TrainingSet, list[Candidate]]


def _run_fit_task(
    folder: Path, study_id: str, training: TrainingSet, candidates: list[Candidate], seed: int, keep: bool
) -> dict[str, Fit | str]:
    report = partial(log_epoch, folder, training.key)
    fits = fit_models(load_dataset(folder, study_id), training, candidates, seed=seed, keep=keep, report=report)
    for fit in fits.values():
        if isinstance(fit, str):
            raise_if_fault(fit)
    return fits


class FitStage(TrainingStage):
    classifiers: Mapping[str, Any] = {}  # by the names in `settings.external_models`

    def plan_tasks(self) -> None:
        store = self.study.store
        self.driver = NestedCrossValidation(
            self.study.dataset,
            self.settings,
            self.study.assignments,
            holdout=self.settings.holdout,
            is_finished=lambda split: store.get_fold_path(split.repeat, split.fold).exists(),
            failures=self.failures,
            on_failure=self.record_failure,
        )
        splits = self.driver.splits
        self.initial_fraction_done = (len(splits) - len(self.driver.pending_splits)) / (len(splits) + 1)
        # The first repeat's models explain its held-out predictions.
        self.saved_keys = {FINAL, *(split.outer.key for split in splits if split.repeat == 0)}
        self.test_rows = {split.outer.key: split.test for split in splits}
        self.fold_aucs: dict[str, list[float]] = {}
        self.has_gpu_workers = self.resources.gpu and self.executor.has_gpu_workers()
        self.pending: deque[Batch] = deque(sorted(self._plan_batches(), key=self._rank_batch))
        self.embedding = EmbeddingProgress(self.study.dataset, self.settings, self.executor)
        self.progress = ProgressEstimator(Counter(candidate.name for _, batch in self.pending for candidate in batch))

    def _plan_batches(self) -> Iterator[Batch]:
        """Batch recipes that differ only in scaling, since trees then need one fit for both."""
        dataset = self.study.dataset

        @cache
        def get_batch_key(name: str) -> tuple:
            candidate = self.settings.candidates[name]
            return candidate.recipe.normalize_for_trees(), candidate.model if is_large(
                candidate.recipe
            ) or candidate.estimator.backbone else ""

        is_large = cache(lambda recipe: recipe.count_values(dataset) >= _SMALL_DATA_VALUE_COUNT)
        for training, candidates in self.driver.plan_fits(self._read_hyperparameters, refit=True):
            batches: dict[tuple, list[Candidate]] = {}
            for candidate in candidates:
                if candidate.fits_own_inner_folds:
                    yield training, [candidate]
                else:
                    batches.setdefault(get_batch_key(candidate.name), []).append(candidate)
            yield from ((replace(training, inner=()), batch) for batch in batches.values())

    def _rank_batch(self, batch: Batch) -> int:
        """Frozen backbones give the first result. Networks come last, unless they have workers of their own."""
        estimator = batch[1][0].estimator
        if estimator.backbone:
            return 0
        is_image_network = estimator.architecture and estimator.view == "image"
        return 2 if not is_image_network else 1 if self.has_gpu_workers else 3

    def get_max_concurrency(self) -> int:
        """Tasks that are queued for a GPU must not keep the CPU workers idle."""
        limit = super().get_max_concurrency()
        if not self.has_gpu_workers or limit < self.executor.workers:  # memory is short
            return limit
        batches = (*self.running.values(), *self.pending)
        return limit + sum(batch[0].model in self.settings.architectures for _, batch in batches)

    def _read_hyperparameters(self, training: TrainingSet, candidate: Candidate) -> dict[str, Any]:
        return self.study.tuned_settings(candidate.model, training.key)

    def measure_progress(self) -> tuple[float, float | None]:
        running_epochs = (
            read_epochs(self.study.store.get_epochs_path(training.key, batch[0].name))
            for future, (training, batch) in self.running.items()
            if batch[0].architecture and future.running()
        )
        worker_count = self.executor.count_workers(self.resources)
        fraction, seconds_left = self.progress.estimate_progress(
            self.driver.candidates.values(), running_epochs, worker_count
        )
        fraction, seconds_left = self.embedding.adjust_progress(fraction, seconds_left)
        return self.initial_fraction_done + (1 - self.initial_fraction_done) * fraction, seconds_left

    def get_status(self) -> Status:
        aucs = {
            name: sum(values) / len(values)
            for name, values in self.fold_aucs.items()
            if self.settings.grid or len(values) == len(self.test_rows)
        }
        return replace(super().get_status(), aucs=aucs, embedded_fraction=self.embedding.measure_pending_fraction())

    def submit_next(self) -> bool:
        if not self.pending:
            return False
        training, batch = self.pending.popleft()
        if batch := [candidate for candidate in batch if self.driver.needs_fit(training, candidate.name)]:
            batch = [
                replace(each, settings={"classifier": self.classifiers[each.name]})
                if each.name in self.classifiers
                else each
                for each in batch
            ]
            keep = training.key in self.saved_keys
            arguments = (self.study.folder, self.study.id, training, batch, self.settings.seed, keep)
            task = Task(_run_fit_task, arguments, self.get_resources(candidate.model for candidate in batch))
            self.running[self.executor.submit_task(task)] = (training, batch)
        return True

    def requeue_task(self, task: Batch) -> None:
        training, batch = task
        self.pending.extendleft((training, [candidate]) for candidate in batch)

    def get_task_model(self, task: Batch) -> str | None:
        return task[1][0].model if len(task[1]) == 1 else None

    def collect_result(self, future: Future, task: Batch) -> None:
        training, _ = task
        for name, fit in future.result().items():
            if self.driver.needs_fit(training, name):
                self.driver.record_fit(training, name, fit)
                if not isinstance(fit, str):
                    self._save_fit(training, name, fit)
        for result in self.driver.finalize_splits():
            write_atomically(self.study.store.get_fold_path(result.repeat, result.fold), result.to_bytes())

    def _save_fit(self, training: TrainingSet, name: str, fit: Fit) -> None:
        if fit.member is not None:
            # Not flushed: there are many, and `resume` refits any that a power failure truncates.
            write_atomically(self.study.store.get_fit_path(training.key, name), fit.member, durable=False)
        self.embedding.mark_finished(name)
        self.progress.seconds[name].append(fit.seconds)
        if (
            self.settings.grid or self.settings.architectures
        ) and training.key in self.test_rows:  # shown before the fold is calibrated
            rows = self.test_rows[training.key]
            auc = compute_mean_auc(
                softmax(fit.scores[training.get_held_out_indices(rows)]), self.study.dataset.training_labels[rows]
            ).value
            if np.isfinite(auc):
                self.fold_aucs.setdefault(name, []).append(float(auc))

    def finalize_results(self) -> None:
        self.driver.exclude_failed_candidates()
        study = self.study
        held_out = study.require_held_out()
        ensembles = held_out.fit_final_ensembles(
            {*self.failures, *self.settings.external_models}, self.settings.procedures
        )
        write_json(study.store.ensembles_path, {name: to_record(ensemble) for name, ensemble in ensembles.items()})
        if self.settings.test_set is not None:
            score_test_set(study)
        summary = build_summary(held_out, study.dataset, self.settings, self.failures, read_all_epochs(study.folder))
        summary |= summarise_comparisons(study, held_out, summary["models"], ensembles)
        # The report follows once the status is "done", so that the pages do not wait for it.
        write_derived_files(study, summary=summary, with_report=False)
