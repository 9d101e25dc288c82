"""A job's status, saved on disk so that any session or process can monitor and cancel the job."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Literal

from filelock import FileLock, Timeout

from dxlab.utils.errors import InputError
from dxlab.utils.faults import classify_fault, translate_faults
from dxlab.utils.files import DamagedFileError, MissingFileError, write_json
from dxlab.utils.serialization import Key, read_record, to_record

_ERROR_FILE_BYTES = 2_000


@dataclass(frozen=True)
class Status:
    state: Annotated[Literal["running", "done", "cancelled", "failed", "interrupted"], Key("state")] = "interrupted"
    progress: Annotated[float, Key("progress")] = 0.0
    seconds: Annotated[float, Key("seconds")] = 0.0
    seconds_left: Annotated[float | None, Key("seconds_left")] = None
    failures: Annotated[dict[str, str], Key("failures")] = field(default_factory=dict)  # by model
    error: Annotated[str, Key("error")] = ""
    # by candidate, the mean over the folds: for a grid over those fitted so far, and otherwise once all are
    aucs: Annotated[dict[str, float], Key("aucs")] = field(default_factory=dict)
    # the model that exhausted memory or crashed a worker even when run in isolation
    blocking_model: Annotated[str, Key("stuck", since=3)] = ""
    note: Annotated[str, Key("note", since=3)] = ""  # where it runs, if not on this machine
    embedded_fraction: Annotated[float | None, Key("embedded", since=5)] = None  # while a backbone embeds the images


def create_job_lock(folder: Path) -> FileLock:
    """Held for as long as a job runs; the system releases it if the process dies."""
    return FileLock(folder / "job.lock", thread_local=False)


@contextmanager
def acquire_job_lock(lock: FileLock, busy_message: str) -> Iterator[None]:
    """Acquire `lock`, which stays held after the block unless the block raises."""
    with translate_faults(), ExitStack() as undo:
        try:
            undo.enter_context(lock.acquire(timeout=0.5))
        except Timeout:
            raise InputError(busy_message) from None
        yield
        undo.pop_all()


def get_status_path(folder: Path) -> Path:
    return folder / "status.json"


def has_status(folder: Path) -> bool:
    return get_status_path(folder).exists()


def write_status(folder: Path, status: Status, *, durable: bool = True) -> None:
    write_json(get_status_path(folder), to_record(status), durable=durable)


def write_progress(folder: Path, status: Status) -> None:
    """An update that the next one supersedes, so it is not flushed, and is dropped if a reader blocks it."""
    with suppress(PermissionError):
        write_status(folder, status, durable=False)


def read_saved_status(folder: Path) -> Status:
    """Return the last saved status, without checking that its job is still running."""
    try:
        return read_record(Status, get_status_path(folder))
    except (DamagedFileError, MissingFileError) as error:  # a state, so that the job can still be listed and resumed
        return Status("failed", error=str(error))


def read_status(folder: Path) -> Status:
    status = read_saved_status(folder)
    if status.state != "running":
        return status
    try:
        with create_job_lock(folder).acquire(timeout=0):
            status = read_saved_status(folder)  # it may have ended just now
            if status.state != "running":
                return status
            with suppress(FileNotFoundError):
                if error := _get_error_path(folder).read_text("utf-8", "ignore").strip():
                    return replace(status, state="failed", error=error)
            return replace(status, state="interrupted")
    except Timeout:
        return status


def write_first_status(folder: Path, status: Status) -> None:
    """Also preallocate the error file, so that the job can record its failure on a full disk."""
    _get_error_path(folder).write_bytes(b" " * _ERROR_FILE_BYTES)
    write_status(folder, replace(status, state="running", seconds_left=None, error="", blocking_model="", note=""))


def write_last_status(folder: Path, status: Status) -> None:
    try:
        write_status(folder, status)
    except OSError as error:
        with _get_error_path(folder).open("r+b") as file:
            file.write((status.error or str(classify_fault(error) or error)).encode()[:_ERROR_FILE_BYTES])
        if not status.error:
            raise
    else:
        _get_error_path(folder).unlink(missing_ok=True)


def _get_error_path(folder: Path) -> Path:
    return folder / "stopped.txt"


def get_cancel_path(folder: Path) -> Path:
    return folder / "cancel"


def cancel_job(folder: Path) -> None:
    """Request cancellation from whichever process runs the job, and wait up to 10 seconds for it to stop."""
    if read_status(folder).state == "running":
        get_cancel_path(folder).touch()
        deadline = time.monotonic() + 10
        while read_status(folder).state == "running" and time.monotonic() < deadline:
            time.sleep(0.02)
