"""`Executor`, and its implementations on this machine's warm worker processes."""

import atexit
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol

import loky

from dxlab.execution.fair_queue import IDLE, INTERACTIVE, JOB, FairQueue
from dxlab.execution.machine import get_total_memory
from dxlab.execution.task import Resources, Task
from dxlab.execution.worker import Worker
from dxlab.utils.faults import WorkerLost
from dxlab.utils.workspace import get_owner_workspace, get_workspace, use_workspace

_MAX_WORKERS = 8  # each holds about 300 MB of libraries
_SPARE_DELAY_SECONDS = 1.0  # how long an interactive task waits before the spare worker takes it
USABLE_MEMORY_FRACTION = 0.8
_priority = ContextVar("priority", default=INTERACTIVE)


class Capacity(Protocol):
    @property
    def workers(self) -> int: ...

    @property
    def memory(self) -> float:
        """In bytes, for all workers together."""

    @property
    def largest_memory(self) -> float:
        """In bytes, the maximum available to one worker."""


def get_max_concurrency(resources: Resources, capacity: Capacity) -> int:
    """Return how many tasks that each need `resources` may be submitted at once. Some workers may stay idle."""
    task_count = min(USABLE_MEMORY_FRACTION * capacity.memory / resources.memory, capacity.workers / resources.threads)
    # A short queue keeps the workers busy, and lets other jobs' tasks in between.
    return 2 * capacity.workers if task_count >= capacity.workers else max(1, int(task_count))


class Executor:
    """Runs tasks in other processes, and has a `Capacity`. Callers keep within `get_max_concurrency`."""

    workers: int
    memory: float
    largest_memory: float

    def submit_task(self, task: Task) -> Future:
        """Queue `task` for a worker that has its resources."""
        raise NotImplementedError

    def abort_tasks(self, futures: Iterable[Future]) -> None:
        """Cancel the tasks of `futures`, including running ones."""
        raise NotImplementedError

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future:
        """Queue a call that needs the default resources."""
        return self.submit_task(Task(function, arguments))

    def count_workers(self, resources: Resources) -> int:
        """Return the number of workers to assume in a time estimate for tasks that need `resources`."""
        return self.workers

    def has_gpu_workers(self) -> bool:
        """Return whether tasks that prefer a GPU run apart from the others."""
        return False


@contextmanager
def as_job(*, is_idle: bool = False) -> Iterator[None]:
    """Give the tasks submitted in this context a lower priority than a page's interactive tasks."""
    token = _priority.set(IDLE if is_idle else JOB)
    try:
        yield
    finally:
        _priority.reset(token)


class _PoolFuture(Future):
    def __init__(self, pool: "LocalPool", *call: Any) -> None:
        super().__init__()
        self.pool = pool
        self.call = call
        self.is_aborted = False
        self.worker: Worker | None = None  # while it runs


@dataclass
class _WorkerSlot:
    """One dispatch thread's worker, which starts on demand."""

    environment: Mapping[str, str]
    is_spare: bool = False
    is_busy: bool = False
    worker: Worker | None = None

    def close_worker(self) -> None:
        worker, self.worker = self.worker, None
        if worker:
            worker.close()


