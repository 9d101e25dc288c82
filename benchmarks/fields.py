"""Cell detection on composed fields: F1 and seconds for each megapixel.

    python -m benchmarks.fields [DATA/cells.zip] [--seed N]

A detection matches a cell within a fifth of a thumbnail's side. In the dense fields, cells may touch.
"""

import argparse

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

import dxlab
from benchmarks.timing import time_call
from dxlab.modalities.cell.detection import find_cells
from dxlab.simulation.cells import CHANNELS, simulate_cells
from dxlab.simulation.fields import compose_field

SIDE = 40
# The number of cells in a megapixel, and the least distance between their centres.
DENSITIES = {"sparse": (200, 40), "dense": (1_000, 16)}


def count_matches(found, expected):
    is_near = cdist(found, expected) <= SIDE / 5
    return is_near[linear_sum_assignment(is_near, maximize=True)].sum()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cells", nargs="?")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng = np.random.default_rng(options.seed)
    sources = {"simulated": ([cell for *_, cell in simulate_cells(1, 1_000, side=SIDE, seed=options.seed)], CHANNELS)}
    if options.cells:
        dataset = dxlab.load(options.cells)
        sources["real"] = ([record.read_raw() for record in dataset.inputs.records], dataset.schema.channel_names)
    for name, (thumbnails, channel_names) in sources.items():
        for density, (count, distance) in DENSITIES.items():
            chosen = [thumbnails[index] for index in rng.permutation(len(thumbnails))[:count]]
            field, centres = compose_field(chosen, (1_000, 1_000), distance, rng)
            seconds, found = time_call(find_cells, field, channel_names, SIDE)
            matches = count_matches(found, centres)
            scores = f"F1 {2 * matches / (len(found) + count):.3f}, recall {matches / count:.3f}"
            print(f"{name} cells, {density}: {scores}, precision {matches / len(found):.3f}, {seconds:.2f} s")


if __name__ == "__main__":
    main()
