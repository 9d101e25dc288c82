"""A stage of independent tasks, each of which saves its result to a JSON file."""

from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import NamedTuple

from dxlab.execution.executor import Executor
from dxlab.execution.stage import Stage
from dxlab.execution.status import Status
from dxlab.execution.task import Task
from dxlab.utils.files import write_json


class CheckpointedTask(NamedTuple):
    name: str
    path: Path
    task: Task


class CheckpointedStage(Stage):
    def __init__(
        self,
        folder: Path,
        tasks: Sequence[CheckpointedTask],
        executor: Executor,
        span: tuple[float, float] = (0.0, 1.0),
    ) -> None:
        super().__init__(folder, executor, Status(), span)
        self.pending = deque(task for task in tasks if not task.path.exists())
        self.total, self.initial_pending_count = len(tasks), len(self.pending)

    def submit_next(self) -> bool:
        if not self.pending:
            return False
        saved = self.pending.popleft()
        self.running[self.executor.submit_task(saved.task)] = saved
        return True

    def requeue_task(self, task: CheckpointedTask) -> None:
        self.pending.appendleft(task)

    def collect_result(self, future: Future, task: CheckpointedTask) -> None:
        write_json(task.path, future.result())

    def measure_progress(self) -> tuple[float, float | None]:
        remaining = len(self.pending) + len(self.running)
        done = self.initial_pending_count - remaining
        is_steady = done > min(4 * self.executor.workers, self.initial_pending_count / 3)
        return 1 - remaining / self.total, self.elapsed * remaining / done if is_steady else None
