"""Time and memory of `dxlab.load` on simulated CSV files, each in a new process.

python -m benchmarks.table_loading [ROWSxCOLUMNS ...]
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

SHAPES = ["100x20", "10000x20", "100000x20", "1000000x20", "200x5000", "200x50000"]
_MEASURE = """
import sys, time
from dxlab import load
import clevercsv, scipy.spatial

def peak():
    return int(next(line for line in open("/proc/self/status") if line.startswith("VmHWM")).split()[1]) / 1e3

before, start = peak(), time.process_time()
load(sys.argv[1])
print(time.process_time() - start, peak() - before)
"""


def write_table(path: Path, rows: int, columns: int) -> None:
    """An id, a date, a category, the class, and measurements with a few gaps."""
    rng = np.random.default_rng(0)
    numbers = rng.normal(50, 15, (rows, columns - 4)).round(3)
    numbers[rng.random(numbers.shape) < 0.02] = np.nan
    facts = {
        "patient": [f"P{number}" for number in rng.permutation(rows) // 2],
        "visit date": (np.datetime64("2020-01-01") + rng.integers(0, 1500, rows)).astype(str),
        "site": rng.choice(["north", "south", "east"], rows),
        "diagnosis": rng.choice(["healthy", "sick"], rows),
    }
    pd.concat([pd.DataFrame(facts), pd.DataFrame(numbers).add_prefix("marker ")], axis=1).to_csv(path, index=False)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", default=SHAPES)
    print("| Rows | Columns | File, MB | CPU seconds | Memory, MB |\n| --- | --- | --- | --- | --- |")
    for shape in parser.parse_args().shapes:
        rows, columns = map(int, shape.split("x"))
        with tempfile.TemporaryDirectory() as folder:
            write_table(path := Path(folder) / "table.csv", rows, columns)
            seconds, memory = map(float, subprocess.check_output([sys.executable, "-c", _MEASURE, path]).split())
            print(f"| {rows:,} | {columns:,} | {path.stat().st_size / 1e6:.1f} | {seconds:.2f} | {memory:,.0f} |")
