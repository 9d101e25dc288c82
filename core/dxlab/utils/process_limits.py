"""Memory and CPU limits for a subprocess that parses a user's file."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from typing import TypeVar

import psutil

_POLL_SECONDS = 0.02

Result = TypeVar("Result")


def run_with_limits(pid: int, communicate: Callable[[], Result], max_bytes: float, cpu_seconds: float) -> Result | None:
    """Return what `communicate` gets from the process `pid`, or kill it and return None if it exceeds a limit."""
    cpu_limit = _measure_usage(pid)[1] + cpu_seconds
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(communicate)
        try:
            while wait([future], _POLL_SECONDS).not_done:
                resident_bytes, used_seconds = _measure_usage(pid)
                if resident_bytes > max_bytes or used_seconds > cpu_limit:
                    return None
        finally:
            if not future.done():
                kill_process_tree(pid)
    return future.result()


def kill_process_tree(pid: int) -> None:
    for process in _list_process_tree(pid):
        with suppress(psutil.Error):
            process.kill()


def _list_process_tree(pid: int) -> list[psutil.Process]:
    """Root last. In a virtual environment on Windows, `sys.executable` is a launcher that starts the interpreter."""
    with suppress(psutil.Error):
        root = psutil.Process(pid)
        return [*root.children(recursive=True), root]
    return []


def _measure_usage(pid: int) -> tuple[int, float]:
    """Return the resident bytes and the CPU seconds so far."""
    resident_bytes, cpu_seconds = 0, 0.0
    for process in _list_process_tree(pid):
        with suppress(psutil.Error):
            resident_bytes += process.memory_info().rss
            cpu_seconds += process.cpu_times().user
    return resident_bytes, cpu_seconds
