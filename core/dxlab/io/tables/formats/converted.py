"""Formats whose parsers are native code. They run in a subprocess, which isolates crashes.

A workbook of a few kilobytes can make its parser allocate terabytes, so the limits scale with the file size.
"""

import csv
import io
import json
import os
import subprocess
import sys
from functools import partial

from dxlab.io.tables.formats.source import Content
from dxlab.io.tables.grid import Grid
from dxlab.io.tables.read_options import ReadOptions
from dxlab.utils.errors import InputError
from dxlab.utils.process_limits import run_with_limits

_TITLES = {"workbook": "workbook", "sav": "SPSS file", "dta": "Stata file", "xport": "SAS transport file"}
_BASE_BYTES, _MAX_BYTES = 400e6, 8e9
_MEMORY_PER_FILE_BYTE = {
    "workbook": 20,
    "sav": 200,
    "dta": 60,
    "xport": 20,
}  # SPSS packs a number into less than a byte
_BYTES_PER_CPU_SECOND = 20e6  # converts the memory limit to a CPU time limit


def read_converted(content: bytes, kind: str, options: ReadOptions, unpacked: int) -> Content:
    title = _TITLES[kind]
    output = _run_converter(
        content, [kind, options.sheet, options.encoding], _BASE_BYTES + _MEMORY_PER_FILE_BYTE[kind] * unpacked
    )
    if output is None:
        raise InputError(
            f"The {title} is damaged, or takes far more memory than its size explains, as a stray cell far from the "
            "table does. Copy the table alone into a new file, or save it as CSV."
        )
    text = io.TextIOWrapper(io.BytesIO(output), "utf-8", newline="")
    metadata = json.loads(text.readline())
    if "refusal" in metadata:
        raise InputError(metadata["refusal"])
    if "damage" in metadata:
        raise InputError(f"The {title} cannot be opened ({metadata['damage']}). Save it again as Excel or CSV.")
    grid = Grid.from_rows(csv.reader(text))
    if kind != "workbook":
        description = f"{'an' if kind == 'sav' else 'a'} {title}"
        return Content(grid, description, is_bare=True, has_native_numbers=True, value_labels=metadata["labels"])
    sheet, sheets = metadata["sheet"], tuple(metadata["sheets"])
    return Content(
        grid,
        f"sheet '{sheet}' of a workbook",
        has_native_numbers=metadata["has_decimals"],
        has_percent_formats=metadata["has_percents"],
        sheet=sheet,
        sheets=sheets,
    )


def _run_converter(content: bytes, arguments: list[str | None], memory: float) -> bytes | None:
    command = [sys.executable, "-P", "-m", "dxlab.io.tables.formats.converter", json.dumps(arguments)]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "OPENBLAS_NUM_THREADS": "1"}
    pipe = subprocess.PIPE
    memory = min(memory, _MAX_BYTES)
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=environment) as child:
        output = run_with_limits(child.pid, partial(child.communicate, content), memory, memory / _BYTES_PER_CPU_SECOND)
    return output[0] if output and child.returncode == 0 else None
