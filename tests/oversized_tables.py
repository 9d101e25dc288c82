"""Small files that ask for far more than the limits allow, and a way to load them with little time and memory."""

import gzip
import io
import os
import struct
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq

from tests.saved_tables import make_ods_from_rows, make_zip

CPU_SECONDS, MEMORY = 20, 1_500_000_000  # for all the files together, and the libraries
_SCRIPT = f"""
import resource, sys
resource.setrlimit(resource.RLIMIT_CPU, ({CPU_SECONDS}, {CPU_SECONDS}))
resource.setrlimit(resource.RLIMIT_DATA, ({MEMORY}, {MEMORY}))
import dxlab
for path in sys.argv[1:]:
    try:
        dxlab.TableRecipe(polynomial=3).resolve_defaults(dxlab.load(path))
        print("accepted")
    except dxlab.InputError as error:
        print(error)
"""


def load_with_resource_limits(paths):
    command = [sys.executable, "-c", _SCRIPT, *paths]
    threads = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"), "1")  # each thread's stack counts as memory
    environment = os.environ | threads | {"ARROW_DEFAULT_MEMORY_POOL": "system"}
    return subprocess.check_output(command, text=True, env=environment).splitlines()


def _write_sparse_file(path):
    with path.open("wb") as file:
        file.truncate(1_000_000_001)


def _make_zip_with_declared_size(size, files):
    """A zip whose last member says that it has this size."""
    content = bytearray(make_zip(files))
    struct.pack_into("<I", content, content.rindex(b"PK\x01\x02") + 24, size)
    return bytes(content)


def _make_workbook(cells):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    for place, value in cells.items():
        book.active[place] = value
    book.save(buffer)
    return buffer.getvalue()


def _make_xlsx_with_repeated_text():
    with zipfile.ZipFile(io.BytesIO(_make_workbook({"A1": "x"}))) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    rows = '<row><c t="s"><v>0</v></c></row>' * 100_000
    files["xl/worksheets/sheet1.xml"] = f"<worksheet><sheetData>{rows}</sheetData></worksheet>"
    return make_zip(files | {"xl/sharedStrings.xml": f"<sst><si><t>{'x' * 32_000}</t></si></sst>"})


def _make_ods_with_repeated_rows():
    cell = '<table:table-cell table:number-columns-repeated="16000" office:value-type="float" office:value="1"/>'
    return make_ods_from_rows(f'<table:table-row table:number-rows-repeated="1000000">{cell}</table:table-row>')


def _make_parquet(columns):
    buffer = io.BytesIO()
    pq.write_table(pa.table(columns), buffer, store_schema=False)
    return buffer.getvalue()


def _make_wide_csv():
    rows = np.random.default_rng(0).integers(0, 1000, (12, 3000))
    return "\n".join(",".join([*map(str, row), ("no", "yes")[i % 2]]) for i, row in enumerate(rows)).encode()


# By name: what makes the content, and what the refusal says.
OVERSIZED = {
    "large.csv": (None, "1,000 MB"),
    "cells.csv": (lambda: (b"," * 9_999 + b"\n") * 10_020, "100,000,000 cells"),
    "rows.csv": (lambda: b"1\n" * 10_000_002, "10,000,000 rows"),
    "columns.csv": (lambda: (b"1," * 100_001 + b"\n") * 3, "100,000 columns"),
    "one line.csv": (lambda: b"word" * 4_000_000, "10 MB"),
    "one long row.csv": (lambda: b"a," * 90_000 + b"b\n" + b"1,2\n" * 50_000, "100,000,000 cells"),
    "huge.zip": (lambda: _make_zip_with_declared_size(4_000_000_000, {"t.csv": "1,2\n"}), "200 times"),
    "bomb.zip": (lambda: make_zip({"t.csv": b"1,2\n" * 13_000_000}), "200 times"),
    "lying.zip": (lambda: _make_zip_with_declared_size(1_000, {"t.csv": b"1,2\n" * 1_000_000}), "cannot be unpacked"),
    "outside.zip": (lambda: make_zip({"../t.csv": "1,2\n"}), "outside itself"),
    "nested.zip": (lambda: make_zip({"t.gz": gzip.compress(gzip.compress(b"1,2\n"))}), "inside other archives"),
    "bomb.csv.gz": (lambda: gzip.compress(b"1,2\n" * 250_000) * 5_000, "1,000 MB|200 times"),
    "huge.xlsx": (
        lambda: _make_zip_with_declared_size(900_000_000, {"[Content_Types].xml": "", "xl/s.xml": ""}),
        "200 times",
    ),
    "far cell.xlsx": (lambda: _make_workbook({"A1": 1, "XFD1048576": 1}), "stray cell|limit"),
    "distant cell.xlsx": (lambda: _make_workbook({"A1": 1, "AN1000000": 1}), "stray cell"),
    "repeated text.xlsx": (_make_xlsx_with_repeated_text, "more memory"),
    "repeated.ods": (_make_ods_with_repeated_rows, "more memory|cannot be opened"),
    "rows.parquet": (lambda: _make_parquet({"x": pa.nulls(10_000_001, pa.int8())}), "10,000,000 rows"),
    "repeated.parquet": (
        lambda: _make_parquet({"x": pa.DictionaryArray.from_arrays(np.zeros(500_000, np.int8), ["x" * 100_000])}),
        "1,000 MB",
    ),
    "polynomial.csv": (_make_wide_csv, "Lower the polynomial"),
}


def write_oversized(folder):
    for name, (make, _) in OVERSIZED.items():
        if make is None:
            _write_sparse_file(folder / name)
        else:
            (folder / name).write_bytes(make())
    return [folder / name for name in OVERSIZED]
