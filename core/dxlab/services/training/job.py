"""Training a study, extending it and resuming it."""

import warnings
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from dxlab.datasets.dataset import Dataset
from dxlab.datasets.preprocessor import Preprocessor
from dxlab.execution.cluster.choice import connect_cluster
from dxlab.execution.executor import Executor, get_shared_pool
from dxlab.execution.stage import ProgressCallback
from dxlab.execution.status import Status
from dxlab.model_selection.cost import Cost, estimate_training_cost
from dxlab.model_selection.search.budget import Search
from dxlab.model_selection.settings import Settings, design_study
from dxlab.models.external import describe_external_models, name_classifiers
from dxlab.models.neural.architecture import Architecture
from dxlab.models.neural.weights import ensure_weights
from dxlab.services.study import Study
from dxlab.services.study_job import StudyJob
from dxlab.services.study_list import generate_study_path
from dxlab.services.training.repair import prepare_repair
from dxlab.services.training.runner import FitStage
from dxlab.services.training.searcher import SearchStage
from dxlab.utils.errors import InputError, format_list, require_type

_SEARCH_PROGRESS_FRACTION = 0.95  # of the progress bar


class TrainingJob(StudyJob):
    """`without` names models to exclude, with all their variants. `classifiers` holds the external models by name."""

    def __init__(
        self,
        study: Study,
        executor: Executor | None = None,
        *,
        scheduler: str | Path | None = None,
        without: Sequence[str] = (),
        classifiers: Mapping[str, Any] | None = None,
    ) -> None:
        self._classifiers = classifiers or {}
        self._without = without
        ensure_weights(study.settings.pretrained, None)
        super().__init__(study, study.folder, "The study is running already.", executor, scheduler)

    def _prepare_status(self) -> Status:
        self._repair = prepare_repair(self.study)
        status = self._repair.status
        settings = self.study.settings
        if self._repair.is_empty:
            raise InputError("The study is finished already.")
        if status.state == "done":
            return status
        if unknown := set(self._without) - set(settings.trained_models):
            models = format_list(settings.trained_models, 40)
            raise InputError(f"This study has no model {format_list(unknown)}. Choose among {models}.")
        names = [name for name, candidate in settings.candidates.items() if candidate.model in self._without]
        failures = dict.fromkeys(names, "It was left out on request.") | status.failures
        if names and not settings.candidates.keys() - failures.keys() - settings.compared_only:
            raise InputError("That would leave no model to train.")
        return replace(status, failures=failures)

    def _compute_on(self, executor: Executor, report: ProgressCallback) -> None:
        if not self._repair.needs_fits:  # the saved models stay, and only the outputs are written again
            FitStage(self.study, executor, self._status, (0.0, 1.0)).finalize_results()
            return
        search_fraction = _SEARCH_PROGRESS_FRACTION if self.study.settings.search else 0.0
        if search_fraction:
            SearchStage(self.study, executor, self._status, (0.0, search_fraction)).run(report)
        stage = FitStage(self.study, executor, self._status, (search_fraction, 1.0))
        stage.classifiers = self._classifiers
        stage.run(report)

    def _run_post_processing(self) -> None:
        if self._repair.needs_audit:  # its tests are saved, and it ends by writing the report
            from dxlab.services.auditing import AuditJob, read_last_options

            AuditJob(self.study, read_last_options(self.study), self._scheduler).run()
        else:
            super()._run_post_processing()

    def run_to_completion(self, on_progress: ProgressCallback | None = None) -> Study:
        self.run(on_progress)
        return self.study


def estimate_study_cost(dataset: Dataset, settings: Settings, scheduler: str | Path | None) -> Cost:
    """Raises `InputError` if the study would exceed the available memory, or `scheduler` is unreachable."""
    with nullcontext(get_shared_pool()) if scheduler is None else connect_cluster(scheduler) as capacity:
        return estimate_training_cost(dataset, settings, capacity)


