"""Every speed target beside its peer, and every feature through the dashboard, the command line and Python.

    python -m benchmarks DATA [--only PART,PART]

DATA is the folder of public data that docs/accuracy.md describes. The output is the tables of docs/speed.md.
"""

import argparse
import os
import tempfile
from pathlib import Path

from benchmarks.speed import features, images, models, networks, pages
from benchmarks.speed.comparison import HEADER
from benchmarks.timing import prepare_benchmark

TARGETS = {
    "pycaret": models.compare_with_pycaret,
    "grid": models.benchmark_grid,
    "search": models.benchmark_search,
    "shap": models.benchmark_shap,
    "scoring": models.benchmark_scoring,
    "pages": pages.compare_with_bare_page,
    "thermograms": images.benchmark_loading,
    "network": networks.compare_with_keras,
}


def main():
    parts = [*TARGETS, *features.INPUTS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=lambda name: Path(name).resolve())
    parser.add_argument("--only", type=lambda text: text.split(","), default=parts, help=", ".join(parts))
    options = parser.parse_args()
    if unknown := set(options.only) - set(parts):
        parser.error(f"there is no part {unknown}")
    prepare_benchmark()
    timings = {}
    print(HEADER)
    for name in (name for name in parts if name in options.only):
        with tempfile.TemporaryDirectory() as folder:
            os.environ["DXLAB_WORKSPACE"] = str(Path(folder) / "studies")
            if name in TARGETS:
                for comparison in TARGETS[name](options.data, Path(folder)):
                    print(comparison, flush=True)
            else:
                timings[name] = features.measure_interfaces(name, Path(folder))
    if timings:
        print(f"\n{features.format_timings(timings)}\n\n{features.format_growth(timings)}")


if __name__ == "__main__":
    main()
