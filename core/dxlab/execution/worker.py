"""A worker process and its pipes. It shares no lock, so it can be killed at any time."""

import gc
import os
import pickle
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import IO, Any

import cloudpickle
import psutil

from dxlab.utils.faults import WorkerLost, classify_fault

# One thread per worker: small fits gain nothing from more, and results then do not depend on the machine.
_SINGLE_THREAD_ENVIRONMENT = {
    f"{name}_THREADS": "1"
    for name in ("OMP_NUM", "OPENBLAS_NUM", "MKL_NUM", "TF_NUM_INTRAOP", "TF_NUM_INTEROP", "OPENCV_FOR")
}
# By default glibc frees and reallocates each batch's buffers, which takes 20% of a network's training time.
_MALLOC_ENVIRONMENT = {
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**27),
    "MALLOC_TOP_PAD_": str(2**26),
}
_GC_THRESHOLD_BYTES = 1e8
_MAX_IDLE_RSS_BYTES = 4e9  # a worker with a larger RSS between tasks is replaced
# The worker ignores SIGINT, since the parent handles it by cancelling its tasks.
_PROGRAM = f"import signal; signal.signal(signal.SIGINT, signal.SIG_IGN); import {__name__} as w; w.serve_requests(%d)"


class Worker:
    def __init__(self, variables: Mapping[str, str] | None = None) -> None:
        environment = (
            os.environ
            | _SINGLE_THREAD_ENVIRONMENT
            | _MALLOC_ENVIRONMENT
            | {"PYTHONPATH": os.pathsep.join(sys.path)}
            | dict(variables or {})
        )
        command = [sys.executable, "-P", "-c", _PROGRAM % os.getpid()]
        self._process: Any = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)
        self.is_usable = True

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        request = cloudpickle.dumps((function, arguments))
        self.is_usable = False  # until the complete response is read
        try:
            _send_message(self._process.stdin, request)
            response = pickle.load(self._process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            raise WorkerLost("A worker process crashed or was killed, most often for lack of memory.") from None
        result, error, size = pickle.loads(response)
        self.is_usable = size < _MAX_IDLE_RSS_BYTES and not isinstance(error, WorkerLost)
        if error is not None:
            raise error
        return result

    def kill(self) -> None:
        self._process.kill()

    def close(self) -> None:
        self.kill()
        with suppress(OSError), self._process:  # closes the pipes, and waits
            pass


def serve_requests(parent_pid: int) -> None:
    """Run the worker's request loop. Library output is redirected to stderr, since responses use stdout."""
    responses = os.fdopen(os.dup(1), "wb")
    process = psutil.Process()
    os.dup2(2, 1)
    with suppress(psutil.Error):  # fits have a lower priority than the dashboard
        process.nice(getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", 5))
    threading.Thread(target=_exit_with_parent, args=(parent_pid,), daemon=True).start()
    with suppress(OSError, EOFError, MemoryError, pickle.UnpicklingError):
        baseline_rss = process.memory_info().rss
        while True:
            _send_message(responses, _handle_request(pickle.load(sys.stdin.buffer), process))
            # A fit's matrices are in reference cycles, and Python's collector counts objects, not bytes.
            if process.memory_info().rss > baseline_rss + _GC_THRESHOLD_BYTES:
                gc.collect()
                baseline_rss = process.memory_info().rss
    os._exit(1)


def _handle_request(request: bytes, process: psutil.Process) -> bytes:
    try:
        function, arguments = pickle.loads(request)
        return cloudpickle.dumps((function(*arguments), None, process.memory_info().rss))
    except Exception as error:
        sent = classify_fault(error) or error
        sent.add_note("In the worker:\n" + traceback.format_exc())
        return cloudpickle.dumps((None, sent, process.memory_info().rss))


def _send_message(pipe: IO[bytes], message: bytes) -> None:
    """Frame `message` with a second pickle, so that an unreadable message does not corrupt the stream."""
    pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()


def _exit_with_parent(parent_pid: int) -> None:
    with suppress(psutil.Error):
        process = psutil.Process(parent_pid)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(1)
    os._exit(1)
