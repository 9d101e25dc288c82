"""The peak memory of `dxlab train` with its defaults, on simulated thumbnails of 60 × 60 × 3, one TIFF each.

    python -m benchmarks.cell_memory [CELLS ...] [--epochs N]

It sums the proportional set size of the command and its workers, so that pages which they share count once. That
includes the cells that are mapped from the disk, which the system could drop. Linux only.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import dxlab
from benchmarks.speed.inputs import write_cells
from benchmarks.timing import PeakMemory, prepare_benchmark, time_process


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cells", nargs="*", type=int, default=[15_143, 151_430])
    parser.add_argument("--epochs")
    options = parser.parse_args()
    prepare_benchmark()
    for count in options.cells:
        with tempfile.TemporaryDirectory() as folder:
            os.environ["DXLAB_WORKSPACE"] = folder
            write_cells(Path(folder) / "cells.zip", count)
            command = [
                sys.executable,
                "-m",
                "dxlab",
                "train",
                "cells.zip",
                "--positive",
                "tumour cell",
                "--out",
                "study",
            ]
            with PeakMemory(os.getpid(), children_only=True) as memory:
                seconds, _ = time_process(command + ["--epochs", options.epochs] * bool(options.epochs), folder)
            summary = dxlab.open_study(Path(folder) / "study").summary
            assert summary["samples"] == count and not summary["failures"], summary["failures"]
            print(f"{count:,} cells: {memory.peak / 1e9:.2f} GB at most, {seconds:.0f} s", flush=True)


if __name__ == "__main__":
    main()
