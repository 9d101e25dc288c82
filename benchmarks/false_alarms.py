"""How many clean simulated tables get any finding, on loading or from the audit's shortcuts and shuffles.

python -m benchmarks.false_alarms [--tables N] [--seed S]
"""

import argparse
import tempfile
from collections import Counter

import dxlab
from tests.simulated import clean_table


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1_000)
    options = parser.parse_args()
    alarms = []
    for seed in range(options.seed, options.seed + options.tables):
        with tempfile.TemporaryDirectory() as folder:
            study = dxlab.train(dxlab.load(clean_table(seed)), models="logistic", repeats=1, out=folder)
            if codes := tuple(finding["code"] for finding in dxlab.audit(study, shuffles=19)["findings"]):
                alarms.append(codes)
    print(f"{len(alarms)} of {options.tables} tables got a finding: {dict(Counter(alarms))}")


if __name__ == "__main__":
    main()
