"""The executor for a Dask cluster. No file system is shared: each worker receives the job's files once."""

import pickle
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import CancelledError, Future, InvalidStateError
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import cloudpickle
import dask.config
from distributed import Client, KilledWorker

from dxlab.execution.cluster import replica
from dxlab.execution.executor import Executor
from dxlab.execution.task import Task
from dxlab.utils.errors import InputError, format_count
from dxlab.utils.faults import MachineFault, WorkerLost
from dxlab.utils.files import write_atomically

_GPU = "GPU"  # the Dask resource that GPU workers declare
_BATCH_BYTES = 8 * 2**20
_MAX_CONCURRENT_UPLOADS = 8
_CONNECT_TIMEOUT_SECONDS = 10
_MONITOR_INTERVAL_SECONDS = 1.0
_LOG_INTERVAL_SECONDS = 0.5
_UNKNOWN_MEMORY = 1e18
_SCHEDULER_LOST_MESSAGE = "The cluster's scheduler can no longer be reached."


class Cluster(Executor):
    def __init__(self, address: str) -> None:
        self.address = address
        if address.startswith("tls") and not all(
            dask.config.get(f"distributed.comm.tls.{name}") for name in ("ca-file", "client.cert")
        ):
            raise InputError(
                f"{address} needs certificates. Set distributed.comm.tls.ca-file, client.cert and client.key in Dask's "
                "configuration. Only an address that starts with tcp:// sends the data unencrypted."
            )
        try:
            self._client = Client(address, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)
        except (OSError, RuntimeError, ValueError) as error:
            raise MachineFault(
                f"No Dask scheduler answers at {address} ({str(error).partition(chr(10))[0]}). "
                "Check the address, that it runs, and any certificates."
            ) from error
        self._job = replica.Job(uuid.uuid4().hex, dask.config.get("dxlab.lease", 60))
        self._closing = threading.Event()
        self._lock = threading.RLock()
        self._upload_semaphore = threading.Semaphore(_MAX_CONCURRENT_UPLOADS)
        self._pending: dict[Future, Any] = {}
        self._gpu_calls: dict[Future, bytes] = {}  # of the pending tasks that require a GPU
        self._log_numbers: dict[tuple[str, str], int] = {}
        self._directory: Path | None = None
        self._fault: Exception | None = None
        self._refresh_capacity()

    def _refresh_capacity(self) -> None:
        if self._client.status != "running":
            raise MachineFault(_SCHEDULER_LOST_MESSAGE)
        self._worker_info: dict[str, dict] = self._client.scheduler_info(n_workers=-1)["workers"]
        limits = [member["memory_limit"] or _UNKNOWN_MEMORY for member in self._worker_info.values()] or [
            _UNKNOWN_MEMORY
        ]
        self.workers = max(1, sum(member["nthreads"] for member in self._worker_info.values()))
        self.memory, self.largest_memory = sum(limits), max(limits)
        self._gpu_count = sum(_GPU in member["resources"] for member in self._worker_info.values())

    def has_gpu_workers(self) -> bool:
        return self._gpu_count > 0

    def describe_capacity(self) -> str:
        if not self._worker_info:
            return f"Waiting for a worker to join {self.address}."
        gpus = f" and {format_count(self._gpu_count, 'GPU')}" if self._gpu_count else ""
        return f"On {format_count(self.workers, 'core')}{gpus} of the cluster at {self.address}."

    def replicate_files(
        self,
        folder: Path,
        files: Mapping[Path, Path],
        *,
        has_live_logs: bool,
        log_pattern: str | None = None,
        modules: Iterable[str] = (),
    ) -> None:
        """Start copying `files` to each worker. Call this before submitting any task.

        Args:
            folder: Among a task's arguments, it is replaced by `replica.SHARED_DIRECTORY` on the worker.
            files: The local path of each file, by its relative path in a worker's replica.
            has_live_logs: Whether running tasks write logs, which are then polled twice a second.
            log_pattern: A glob relative to `folder`. Matching files that tasks write are copied back.
            modules: Imported by each worker process while the files arrive.
        """
        self._directory, self._files = folder, files
        self._job = self._job._replace(log_pattern=log_pattern, modules=tuple(modules))
        self._poll_interval = min(self._job.lease / 10, _LOG_INTERVAL_SECONDS if has_live_logs else self._job.lease)
        threading.Thread(target=self._monitor_cluster, daemon=True).start()

    def submit_task(self, task: Task) -> Future:
        marked = [
            replica.SharedDirectory if isinstance(a, Path) and a == self._directory else a for a in task.arguments
        ]
        call = cloudpickle.dumps(replace(task, arguments=tuple(marked)))
        future: Future = Future()
        future.set_running_or_notify_cancel()
        self._send_task(future, call, is_for_gpu=task.resources.gpu and self._gpu_count > 0)
        return future

    def _send_task(self, future: Future, call: bytes, *, is_for_gpu: bool) -> None:
        with self._lock:
            if self._fault:
                raise self._fault
            try:
                sent = self._client.submit(
                    replica.run, self._job, call, is_for_gpu, pure=False, resources={_GPU: 1} if is_for_gpu else None
                )
            except Exception as error:  # Dask has no type for a client that has lost its scheduler
                raise MachineFault(_SCHEDULER_LOST_MESSAGE) from error
            self._pending[future] = sent
            if is_for_gpu:
                self._gpu_calls[future] = call
        sent.add_done_callback(partial(self._collect_result, future))

    def _resubmit_gpu_tasks(self) -> None:
        """Dask holds a task forever once no worker has its resource, so these are sent again without it."""
        with self._lock:
            for future in list(self._gpu_calls):
                call = self._gpu_calls.pop(future)
                superseded = self._pending[future]
                self._send_task(future, call, is_for_gpu=False)
                superseded.release()

    def abort_tasks(self, futures: Iterable[Future]) -> None:
        """Only resolves `futures`: a job aborts as it ends, and `close` then kills the running fits."""
        for future in list(futures):
            self._resolve_future(future, CancelledError())

    def close(self) -> None:
        self._closing.set()
        self.abort_tasks(self._pending)
        if self._directory is not None:
            with suppress(Exception):  # an unreachable worker deletes the files when their lease expires
                self._client.run(
                    replica.close_job, self._job, on_error="ignore", callback_timeout=_CONNECT_TIMEOUT_SECONDS
                )
        with suppress(Exception):
            self._client.close(timeout=2)

    def _is_current(self, future: Future, sent: Any) -> bool:
        """False once `future` is resolved, or its task has been resubmitted."""
        with self._lock:
            return self._pending.get(future) is sent

    def _collect_result(self, future: Future, sent: Any) -> None:
        if not self._is_current(future, sent):
            return
        try:
            response = sent.result()
        except KilledWorker:
            response = WorkerLost("Several workers of the cluster died on one task.")
        except Exception as error:
            is_lost = isinstance(error, CancelledError | OSError)
            response = MachineFault(_SCHEDULER_LOST_MESSAGE if is_lost else f"The cluster cannot run dxlab ({error}).")
        if not self._is_current(future, sent):  # resubmitted while its result was being fetched
            return
        try:
            if isinstance(response, Exception):
                raise response
            self._save_logs(response[1])
            self._resolve_future(future, None, pickle.loads(response[0]))
        except Exception as error:
            self._resolve_future(future, error)

    def _resolve_future(self, future: Future, error: Exception | None, result: Any = None) -> None:
        with self._lock:
            self._gpu_calls.pop(future, None)
            if (sent := self._pending.pop(future, None)) is not None:
                sent.release()
        with suppress(InvalidStateError):
            future.set_exception(error) if error else future.set_result(result)

    def _fail_pending_tasks(self, fault: Exception) -> None:
        with self._lock:
            self._fault = self._fault or fault
            for future in list(self._pending):
                self._resolve_future(future, self._fault)

    def _monitor_cluster(self) -> None:
        """Run one monitor thread per worker, so that an unresponsive worker blocks no other."""
        monitors: dict[str, threading.Thread] = {}
        while True:
            for address in self._worker_info:
                if address not in monitors or not monitors[address].is_alive():
                    monitors[address] = threading.Thread(target=self._monitor_worker, args=(address,), daemon=True)
                    monitors[address].start()
            if self._closing.wait(_MONITOR_INTERVAL_SECONDS):
                return
            try:
                self._refresh_capacity()
                if not self._gpu_count:
                    self._resubmit_gpu_tasks()
            except Exception:
                return self._fail_pending_tasks(MachineFault(_SCHEDULER_LOST_MESSAGE))

    def _monitor_worker(self, address: str) -> None:
        try:
            remote, local = self._call_worker(address, replica.get_package_versions), replica.get_package_versions()
            if mismatches := [
                f"{name} {remote.get(name)}, not {local[name]}" for name in local if remote.get(name) != local[name]
            ]:
                raise MachineFault(f"It has {'; '.join(mismatches)}. Install the same versions as here.")
            while address in self._worker_info and not self._closing.is_set():
                if (logs := self._call_worker(address, replica.send_heartbeat, self._job)) is None:
                    self._send_files(address)
                else:
                    self._save_logs(logs)
                    self._closing.wait(self._poll_interval)
        except ConnectionError:  # Dask reassigns its tasks; if it is still connected, its monitor restarts
            pass
        except MachineFault as fault:
            self._fail_pending_tasks(MachineFault(f"The worker {address} cannot be used. {fault}"))
        except Exception as error:
            self._fail_pending_tasks(error)

    def _send_files(self, address: str) -> None:
        for chunks, is_last in _batch_file_chunks(self._files):
            if self._closing.is_set():
                return
            with self._upload_semaphore:
                self._call_worker(address, replica.receive_chunks, self._job, chunks, is_last)

    def _call_worker(self, address: str, function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            response = self._client.run(function, *arguments, workers=[address])[address]
        except ImportError as error:
            raise MachineFault(f"It lacks dxlab or one of its libraries ({error}).") from error
        except Exception as error:
            raise ConnectionError from error
        if isinstance(response, MachineFault):
            raise response
        return response

    def _save_logs(self, logs: replica.Logs) -> None:
        assert self._directory is not None
        log_directory = self._directory / Path(self._job.log_pattern or "").parent
        with self._lock:
            for name, content in logs.contents.items():
                if not self._closing.is_set() and logs.number > self._log_numbers.get((logs.replica, name), 0):
                    self._log_numbers[logs.replica, name] = logs.number
                    write_atomically(log_directory / Path(name).name, content, durable=False)


def _batch_file_chunks(files: Mapping[Path, Path]) -> Iterator[tuple[list[replica.FileChunk], bool]]:
    """Yield (chunks, is_last) in batches of `_BATCH_BYTES`, which combine small files and split large ones."""
    chunks: list[replica.FileChunk] = []
    free_bytes = _BATCH_BYTES
    for name, path in files.items():
        with path.open("rb") as file:
            is_start = True
            while (content := file.read(free_bytes)) or is_start:
                chunks.append((name.as_posix(), content, is_start))
                is_start = False
                free_bytes -= len(content)
                if not free_bytes:
                    yield chunks, False
                    chunks, free_bytes = [], _BATCH_BYTES
    yield chunks, True
