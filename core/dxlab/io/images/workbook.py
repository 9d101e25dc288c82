"""Temperature matrices in workbooks.

A workbook of a few kilobytes can make its native parser allocate terabytes. It therefore runs in a monitored
subprocess, which is reused from file to file until `stop_converters` is called.
"""

import atexit
import io
import os
import subprocess
import sys
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue

from dxlab.io.archives import READ_ERRORS, open_zip
from dxlab.io.images import workbook_converter
from dxlab.io.images.limits import MAX_FILE_BYTES
from dxlab.io.images.matrix import NO_MATRIX, read_matrix
from dxlab.io.images.pixels import CELSIUS, SHEETS, Pixels, as_temperatures
from dxlab.utils.errors import InputError
from dxlab.utils.process_limits import kill_process_tree, run_with_limits

_OLE_SIGNATURE = b"\xd0\xcf\x11\xe0"
_MAX_MEMORY_BYTES = 600e6
_MAX_CPU_SECONDS = 30


def is_workbook(content: bytes) -> bool:
    if not content.startswith(b"PK\x03\x04"):
        return content.startswith(_OLE_SIGNATURE)
    with suppress(*READ_ERRORS), open_zip(io.BytesIO(content)) as archive:
        return any(name == "content.xml" or name.startswith("xl/") for name in archive.namelist())
    return False


def read_workbook(content: bytes) -> list[Pixels]:
    """Return an image for each visible sheet that holds a matrix. One invalid matrix rejects the workbook."""
    if not content.startswith(_OLE_SIGNATURE):
        with open_zip(io.BytesIO(content)) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_FILE_BYTES:
                raise InputError(f"a workbook larger than {MAX_FILE_BYTES // 1_000_000} MB once unpacked")
    matrices = []
    for text in _convert_workbook(content).split(workbook_converter.SHEET_SEPARATOR):
        try:
            matrices.append(as_temperatures(read_matrix(text)))
        except InputError as error:
            if str(error) != NO_MATRIX:
                raise
    if not matrices:
        raise InputError(NO_MATRIX)
    return [Pixels(matrix, CELSIUS, axes=(SHEETS,) if len(matrices) > 1 else ()) for matrix in matrices]


class _Converter:
    """A running `workbook_converter`."""

    def __init__(self) -> None:
        self._child = subprocess.Popen(
            [sys.executable, "-P", workbook_converter.__file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        )

    def convert_workbook(self, content: bytes) -> bytes | None:
        """Return the text of `content`, or None if the process crashed or exceeded a limit."""
        exchange = partial(self._exchange_messages, content)
        return run_with_limits(self._child.pid, exchange, _MAX_MEMORY_BYTES, _MAX_CPU_SECONDS)

    def stop_process(self) -> None:
        kill_process_tree(self._child.pid)
        with suppress(OSError), self._child:  # closes the pipes and waits
            pass

    def _exchange_messages(self, content: bytes) -> bytes | None:
        assert self._child.stdin is not None and self._child.stdout is not None
        with suppress(OSError):
            workbook_converter.write_message(self._child.stdin, content)
            return workbook_converter.read_message(self._child.stdout)
        return None


_idle_converters: SimpleQueue[_Converter] = SimpleQueue()


def _convert_workbook(content: bytes) -> bytes:
    try:
        converter = _idle_converters.get_nowait()
    except Empty:
        converter = _Converter()
    text = None
    try:
        text = converter.convert_workbook(content)
    finally:
        if text is None:
            converter.stop_process()
    if text is None:
        raise InputError("a workbook that is damaged, too large, or has a stray value far from the matrix")
    _idle_converters.put(converter)
    return text


@atexit.register
def stop_converters() -> None:
    """Stop the idle subprocesses. One that another thread is using is not affected."""
    with suppress(Empty):
        while True:
            _idle_converters.get_nowait().stop_process()
