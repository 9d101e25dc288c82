"""Finding which of a study's files `resume` must rebuild. Call these with the study's job lock held."""

from dataclasses import dataclass, replace
from pathlib import Path

from dxlab.datasets.modality import get_modality
from dxlab.execution.status import Status, get_status_path, read_saved_status
from dxlab.model_selection.nested import FoldResult
from dxlab.model_selection.plan import FINAL, format_split_key
from dxlab.models.registry import TUNED, VARIANT_SEPARATOR
from dxlab.services.study import Study
from dxlab.storage.integrity import is_intact
from dxlab.utils.errors import InputError
from dxlab.utils.files import format_path, read_json

_UNKNOWN_FAILURE = "It failed in an earlier run, whose status file was lost."


@dataclass(frozen=True)
class RepairPlan:
    status: Status  # to resume from; "done" unless fits or outputs are needed
    needs_fits: bool
    needs_audit: bool
    needs_report: bool
    has_removed_files: bool

    @property
    def is_empty(self) -> bool:
        return self.status.state == "done" and not (self.needs_audit or self.needs_report or self.has_removed_files)


def prepare_repair(study: Study) -> RepairPlan:
    """Remove the damaged files that can be recomputed, and return the work that remains.

    Raises `InputError`, before it removes anything, if a file that cannot be recomputed is damaged or missing.
    """
    _require_source_files(study)
    store = study.store
    is_audit_done = read_saved_status(study.store.audit_directory).state == "done"
    damaged = [path for path in store.list_recomputable_paths() if not is_intact(path)]
    for path in damaged:
        path.unlink(missing_ok=True)
    status = _recover_status(study)
    needs_fits = not _has_all_fits(study, status)
    if needs_fits and status.state == "done":
        status = replace(status, state="interrupted", progress=0.0)
    if status.state == "done" and not _has_all_outputs(study):
        status = replace(status, state="interrupted")
    needs_audit = is_audit_done and not store.audit_path.exists()
    return RepairPlan(status, needs_fits, needs_audit, not is_intact(store.report_path), bool(damaged))


def _require_source_files(study: Study) -> None:
    store = study.store
    paths = [store.assignments_path]
    feature_files = get_modality(study.settings.recipe.kind).feature_files
    for data in [store.training_data, *([store.test_data] if study.settings.test_set else [])]:
        paths += [data.description_path, data.arrays_path, *(data.directory / name for name in feature_files)]
    for path in paths:
        if not is_intact(path):
            remedy = "Restore it from a backup, or train again."
            raise InputError(f"{format_path(path)} is damaged or missing, and cannot be rebuilt. {remedy}")
    for path in filter(Path.exists, (*store.list_goal_paths(), store.class_names_path)):
        if not is_intact(path):
            remedy = "Restore it, or delete it and save that choice again."
            raise InputError(f"{format_path(path)} is damaged, and cannot be rebuilt. {remedy}")


def _recover_status(study: Study) -> Status:
    """The saved status, with the failed models that the results record, so that they stay left out."""
    status = read_saved_status(study.folder)
    failures: dict[str, str] = {}
    if not is_intact(get_status_path(study.folder)):
        for path in study.store.list_fold_paths():
            absent_models = study.settings.candidates.keys() - set(FoldResult.from_file(path).models)
            failures |= dict.fromkeys(sorted(absent_models), _UNKNOWN_FAILURE)
    if is_intact(summary_path := study.store.summary_path):
        failures |= read_json(summary_path)["failures"]
    return replace(status, failures=failures | status.failures)


def _has_all_fits(study: Study, status: Status) -> bool:
    """Also removes each fold whose saved models are damaged, since the runner fits only the folds that are absent."""
    settings = study.settings
    models = [name for name in settings.candidates if name not in (*status.failures, *settings.external_models)]
    splits = [(repeat, fold) for repeat, folds in enumerate(study.assignments) for fold in range(folds.max() + 1)]
    if settings.holdout:
        splits = splits[:1]

    def has_models(key: str) -> bool:
        return all(is_intact(study.store.get_fit_path(key, name)) for name in models)

    for repeat, fold in splits:
        if repeat == 0 and not has_models(format_split_key(repeat, fold)):  # only the first repeat's models are saved
            study.store.get_fold_path(repeat, fold).unlink(missing_ok=True)
    paths = [study.store.get_fold_path(*split) for split in splits]
    paths += _list_search_paths(study, [FINAL, *(format_split_key(*split) for split in splits)], status)
    return all(path.exists() for path in paths) and has_models(FINAL)


def _list_search_paths(study: Study, keys: list[str], status: Status) -> list[Path]:
    if study.settings.search is None:
        return []
    models = [model for model in study.settings.spaces if f"{model}{VARIANT_SEPARATOR}{TUNED}" not in status.failures]
    return [
        study.store.trial_counts_path,
        *(study.store.get_trials_path(key, model) for key in keys for model in models),
    ]


def _has_all_outputs(study: Study) -> bool:
    store = study.store
    if not all(map(is_intact, (store.ensembles_path, store.summary_path, store.bundle_path))):
        return False
    if (test_dataset := study.test_dataset) is not None and not (
        study.store.test_estimate_path.exists()
        and store.test_probabilities_path.exists()
        and is_intact(store.test_predictions_path, row_count=len(test_dataset))
    ):
        return False
    return is_intact(store.predictions_path, row_count=len(study.predictions))
