"""The expected time and memory of a study beside what `dxlab train` then takes, on simulated tables."""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil

import dxlab
from benchmarks.timing import prepare_benchmark
from dxlab.model_selection.settings import design_study
from dxlab.services.training.job import estimate_study_cost
from tests.simulated import make_blobs

CASES = [  # rows, columns, classes and settings; none is a size that the figures were fitted on
    (300, 15, 2, {}),
    (8_000, 40, 3, {}),
    (200, 1_500, 2, {"repeats": 1}),
    (200_000, 50, 2, {"models": "logistic,lightgbm"}),
    (1_000, 20, 2, {"models": "xgboost", "tune": 50}),
]


def measure_command(command):
    """Its seconds, the processor's seconds, and the peak of memory over all its processes."""
    start, peak, used = time.monotonic(), 0, {}
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                family = [process, *process.children()]
                peak = max(peak, sum(each.memory_info().rss for each in family))
                used |= {each.pid: sum(each.cpu_times()[:2]) for each in family}
            time.sleep(0.05)
    if process.returncode:
        raise SystemExit(f"{command} failed")
    return time.monotonic() - start, sum(used.values()), peak


def main():
    prepare_benchmark()
    for rows, columns, classes, settings in CASES:
        with tempfile.TemporaryDirectory() as folder:
            x, y = make_blobs(rows, columns, classes)
            pd.DataFrame(x).add_prefix("x").assign(y=y).to_parquet(data := Path(folder, "simulated.parquet"))
            design = design_study(dxlab.load(data, target="y"), **settings)
            cost = estimate_study_cost(design.dataset, design.settings, None)
            options = [f"--{name}={value}" for name, value in settings.items()]
            command = [sys.executable, "-m", "dxlab", "train", data, "--target=y", *options, f"--out={folder}/study"]
            seconds, processor, peak = measure_command(command)
        print(
            f"{rows:,} × {columns:,} {' '.join(options)}: expected {cost.seconds:.0f} s and {cost.describe_memory()}; "
            f"took {seconds:.0f} s ({processor:.0f} s of processor time) and {peak / 1e9:.1f} GB",
            flush=True,
        )


if __name__ == "__main__":
    main()