class LocalPool(Executor):
    """Each worker has its own dispatch thread, so that killing or losing one affects no other task.

    With `has_spare`, an extra worker starts on demand for interactive tasks that are queued behind long fits.
    `environments` holds additional environment variables for each worker.
    """

    def __init__(
        self, workers: int | None = None, *, has_spare: bool = False, environments: Sequence[Mapping[str, str]] = ()
    ) -> None:
        self.workers = workers or min(loky.cpu_count(), _MAX_WORKERS)
        self.memory = self.largest_memory = get_total_memory()
        self._queue: FairQueue[_PoolFuture] = FairQueue()
        self._unfinished: set[Future] = set()
        self._condition = threading.Condition()
        self._is_closed = False
        self._slots = [_WorkerSlot(each) for each in environments or [{}] * self.workers]
        self._slots += [_WorkerSlot({}, is_spare=True)] * has_spare
        self._threads = [
            threading.Thread(target=self._dispatch_tasks, args=(slot,), daemon=True) for slot in self._slots
        ]
        for thread in self._threads:
            thread.start()
        atexit.register(self.close)

    def submit_task(self, task: Task) -> Future:
        """The pool's workers are identical, so `task.resources` is not consulted."""
        directory = get_workspace().absolute()
        future = _PoolFuture(self, get_owner_workspace().absolute(), directory, task.run)
        with self._condition:
            if self._is_closed:
                raise CancelledError
            self._unfinished.add(future)
            self._queue.add_task(future, directory, _priority.get())
            self._condition.notify_all()
        return future

    def abort_tasks(self, futures: Iterable[Future]) -> None:
        """Ignores the futures of other pools."""
        with self._condition:
            for future in list(futures):
                if isinstance(future, _PoolFuture) and future.pool is self and not future.cancel():
                    future.is_aborted = True
                    if future.worker:
                        future.worker.kill()

    def warm_up(self, *modules: str) -> None:
        for _ in range(self.workers):
            self.submit(_import_modules, modules)

    def close(self) -> None:
        atexit.unregister(self.close)
        with self._condition:
            self._is_closed = True
            self.abort_tasks(self._unfinished)
            self._condition.notify_all()
        for thread in self._threads:
            thread.join()

    def _dispatch_tasks(self, slot: _WorkerSlot) -> None:
        while task := self._wait_for_task(slot.is_spare):
            resolve = None
            if task.set_running_or_notify_cancel():
                try:
                    resolve = partial(task.set_result, self._run_with_retry(task, slot))
                except BaseException as error:
                    resolve = partial(task.set_exception, CancelledError() if task.is_aborted else error)
            with self._condition:
                self._queue.finish_task(task)
                self._unfinished.discard(task)
            if resolve:
                resolve()
            del task, resolve  # an idle thread must not retain patient data
        with self._condition:
            slot.close_worker()

    def _wait_for_task(self, is_spare: bool) -> _PoolFuture | None:
        with self._condition:
            while True:
                waited = self._queue.get_interactive_wait(self.workers) if is_spare else _SPARE_DELAY_SECONDS
                if waited is not None and waited >= _SPARE_DELAY_SECONDS and (task := self._queue.take_task()):
                    return task
                if self._is_closed:
                    return None
                self._condition.wait(_SPARE_DELAY_SECONDS - waited if is_spare and waited is not None else None)

    def _run_with_retry(self, task: _PoolFuture, slot: _WorkerSlot) -> Any:
        # One retry distinguishes a task that crashes its worker from an externally killed worker.
        with suppress(WorkerLost):
            return self._run_on_worker(task, slot)
        with self._condition:
            for other in self._slots:
                if not (other.is_busy or task.is_aborted):  # an idle worker retains its memory, on a GPU too
                    other.close_worker()
        return self._run_on_worker(task, slot)

    def _run_on_worker(self, task: _PoolFuture, slot: _WorkerSlot) -> Any:
        with self._condition:
            if task.is_aborted:
                raise CancelledError
            task.worker = slot.worker = worker = slot.worker or Worker(slot.environment)
            slot.is_busy = True
        try:
            return worker.call(run_in_workspace, *task.call)
        finally:
            with self._condition:
                task.worker = None
            if task.is_aborted or not worker.is_usable:
                slot.close_worker()
            slot.is_busy = False


class LocalExecutor(Executor):
    """Routes each task to the CPU pool or the GPU pool. The capacity is that of the CPU pool.

    `get_gpu_pool` is first called when a task needs it, since detecting a GPU takes seconds. It must always return the
    same pool, which may be `cpu_pool`.
    """

    def __init__(self, cpu_pool: Executor, get_gpu_pool: Callable[[], Executor]) -> None:
        self.workers = cpu_pool.workers
        self.memory = cpu_pool.memory
        self.largest_memory = cpu_pool.largest_memory
        self._get_gpu_pool = get_gpu_pool
        self._pools = {False: cpu_pool}  # by `Resources.gpu`

    def submit_task(self, task: Task) -> Future:
        return self._select_pool(task.resources).submit_task(task)

    def abort_tasks(self, futures: Iterable[Future]) -> None:
        futures = list(futures)
        for pool in self._pools.values():
            pool.abort_tasks(futures)

    def count_workers(self, resources: Resources) -> int:
        return self._select_pool(resources).workers

    def has_gpu_workers(self) -> bool:
        return self._select_pool(Resources(gpu=True)) is not self._pools[False]

    def _select_pool(self, resources: Resources) -> Executor:
        if resources.gpu not in self._pools:
            self._pools[True] = self._get_gpu_pool()
        return self._pools[resources.gpu]


@cache
def get_shared_pool() -> LocalPool:
    return LocalPool(has_spare=True)


def close_shared_pool() -> None:
    if get_shared_pool.cache_info().currsize:
        get_shared_pool().close()
        get_shared_pool.cache_clear()


def run_in_workspace(owner_workspace: Path, directory: Path, function: Callable[..., Any], *arguments: Any) -> Any:
    """Set the workspace, which holds caches and weights, per call: a warm worker may predate its selection."""
    os.environ["DXLAB_WORKSPACE"] = str(owner_workspace)
    with use_workspace(directory):
        return function(*arguments)


def _import_modules(modules: Iterable[str]) -> None:
    for module in modules:
        with suppress(Exception):  # a library that cannot load is reported by the model that needs it
            import_module(module)