def train(
    dataset: Dataset,
    *,
    recipe: Preprocessor | None = None,
    models: str | Sequence[Any] | None = None,
    folds: int | None = None,
    repeats: int | None = None,
    seed: int = 0,
    split_by: str | None = None,
    holdout: bool = False,
    adjust_for: str | None = None,
    test_set: str | None = None,
    baseline: str | Sequence[str] = (),
    epochs: int | None = None,
    architecture: Architecture | None = None,
    grid: bool = False,
    select_curve: bool = False,
    tune: int | Search | None = None,
    out: str | Path | None = None,
    name: str | None = None,
    weights: str | Path | None = None,
    scheduler: str | Path | None = None,
    on_progress: ProgressCallback | None = None,
) -> Study:
    """Run nested cross-validation by patient, refit the models on all samples, and save the study.

    Args:
        dataset: The result of `dxlab.load`.
        recipe: The preprocessing, such as a `TableRecipe`. By default, that of the dataset's modality.
        models: Model names, as a sequence or separated by commas. By default, those of the modality.
            For a table it may also hold scikit-learn classifiers, which are scored on the same folds and not stored.
        folds: The number of outer folds; 5 by default.
        repeats: The number of fold assignments. By default it follows from the data and the amount of work.
        seed: From 0 to 2**32 - 1. It determines the folds and every fit.
        split_by: A column whose values are the outer folds. It excludes `folds` and `repeats`.
        holdout: For images, use one split by patient of 80%, 10% and 10% instead of folds.
        adjust_for: A confounder on which every training set is matched.
        test_set: The samples to set aside and score once, as in "set=test".
        baseline: Features that are also fitted alone, on the same folds. `summary["added_value"]` has the gain.
        epochs: Replaces each network's own number of epochs.
        architecture: The architecture of the model `blocks`.
        grid: Compare every combination of the recipe's toggles.
        select_curve: For tables, compare numbers of selected features.
        tune: A hyperparameter `Search`, or a number of TPE trials.
        out: The study's directory, which must be new or empty. By default, a new one in the workspace.
        name: The study's display name.
        weights: "download" or a directory, for pretrained models whose weights are not yet in the workspace. For
            images, it adds a frozen DINOv2 to the default models, as weights in the workspace do.
        scheduler: The address of a Dask cluster, or its scheduler file. By default, this machine.
        on_progress: Called with the job's `Status` as it advances.

    Returns:
        The study. If another process cancelled it, its `status.state` is "cancelled".

    Raises:
        InputError: If an argument is invalid for `dataset`, or no model can be trained. Also if memory, disk space or
            the cluster fails, in which case `resume` continues a study that had started.
    """
    require_type("dataset", dataset, Dataset, "`dxlab.load`")
    entries = [models] if isinstance(models, str) or hasattr(models, "fit") else list(models or ())
    classifiers = name_classifiers((each for each in entries if not isinstance(each, str)), dataset)
    if classifiers:
        if dataset.kind != "table":
            raise InputError(f"A scikit-learn classifier in `models` needs a table; received {dataset.kind}.")
        models = [each for each in entries if isinstance(each, str)] or None
    design = design_study(
        dataset,
        recipe=recipe,
        models=models,
        folds=folds,
        repeats=repeats,
        seed=seed,
        split_by=split_by,
        holdout=holdout,
        adjust_for=adjust_for,
        test_set=test_set,
        baseline=baseline,
        epochs=epochs,
        architecture=architecture,
        grid=grid,
        select_curve=select_curve,
        tune=tune,
        may_fetch_weights=weights is not None,
    )
    design = replace(design, settings=replace(design.settings, external_models=tuple(classifiers)))
    ensure_weights(design.settings.pretrained, weights)
    estimate_study_cost(design.dataset, design.settings, scheduler)
    study = Study.from_design(design, generate_study_path() if out is None else out, name)
    TrainingJob(study, scheduler=scheduler, classifiers=classifiers).run(on_progress)
    failures = study.status.failures
    for model in sorted(classifiers.keys() & failures.keys()):
        warnings.warn(f"{study.get_model_title(model)} failed and has no score. {failures[model]}", stacklevel=2)
    if scored := [model for model in classifiers if model not in failures]:
        warnings.warn(describe_external_models(scored), stacklevel=2)
    return study


def extend(
    study: Study,
    *,
    trials: int | None = None,
    minutes: float | None = None,
    out: str | Path | None = None,
    scheduler: str | Path | None = None,
    on_progress: ProgressCallback | None = None,
) -> Study:
    """Create and train a new study whose hyperparameter searches continue those of `study`.

    Args:
        study: A study that was trained with `tune`. It is not changed.
        trials: The total number of trials in each search, including those of `study`.
        minutes: The additional search time.
        out: The new study's directory. By default, a new one in the workspace.
        scheduler: The address of a Dask cluster, or its scheduler file. By default, this machine.
        on_progress: Called with the job's `Status` as it advances.

    Returns:
        The new study.

    Raises:
        InputError: If `study` has no search or is read-only, if the budget is invalid, or as in `train`.
    """
    require_type("study", study, Study, "`dxlab.open_study`")
    estimate_study_cost(study.dataset, study.design_extension(trials, minutes).settings, scheduler)
    extended = study.create_extension(generate_study_path() if out is None else out, trials, minutes)
    return TrainingJob(extended, scheduler=scheduler).run_to_completion(on_progress)


def resume(
    study: Study,
    on_progress: ProgressCallback | None = None,
    *,
    without: str | Sequence[str] = (),
    scheduler: str | Path | None = None,
) -> Study:
    """Finish a study that stopped, and rebuild its derived files that are damaged or missing.

    Args:
        study: The study, whose finished folds and trials are kept.
        on_progress: Called with the job's `Status` as it advances.
        without: Models to exclude with all their variants, as a sequence or separated by commas.
        scheduler: The address of a Dask cluster, or its scheduler file. By default, this machine.

    Returns:
        `study`.

    Raises:
        InputError: If `study` is running, complete or read-only, if `without` names an unknown model or leaves none,
            or as in `train`.
    """
    require_type("study", study, Study, "`dxlab.open_study`")
    names = without.split(",") if isinstance(without, str) else without
    return TrainingJob(study, scheduler=scheduler, without=names).run_to_completion(on_progress)
