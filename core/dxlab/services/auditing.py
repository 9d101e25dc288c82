"""Running an audit as a job, and reading what it has found so far."""

import hashlib
import json
import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from dxlab.auditing import confounder_probes, kernel_test, leakage, permutation_test, stopping
from dxlab.auditing.attention import list_attention_models, measure_attention_outside
from dxlab.auditing.context import AuditContext, AuditOptions
from dxlab.auditing.covariates import list_covariates
from dxlab.auditing.outcome import summarise_audit
from dxlab.execution.checkpointed_stage import CheckpointedStage, CheckpointedTask
from dxlab.execution.executor import Executor
from dxlab.execution.stage import ProgressCallback
from dxlab.execution.status import Status, read_saved_status
from dxlab.execution.task import Resources, Task
from dxlab.model_selection.cost import require_memory
from dxlab.model_selection.settings import Settings
from dxlab.services.derived_files import save_audit
from dxlab.services.study import Study
from dxlab.services.study_job import StudyJob
from dxlab.storage.integrity import is_intact
from dxlab.utils.errors import InputError, format_error, require_type
from dxlab.utils.files import read_json, write_json
from dxlab.utils.serialization import read_record, to_record

_LEARNING_CURVE_FRACTIONS = (0.2, 0.4, 0.6, 0.8)

AuditTest = tuple[str, Callable[..., Any], tuple]  # its name, a function of the context, and its other arguments


def _measure_attention(context: AuditContext, model: str) -> dict[str, Any]:
    return measure_attention_outside(context.study, model)


def list_audit_tests(context: AuditContext) -> Iterator[AuditTest]:
    """Yield the fastest tests first, so that the page shows results early."""
    study, covariates = context.study, list(list_covariates(context.dataset, context.study.settings.recipe))
    if context.options.is_adaptive and study.settings.adjust_for is None:  # the kernel test cannot match
        yield stopping.KERNEL_TEST, kernel_test.run_kernel_test, ()
    yield from ((f"shortcut {name}", confounder_probes.assess_covariate, (name,)) for name in covariates)
    yield from (
        (f"left-out {name}", confounder_probes.leave_strata_out, (name,))
        for name in covariates
        if name.startswith("column")
    )
    yield from ((f"attention {name}", _measure_attention, (name,)) for name in list_attention_models(study))
    yield from (
        (f"leaks {name}", leakage.score_leaky_protocols, (name == "shuffled",)) for name in ("true", "shuffled")
    )
    draws = range(3 if len(context.dataset) <= 500 else 1)
    yield from (
        (f"thinned {fraction} {draw}", permutation_test.run_subsampled, (fraction, draw))
        for fraction in _LEARNING_CURVE_FRACTIONS
        for draw in draws
    )
    yield "thinned 1.0 0", permutation_test.run_subsampled, (1.0, 0)
    yield "real", permutation_test.run_permutation, (0,)
    yield from (
        (f"shuffle {n}", permutation_test.run_permutation, (n,)) for n in range(1, context.options.max_shuffles + 1)
    )


def _get_test_path(context: AuditContext, name: str) -> Path:
    if name.startswith(("thinned", "leaks")):
        name += context.describe_illustration_models()
    elif name.startswith(("real", "shuffle")) and context.options.is_adaptive:
        name += " of drafts"
    key = hashlib.sha256(f"{context.is_full_procedure} {name}".encode()).hexdigest()[:24]
    return context.study.store.get_audit_test_path(key)


def read_last_options(study: Study) -> AuditOptions:
    path = study.store.audit_options_path
    return read_record(AuditOptions, path) if path.exists() else AuditOptions()


def read_partial_audit(study: Study) -> dict[str, Any]:
    context = _load_context(study.folder, study.id, read_last_options(study))
    return summarise_audit(context, _read_finished_tests(context), {})


def _read_finished_tests(context: AuditContext) -> dict[str, Any]:
    paths = {name: _get_test_path(context, name) for name, _, _ in list_audit_tests(context)}
    return {name: read_json(path) for name, path in paths.items() if path.exists()}


@lru_cache(maxsize=1)
def _load_context(folder: Path, study_id: str, options: AuditOptions) -> AuditContext:
    return AuditContext(Study(folder), options)


def _run_test(
    folder: Path, study_id: str, options: AuditOptions, function: Callable[..., Any], arguments: tuple
) -> Any:
    return json.loads(json.dumps(function(_load_context(folder, study_id, options), *arguments), allow_nan=False))


