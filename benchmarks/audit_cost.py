"""The default audit's time beside the training's, and its findings beside those of 39 whole permutations.

python -m benchmarks.audit_cost [--thorough] [--cases NAME,NAME]
"""

import argparse
import tempfile

import numpy as np
import pandas as pd

import dxlab
from benchmarks.speed.inputs import make_table
from benchmarks.timing import time_call


def simulate_case(name):
    """`name` is ROWSxCOLUMNS for a table with a signal, or a kind of 120 patients."""
    if name[0].isdigit():
        return make_table(*map(int, name.split("x")))
    rng = np.random.default_rng(len(name))
    x = rng.normal(size=(120, 8))
    signals = {"noise": 0, "weak": 0.7 * x[:, 0], "interaction": 4 * x[:, 0] * x[:, 1]}
    return pd.DataFrame(x).add_prefix("marker").assign(diagnosis=(signals[name] + rng.logistic(size=120) > 0) * 1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--thorough", action="store_true", help="also run 39 permutations of the whole procedure")
    parser.add_argument("--cases", default="100x20,1000x20,10000x20,200x500,200x5000,noise,weak,interaction")
    options = parser.parse_args()
    for name in options.cases.split(","):
        with tempfile.TemporaryDirectory() as directory:
            training, study = time_call(dxlab.train, dxlab.load(simulate_case(name)), out=directory)
            line = f"{name}: training {training:.1f} s"
            for shuffles in (None, 39) if options.thorough else (None,):
                seconds, results = time_call(dxlab.audit, study, shuffles=shuffles)
                test, codes = results["shuffles"], [each["code"] for each in results["findings"]]
                line += f"; audit {seconds:.1f} s ({seconds / training:.1f}×), {len(test['shuffled'])} permutations, "
                line += f"p = {test['p']:.2g}, findings {codes}, failures {list(results['failures'])}"
            print(line, flush=True)


if __name__ == "__main__":
    main()
