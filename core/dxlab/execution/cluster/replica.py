"""A Dask worker's side: its copy of a job's files, and the processes that fit from it.

Fits run in dxlab's own worker processes, as they do locally. So results are identical, Cancel can kill them, and
when the job ends no memory holds its data. Errors are returned, since Dask logs the arguments of a call that raises.
"""

import pickle
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import CancelledError
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle

from dxlab.execution.executor import LocalPool, run_in_workspace
from dxlab.execution.task import Task
from dxlab.utils.faults import MachineFault, WorkerLost, classify_fault
from dxlab.utils.versions import read_versions

SHARED_DIRECTORY = Path("shared")  # in a replica, which is laid out as a workspace
_PACKAGES = ("dxlab", "numpy", "scipy", "pandas", "scikit-learn", "xgboost", "lightgbm", "catboost", "keras")
_CLEANUP_SCRIPT = (
    "import shutil, sys, time; sys.stdin.read(); time.sleep(2); shutil.rmtree(sys.argv[1], ignore_errors=True)"
)

FileChunk = tuple[str, bytes, bool]  # file name, content, and whether it is the first chunk


class SharedDirectory:
    """A placeholder for the shared directory among a task's arguments."""


class Logs(NamedTuple):
    """The logs that have changed. Responses can arrive out of order, so `number` is a sequence number."""

    replica: str
    number: int
    contents: dict[str, bytes]  # by file name


class Job(NamedTuple):
    id: str
    lease: float  # seconds without a heartbeat, after which its files are deleted
    log_pattern: str | None = None  # this and `modules` are as in `Cluster.replicate_files`
    modules: tuple[str, ...] = ()


class _Replica:
    def __init__(self, job: Job, worker: Any) -> None:
        self._log_pattern = job.log_pattern
        self.root = Path(tempfile.mkdtemp(prefix="dxlab-", dir=worker.local_directory))
        # However this process exits, its end of the pipe closes, and the cleanup process then deletes the files.
        command = [sys.executable, "-I", "-c", _CLEANUP_SCRIPT, str(self.root)]
        self._cleanup_process = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)
        self.pools = {False: LocalPool(worker.state.nthreads), True: LocalPool(1)}  # by whether it is for the GPU
        self.pools[False].warm_up(*job.modules)
        self.last_heartbeat = time.monotonic()
        self.is_complete = False
        self.ready_event = threading.Event()
        self._sent: dict[str, tuple[int, int]] = {}
        self._response_count = 0
        self._lock = threading.Lock()

    def read_logs(self) -> Logs:
        with self._lock:
            logs = {}
            for path in (self.root / SHARED_DIRECTORY).glob(self._log_pattern) if self._log_pattern else ():
                if self._sent.get(path.name) != (stamp := ((stat := path.stat()).st_size, stat.st_mtime_ns)):
                    self._sent[path.name], logs[path.name] = stamp, path.read_bytes()
            self._response_count += 1
            return Logs(self.root.name, self._response_count, logs)

    def close(self) -> None:
        for pool in self.pools.values():
            pool.close()
        self.ready_event.set()
        with self._lock, self._cleanup_process:
            shutil.rmtree(self.root, ignore_errors=True)
            self._cleanup_process.kill()


_replicas: dict[tuple[str, Job], _Replica] = {}
_ended: set[Job] = set()
_lock = threading.Lock()


def _ensure_replica(job: Job, worker: Any) -> _Replica:
    with _lock:
        if job in _ended:
            raise CancelledError
        if (key := (worker.address, job)) not in _replicas:
            _replicas[key] = _Replica(job, worker)
            threading.Thread(target=_wait_for_lease_expiry, args=(key, _replicas[key]), daemon=True).start()
        return _replicas[key]


def _wait_for_lease_expiry(key: tuple[str, Job], replica: _Replica) -> None:
    while key in _replicas and (remaining := replica.last_heartbeat + key[1].lease - time.monotonic()) > 0:
        time.sleep(min(remaining, 1))
    _remove_replica(key)


def _remove_replica(key: tuple[str, Job]) -> None:
    if replica := _replicas.pop(key, None):
        replica.close()


def send_heartbeat(job: Job, dask_worker: Any) -> Logs | MachineFault | None:
    """Renew the lease and return the changed logs, or None if the replica is incomplete."""
    try:
        replica = _ensure_replica(job, dask_worker)
        replica.last_heartbeat = time.monotonic()
        return replica.read_logs() if replica.is_complete else None
    except (OSError, CancelledError) as error:
        return classify_fault(error) or MachineFault(f"It cannot keep the data ({error}).")


def receive_chunks(job: Job, chunks: list[FileChunk], is_last: bool, dask_worker: Any) -> MachineFault | None:
    try:
        replica = _replicas[dask_worker.address, job]
        replica.last_heartbeat = time.monotonic()
        for name, content, is_start in chunks:
            (replica.root / name).parent.mkdir(parents=True, exist_ok=True)
            with (replica.root / name).open("wb" if is_start else "ab") as file:
                file.write(content)
    except KeyError:  # the job has ended, or the next heartbeat restarts the transfer
        return None
    except OSError as error:
        return classify_fault(error) or MachineFault(f"It cannot keep the data ({error.strerror}).")
    if is_last:
        replica.is_complete = True
        replica.ready_event.set()
    return None


def close_job(job: Job, dask_worker: Any) -> None:
    with _lock:
        _ended.add(job)
    _remove_replica((dask_worker.address, job))


def run(job: Job, call: bytes, is_for_gpu: bool) -> tuple[bytes, Logs] | Exception:
    """The Dask task. On a worker that has just joined, it waits for the files."""
    from distributed import get_worker

    try:
        replica = _ensure_replica(job, get_worker())
        replica.ready_event.wait()
        return replica.pools[is_for_gpu].submit(_execute_task, replica.root, call).result(), replica.read_logs()
    except CancelledError:
        return WorkerLost("A worker of the cluster lost touch with this machine.")
    except Exception as error:
        return classify_fault(error) or error


def _execute_task(root: Path, call: bytes) -> bytes:
    """Calls and results stay pickled in Dask's processes, which therefore load none of the libraries."""
    task: Task = pickle.loads(call)
    arguments = tuple(root / SHARED_DIRECTORY if each is SharedDirectory else each for each in task.arguments)
    return cloudpickle.dumps(run_in_workspace(root, root, replace(task, arguments=arguments).run))


def get_package_versions() -> dict[str, str]:
    """Return the versions of the packages that affect results."""
    return read_versions(_PACKAGES)
