"""What the benchmarks share."""

import compileall
import os
import platform
import statistics
import subprocess
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil

ROOT = Path(__file__).resolve().parents[1]


def prepare_benchmark():
    """Compile the bytecode, without which imports take two to three times as long, and name the machine."""
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    for folder in ("core", "pages"):
        compileall.compile_dir(ROOT / folder, quiet=1)
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")


def time_call(function, *arguments, **options):
    start = time.perf_counter()
    result = function(*arguments, **options)
    return time.perf_counter() - start, result


def time_process(command, folder):
    seconds, result = time_call(subprocess.run, command, cwd=folder, capture_output=True, text=True)
    if result.returncode:
        raise SystemExit(result.stderr)
    return seconds, result.stdout


def measure_median_seconds(function, runs=3):
    """After a first run, which loads what it needs."""
    return statistics.median([time_call(function)[0] for _ in range(runs + 1)][1:])


class PeakMemory:
    """The summed proportional set size of a process and its workers, so shared pages count once. Linux only."""

    def __init__(self, pid, children_only=False):
        self.process, self.children_only, self.peak = psutil.Process(pid), children_only, 0
        self._ended = threading.Event()

    def __enter__(self):
        threading.Thread(target=self._poll_memory, daemon=True).start()
        return self

    def __exit__(self, *error):
        self._ended.set()

    def _poll_memory(self):
        while not self._ended.wait(0.5):
            with suppress(psutil.Error):
                family = [self.process] * (not self.children_only) + self.process.children(recursive=True)
                self.peak = max(self.peak, sum(each.memory_full_info().pss for each in family))
