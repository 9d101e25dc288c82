"""`Job`: work whose status is saved in a directory, run in the foreground or in a server thread."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from dxlab.execution.executor import as_job, close_shared_pool
from dxlab.execution.stage import ProgressCallback
from dxlab.execution.status import (
    Status,
    acquire_job_lock,
    cancel_job,
    create_job_lock,
    get_cancel_path,
    write_first_status,
    write_last_status,
    write_progress,
    write_status,
)
from dxlab.utils.errors import InputError, format_error
from dxlab.utils.faults import MachineFault, translate_faults
from dxlab.utils.workspace import get_workspace, use_workspace

_STATUS_INTERVAL_SECONDS = 0.2
_log = logging.getLogger(__name__)
_background_jobs: set["Job"] = set()


class Job:
    """Locks `folder` on construction, so that the job shows as running before its first task."""

    def __init__(self, folder: Path, busy_message: str) -> None:
        self.folder = folder
        self._lock = create_job_lock(folder)
        self.is_shutting_down = False
        self.is_idle = False  # its tasks wait for those of other jobs
        self._last_write_time = 0.0
        self._workspace = get_workspace()
        with acquire_job_lock(self._lock, busy_message):
            self._status = self._prepare_status()
            get_cancel_path(folder).unlink(missing_ok=True)
            if self._status.state != "done":
                write_first_status(folder, self._status)

    def _prepare_status(self) -> Status:
        """Return the status to resume from. Called under the lock, since another session may have advanced the job."""
        raise NotImplementedError

    def _compute_results(self, report: ProgressCallback) -> None:
        raise NotImplementedError

    def _run_post_processing(self) -> None:
        """Called once the state is "done", so that the pages do not wait for it."""

    def run(self, on_progress: ProgressCallback | None = None) -> None:
        try:
            with use_workspace(self._workspace), as_job(is_idle=self.is_idle):
                if self._status.state != "done":
                    self._run_with_status(on_progress)
                if self._status.state == "done":
                    self._run_post_processing()
        finally:
            self._lock.release()

    def _run_with_status(self, on_progress: ProgressCallback | None) -> None:
        def report_status(status: Status) -> None:
            has_new_failures = status.failures != self._status.failures
            self._status = status
            if has_new_failures or time.monotonic() - self._last_write_time > _STATUS_INTERVAL_SECONDS:
                self._last_write_time = time.monotonic()
                (write_status if has_new_failures else write_progress)(self.folder, status)
            if on_progress:
                on_progress(status)

        try:
            with translate_faults("Finished work is kept, and resuming gives the same result."):
                self._compute_results(report_status)
            self._status = replace(self._status, state="done", progress=1.0, seconds_left=0.0, aucs={})
        except (CancelledError, KeyboardInterrupt) as stop:
            self._status = replace(self._status, state="interrupted" if self.is_shutting_down else "cancelled")
            if isinstance(stop, KeyboardInterrupt):
                raise
        except Exception as error:
            failures = self._status.failures if isinstance(error, MachineFault) else {}
            self._status = replace(self._status, state="failed", error=format_error(error), failures=failures)
            raise
        finally:
            with translate_faults():
                write_last_status(self.folder, self._status)

    def start(self, on_done: Callable[[], None] | None = None) -> None:
        def run() -> None:
            try:
                self.run()
                if on_done and self._status.state == "done" and not self.is_shutting_down:
                    with use_workspace(self._workspace):
                        on_done()
            except InputError as error:  # the page reads it from the status
                _log.warning("The job in %s stopped. %s", self.folder, error)
            except Exception:
                _log.exception("The job in %s failed", self.folder)
            finally:
                _background_jobs.discard(self)

        _background_jobs.add(self)
        threading.Thread(target=run, daemon=True).start()


def shut_down() -> None:
    """Stop this process's jobs, which keep their finished work, and its workers."""
    for job in list(_background_jobs):
        job.is_shutting_down = True
        with suppress(OSError):
            cancel_job(job.folder)
    close_shared_pool()