class AuditStage(CheckpointedStage):
    def __init__(self, context: AuditContext, executor: Executor) -> None:
        study, self.context = context.study, context
        memory = require_memory(context.dataset, context.settings, executor)
        self.resources = Resources(memory=memory, gpu=bool(context.settings.architectures))
        tasks = []
        for name, test, arguments in list_audit_tests(context):
            resources = replace(self.resources, gpu=True) if test is _measure_attention else self.resources
            task = Task(_run_test, (study.folder, study.id, context.options, test, arguments), resources)
            tasks.append(CheckpointedTask(name, _get_test_path(context, name), task))
        super().__init__(study.store.audit_directory, tasks, executor)
        self._results = _read_finished_tests(context)

    def submit_next(self) -> bool:
        needed = stopping.count_needed_permutations(self.context, self._results)
        self.pending = deque(task for task in self.pending if stopping.is_test_needed(task.name, needed))
        is_undecided = any(task.name == stopping.KERNEL_TEST for task in self.running.values())
        if is_undecided and self.pending and not stopping.is_test_needed(self.pending[0].name, 0):
            return False
        return super().submit_next()

    def measure_progress(self) -> tuple[float, float | None]:
        if not self.context.options.is_adaptive:
            return super().measure_progress()
        # The tests that were dropped took no time, and would make the rest look fast.
        remaining = len(self.pending) + len(self.running)
        return 1 - remaining / max(1, remaining + len(self._results)), None

    def collect_result(self, future: Future, task: CheckpointedTask) -> None:
        if error := future.exception():  # the other tests continue
            self.failures[task.name] = format_error(error)
        else:
            super().collect_result(future, task)
            self._results[task.name] = future.result()

    def finalize_results(self) -> None:
        path = self.context.study.store.audit_path
        if "real" in self.failures and path.exists():  # without this run there is no verdict
            raise InputError(
                f"The run on the true labels failed, so the earlier audit is kept. {self.failures['real']}"
            )
        results = summarise_audit(self.context, _read_finished_tests(self.context), self.failures)
        save_audit(self.context.study, results)


class AuditJob(StudyJob):
    """Tests that an earlier run finished are kept, so a rerun resumes, or adds permutations.

    An earlier `audit.json` stays until this run has finished.
    """

    def __init__(self, study: Study, options: AuditOptions, scheduler: str | Path | None = None) -> None:
        study.require_finished()
        self._context = AuditContext(study, options)
        super().__init__(study, study.store.audit_directory, "The audit is running already.", None, scheduler)

    def _prepare_status(self) -> Status:
        for path in self.study.store.list_audit_test_paths():
            if not is_intact(path):
                path.unlink()
        write_json(self.study.store.audit_options_path, to_record(self._context.options))
        return Status()

    def _compute_on(self, executor: Executor, report: ProgressCallback) -> None:
        AuditStage(self._context, executor).run(report)

    def _get_fit_settings(self) -> Settings:
        return self._context.settings

    def _list_input_paths(self) -> list[Path]:
        return self.study.store.list_audit_input_paths(list_attention_models(self.study))


def start_idle_audit(study: Study) -> None:
    """Audit a study that has just finished, with tasks that yield to those of every other job."""
    with suppress(InputError):  # it was cancelled or deleted, or the user was faster
        if os.environ.get("DXLAB_AUTO_AUDIT") != "off" and study.audit_status is None:
            job = AuditJob(study, AuditOptions())
            job.is_idle = True
            job.start()


def audit(
    study: Study,
    *,
    shuffles: int | None = None,
    full: bool = False,
    scheduler: str | Path | None = None,
    on_progress: ProgressCallback | None = None,
) -> dict[str, Any]:
    """Run a permutation test, confounder probes, leaky protocols and a learning curve on `study`.

    Tests that an earlier audit finished are reused. The result is saved as `audit.json`, and added to the report.

    Args:
        study: A finished study.
        shuffles: The number of runs of the procedure on permuted labels, from 19 to 9,999. By default a faster
            kernel test comes first, and up to 39 runs with fewer trees follow only while the answer is open.
        full: Rerun the networks, searches and comparisons too, and not only the fast models.
        scheduler: The address of a Dask cluster, or its scheduler file. By default, this machine.
        on_progress: Called with the job's `Status` as it advances.

    Returns:
        The content of `audit.json`: `verdict`, `is_sound`, `findings`, and the results of each kind of test. A test
        that failed is listed under `failures`.

    Raises:
        InputError: If `study` is unfinished or read-only, `shuffles` is out of range, an audit is running, this one is
            cancelled, or memory, disk space or the cluster fails.
    """
    require_type("study", study, Study, "`dxlab.open_study`")
    AuditJob(study, AuditOptions(shuffles, full), scheduler).run(on_progress)
    if study.audit is None or read_saved_status(study.store.audit_directory).state != "done":
        raise InputError("The audit was cancelled. Run it again to finish it.")
    return study.audit
