"""The scoring of one device: tasks whose results are cached in a directory, and the job that runs them."""

from collections.abc import Mapping
from itertools import accumulate
from pathlib import Path
from typing import Any

from dxlab.execution.checkpointed_stage import CheckpointedStage, CheckpointedTask
from dxlab.execution.executor import get_shared_pool
from dxlab.execution.job import Job
from dxlab.execution.stage import ProgressCallback
from dxlab.execution.status import Status, cancel_job, has_status, read_status
from dxlab.execution.task import Task
from dxlab.sensors.readings import Device
from dxlab.utils.errors import InputError
from dxlab.utils.files import read_json, write_json
from dxlab.utils.serialization import read_record, to_record

Tasks = Mapping[str, Task]  # by the name of its result


def read_last_device(directory: Path) -> Device:
    path = directory / "device.json"
    return read_record(Device, path) if path.exists() else Device()


class Sweep:
    """Each stage starts when the one before it has ended."""

    def __init__(self, folder: Path, device: Device, *stages: Tasks) -> None:
        self.folder, self.device, self.stages = folder, device, stages

    def get_result_path(self, name: str) -> Path:
        return self.folder / f"{name}.json"

    def read_results(self) -> dict[str, Any]:
        """Return the last stage's completed results."""
        return {
            name: read_json(self.get_result_path(name))
            for name in self.stages[-1]
            if self.get_result_path(name).exists()
        }

    @property
    def is_complete(self) -> bool:
        return all(self.get_result_path(name).exists() for name in self.stages[-1])

    @property
    def status(self) -> Status | None:
        """The status of the last run in `folder`, for any device."""
        return read_status(self.folder) if has_status(self.folder) else None

    def cancel(self) -> None:
        cancel_job(self.folder)

    def create_job(self) -> Job:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return _SweepJob(self)

    def run(self, on_progress: ProgressCallback | None = None) -> None:
        if not self.is_complete:
            self.create_job().run(on_progress)
        if not self.is_complete:
            raise InputError("The run was cancelled. Start it again to finish it.")


class _SweepJob(Job):
    def __init__(self, sweep: Sweep) -> None:
        self._sweep = sweep
        super().__init__(sweep.folder, "Sensors are being scored here already. Wait for that run, or cancel it.")

    def _prepare_status(self) -> Status:
        write_json(self.folder / "device.json", to_record(self._sweep.device))
        return Status()

    def _compute_results(self, report: ProgressCallback) -> None:
        sweep = self._sweep
        ends = list(accumulate(map(len, sweep.stages), initial=0))
        for stage, start, stop in zip(sweep.stages, ends, ends[1:], strict=False):
            tasks = [CheckpointedTask(name, sweep.get_result_path(name), task) for name, task in stage.items()]
            CheckpointedStage(self.folder, tasks, get_shared_pool(), (start / ends[-1], stop / ends[-1])).run(report)
