"""`Stage`: one phase of a job, which submits tasks until none remain or the job is cancelled."""

import math
import time
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from pathlib import Path
from typing import Any

from dxlab.execution.executor import Executor, get_max_concurrency
from dxlab.execution.status import Status, get_cancel_path
from dxlab.execution.task import Resources
from dxlab.utils.faults import MachineFault, WorkerLost

_POLL_SECONDS = 0.1


ProgressCallback = Callable[[Status], None]


class Stage:
    """Saved results are reused, so a rerun resumes. `span` is the stage's (start, stop) range of job progress."""

    resources = Resources()  # that its largest task needs

    def __init__(self, folder: Path, executor: Executor, previous_status: Status, span: tuple[float, float]) -> None:
        self.folder, self.executor, self.span = folder, executor, span
        self.failures = dict(previous_status.failures)
        self.fraction_done = 0.0
        self.started = time.monotonic() - previous_status.seconds
        self.running: dict[Future, Any] = {}
        self.blocking_model = ""
        self._concurrency_limit: float = math.inf
        self._isolated_future: Future | None = None
        self._report: ProgressCallback = lambda status: None

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self.started

    def run(self, report: ProgressCallback) -> None:
        self._report = report
        try:
            while self._fill_queue():
                if get_cancel_path(self.folder).exists():
                    raise CancelledError
                for future in wait(self.running, _POLL_SECONDS, FIRST_COMPLETED).done:
                    if isinstance(fault := future.exception(), WorkerLost):
                        self._reduce_concurrency(future, fault)
                    elif isinstance(fault, MachineFault | CancelledError):
                        raise fault
                    else:
                        self.collect_result(future, self.running.pop(future))
                report(self.get_status())
        finally:
            self.executor.abort_tasks(self.running)
        self.finalize_results()
        report(self.get_status())

    def _fill_queue(self) -> bool:
        while len(self.running) < min(self.get_max_concurrency(), self._concurrency_limit) and self.submit_next():
            self._isolated_future = next(iter(self.running), None) if self._concurrency_limit == 1 else None
        return bool(self.running)

    def _reduce_concurrency(self, future: Future, fault: WorkerLost) -> None:
        """Retry at half the concurrency, as tasks may compete for memory. Skipping one would change the result."""
        task = self.running.pop(future)
        if future is self._isolated_future and (model := self.get_task_model(task)) is not None:
            self.blocking_model = model
            self._report(self.get_status())
            raise WorkerLost(
                f"It stopped on {self.get_model_title(model)}. {fault}" if model else str(fault)
            ) from fault
        self._concurrency_limit = max(1, min(self._concurrency_limit, self.executor.workers) // 2)
        self.requeue_task(task)

    def record_failure(self, name: str, reason: str) -> None:
        """Report the failure immediately, so that a resumed run is consistent with the results saved after it."""
        self.failures[name] = reason
        self._report(self.get_status())

    def get_status(self) -> Status:
        fraction, seconds_left = self.measure_progress()
        start, stop = self.span
        self.fraction_done = max(self.fraction_done, fraction)
        progress = start + (stop - start) * self.fraction_done
        return Status(
            "running", progress, self.elapsed, seconds_left, dict(self.failures), blocking_model=self.blocking_model
        )

    def get_max_concurrency(self) -> int:
        return get_max_concurrency(self.resources, self.executor)

    def submit_next(self) -> bool:
        """Add one task to `running`. Return False if none remains."""
        raise NotImplementedError

    def requeue_task(self, task: Any) -> None:
        raise NotImplementedError

    def get_task_model(self, task: Any) -> str | None:
        """Return the model of `task`: empty if it has none, and None if `requeue_task` would split the task."""
        return ""

    def get_model_title(self, model: str) -> str:
        return model

    def collect_result(self, future: Future, task: Any) -> None:
        raise NotImplementedError

    def measure_progress(self) -> tuple[float, float | None]:
        """Return the fraction completed and the estimated seconds remaining."""
        raise NotImplementedError

    def finalize_results(self) -> None:
        """Called once every task has completed."""
