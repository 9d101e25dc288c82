"""Loading simulated matrices of the thesis's size twice, beside a `numpy.loadtxt` loop. Imports are left out."""

import json
import sys

from benchmarks.speed.comparison import Comparison
from benchmarks.speed.inputs import write_matrices
from benchmarks.timing import time_process

_COUNT = 1_120
_MEASURED = """
import json, time
{}
start = time.perf_counter()
print(json.dumps([len({}), time.perf_counter() - start]))
"""
_DXLAB = "import dxlab.services.loading, dxlab.modalities.image.labelling", "dxlab.load('data')"
_NUMPY = "import glob, numpy", "[numpy.loadtxt(f, 'f4').shape for f in glob.glob('data/**/*.txt', recursive=True)]"


def _time_script(code, folder):
    count, seconds = json.loads(time_process([sys.executable, "-c", _MEASURED.format(*code)], folder)[1])
    assert count == _COUNT
    return seconds


def benchmark_loading(data, folder):
    write_matrices(folder / "data", _COUNT)
    theirs = _time_script(_NUMPY, folder)
    for time, target in (("the first time", 2), ("again", 20)):
        work = f"Loading {_COUNT:,} thermograms, {time}"
        yield Comparison(work, "A `numpy.loadtxt` loop", theirs, _time_script(_DXLAB, folder), target)
