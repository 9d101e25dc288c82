"""Fair scheduling of tasks among the workspaces that share a pool."""

import time
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Generic, TypeVar

Task = TypeVar("Task")
INTERACTIVE, JOB, IDLE = range(3)  # the priorities, highest first


class FairQueue(Generic[Task]):
    """Tasks go by priority. Within each, the workspace with the least worker time is next.

    A joining workspace starts at the minimum active usage, so idle time earns no credit. Not thread-safe.
    """

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._waiting: dict[tuple[int, Path], deque[tuple[Task, float]]] = {}
        self._running: dict[Task, tuple[int, Path, float]] = {}
        self._used_seconds: dict[Path, float] = {}

    def add_task(self, task: Task, workspace: Path, priority: int) -> None:
        active = {owner for _, owner in self._waiting} | {owner for _, owner, _ in self._running.values()}
        if not active:
            self._used_seconds.clear()
        if workspace not in active:
            min_usage = min((self._get_usage(each)[0] for each in active), default=0.0)
            self._used_seconds[workspace] = max(min_usage, self._used_seconds.get(workspace, 0.0))
        self._waiting.setdefault((priority, workspace), deque()).append((task, self._clock()))

    def take_task(self) -> Task | None:
        if not self._waiting:
            return None
        key = min(self._waiting, key=lambda each: (each[0], *self._get_usage(each[1])))
        task, _ = self._waiting[key].popleft()
        if not self._waiting[key]:
            del self._waiting[key]
        self._running[task] = (*key, self._clock())
        return task

    def finish_task(self, task: Task) -> None:
        _, workspace, start = self._running.pop(task)
        self._used_seconds[workspace] += self._clock() - start

    def get_interactive_wait(self, workers: int) -> float | None:
        """Return the longest wait of an interactive task in seconds, or None unless jobs occupy all `workers`."""
        enqueue_times = [tasks[0][1] for (priority, _), tasks in self._waiting.items() if priority == INTERACTIVE]
        is_full = sum(priority != INTERACTIVE for priority, _, _ in self._running.values()) >= workers
        return self._clock() - min(enqueue_times) if enqueue_times and is_full else None

    def _get_usage(self, workspace: Path) -> tuple[float, int]:
        """Return the worker seconds of `workspace`, including running tasks, and its running task count."""
        now = self._clock()
        running_seconds = [now - start for _, owner, start in self._running.values() if owner == workspace]
        return self._used_seconds[workspace] + sum(running_seconds), len(running_seconds)
