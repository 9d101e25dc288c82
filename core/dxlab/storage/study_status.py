"""The status of a study's job, which another tab may still be polling after the study was deleted."""

from pathlib import Path

from dxlab.execution import status as job_status
from dxlab.execution.status import Status, has_status
from dxlab.storage.store import StudyStore


def read_status(directory: Path) -> Status:
    status = job_status.read_status(directory)
    if status.state == "failed" and not has_status(directory) and not StudyStore(directory).exists():
        return Status(error="The study was deleted.")
    return status
