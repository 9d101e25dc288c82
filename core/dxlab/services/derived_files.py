"""Rewriting the files that derive from a study's goals, class names and audit."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from filelock import FileLock

from dxlab.models.registry import AUTO
from dxlab.results.assembly import assemble_model
from dxlab.results.current_summary import update_summary
from dxlab.results.reserved_scores import build_test_predictions
from dxlab.results.scored_study import ScoredStudy
from dxlab.results.summary import build_predictions_table
from dxlab.utils.faults import translate_faults
from dxlab.utils.files import read_json, to_json_bytes, write_atomically, write_json
from dxlab.utils.spreadsheet import to_csv_bytes

_SAVE_TIMEOUT_SECONDS = 20
_SAVE_REMEDY = "Some of the study's files may be out of date. Saving again rewrites them."


@contextmanager
def lock_derived_files(study: ScoredStudy) -> Iterator[None]:
    """Exclude other threads and processes that change a source or write a derived file."""
    study.require_writable()  # before the lock, which would create a deleted study's directory again
    with FileLock(study.store.derived_lock_path):
        study.require_writable()
        yield


def wait_for_saves(study: ScoredStudy) -> None:
    """Let a save in progress finish, since it would write its remaining files into a deleted study."""
    with suppress(OSError), FileLock(study.store.derived_lock_path, timeout=_SAVE_TIMEOUT_SECONDS):
        pass


@contextmanager
def change_source(study: ScoredStudy) -> Iterator[None]:
    """Wrap the write of a goal or of the class names; the derived files are rewritten under the same lock."""
    with translate_faults(_SAVE_REMEDY), lock_derived_files(study):
        yield
        study.store.derived_stamp_path.unlink(missing_ok=True)
        _write_files(study, None, with_report=True, thorough=False)


def save_audit(study: ScoredStudy, results: dict[str, Any]) -> None:
    """Under the lock, since saving a goal rewrites the same file's subgroups."""
    with lock_derived_files(study):
        write_json(study.store.audit_path, results)


def write_derived_files(
    study: ScoredStudy, *, summary: dict[str, Any] | None = None, with_report: bool = True, thorough: bool = False
) -> None:
    """Bring every derived file up to date with the saved goals, the class names and the audit.

    `summary` replaces the saved one when training ends. `thorough` is as in `write_report`.
    """
    with lock_derived_files(study):
        _write_files(study, summary, with_report=with_report, thorough=thorough)


def _write_files(study: ScoredStudy, summary: dict[str, Any] | None, *, with_report: bool, thorough: bool) -> None:
    stamp_path = study.store.derived_stamp_path
    audit = study.audit
    stamp = to_json_bytes(
        [study.revision.serialize_goals(), study.dataset.class_titles, study.revision.feature_labels, audit]
    )
    try:
        if summary is not None or not stamp_path.exists() or stamp_path.read_bytes() != stamp:
            stamp_path.unlink(missing_ok=True)
            _write_results(study, summary or read_json(study.store.summary_path), audit)
            write_atomically(stamp_path, stamp)
        if with_report:
            from dxlab.reporting.page import write_report  # lazy, since it loads Plotly

            write_report(study, thorough=thorough)
    except BaseException:
        # `resume` writes a missing report, and with it any file that is out of date.
        study.store.report_path.unlink(missing_ok=True)
        raise


def _write_results(study: ScoredStudy, saved_summary: dict[str, Any], audit: dict[str, Any] | None) -> None:
    store = study.store
    revision = study.revision
    held_out = study.require_held_out()
    summary = update_summary(saved_summary, study, revision)
    if "test_estimate" in summary:  # before the bundle, whose card quotes it
        write_json(store.test_estimate_path, summary["test_estimate"])
        write_atomically(store.test_predictions_path, to_csv_bytes(build_test_predictions(study)))
    if audit is not None and audit != read_json(store.audit_path):
        write_json(store.audit_path, audit)
    model = assemble_model(study, AUTO, held_out, study.read_ensembles()[AUTO], study.get_goal())
    write_atomically(store.bundle_path, model.to_bytes())
    predictions = build_predictions_table(held_out, study.dataset, dict(revision.goals))
    # Each fold has one threshold, so it is formatted once and not for every row.
    predictions["threshold"] = predictions["threshold"].astype("category").cat.rename_categories(str)
    write_atomically(store.predictions_path, to_csv_bytes(predictions))
    write_json(store.summary_path, summary)
