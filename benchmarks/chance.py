"""The AUC of `auto` on shuffled labels, with every recipe step on. It should be 0.5.

python -m benchmarks.chance TABLE.csv --target COLUMN --positive CLASS
"""

import argparse
import tempfile
from dataclasses import replace

import numpy as np

import dxlab

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("table")
parser.add_argument("--target")
parser.add_argument("--positive")
parser.add_argument("--shuffles", type=int, default=30)
options = parser.parse_args()

dataset = dxlab.load(options.table, target=options.target, positive=options.positive)
recipe, rng, scores = dxlab.TableRecipe(augment=4, expand=True, polynomial=2), np.random.default_rng(0), []
for _ in range(options.shuffles):
    with tempfile.TemporaryDirectory() as folder:
        shuffled = replace(dataset, labels=rng.permutation(dataset.labels))
        scores.append(dxlab.train(shuffled, recipe=recipe, repeats=1, out=folder).estimate["auc"])
print(f"Mean AUC {np.mean(scores):.3f}, standard error {np.std(scores, ddof=1) / len(scores) ** 0.5:.3f}")
