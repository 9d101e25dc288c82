"""Whether the patients are found in simulated files, and whether clean files are left alone.

    python -m benchmarks.grouping [DATA] [--sets N] [--seed S] [--no-training]

Clustered sets have labels that are random by patient, so the right interval covers 0.5. Independent sets have a true
signal, and are scored with the automatic grouping and with none. One set in five is images. DATA adds the real tables
that have one row for each patient, and random subsets of their rows and features.
"""

import argparse
import os
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import dxlab
from benchmarks.table_files import REAL
from dxlab.datasets.classes import ClassGrouping
from dxlab.explore.columns import get_column_values
from dxlab.services.loading import parse_grouping, read_labelled
from tests.clustered import simulate_images, simulate_table
from tests.simulated import write_files

REPEATED_MEASUREMENTS = {"parkinsons.csv", "breast-cancer-wisconsin.data", "CTG.xls"}


def write_set(seed, is_clustered, directory):
    """The source, its options for `load`, the true patient by sample, the measurements and a description."""
    if seed % 5 == 0:
        files, patients, template = simulate_images(seed, is_clustered=is_clustered)
        return write_files(directory / "images.zip", files), {}, pd.Series(patients), [], template
    table = simulate_table(seed, is_clustered=is_clustered)
    table.frame.to_csv(directory / "table.csv", index=False)
    patients = pd.Series(table.patients, np.arange(1, len(table.frame) + 1))
    return directory / "table.csv", {"target": "diagnosis"}, patients, table.measurements, table.description


def estimate_auc(dataset):
    with tempfile.TemporaryDirectory() as directory:
        estimate = dxlab.train(dataset, models="forest", out=directory).estimate
    return estimate["auc"], estimate["auc_low"], estimate["auc_high"]


def evaluate_clustered(seed, directory, trains):
    source, options, patients, measurements, description = write_set(seed, True, directory)
    try:
        dataset = dxlab.load(source, **options)
        auc, low, high = estimate_auc(dataset) if trains else (np.nan, 0, 1)
    except dxlab.InputError as error:
        print(f"clustered {seed}: {description}: {error}")
        return {"asked": "--patient" in str(error), "passed": "--patient" in str(error)}
    truth = patients[dataset.samples].to_numpy()
    split_fraction = (pd.Series(dataset.groups).groupby(truth).nunique() > 1).mean()
    row = {
        "asked": False,
        "passed": low <= 0.5 <= high,
        "interval above 0.5": low > 0.5,
        "auc": auc,
        "no patient split": split_fraction == 0,
        "exact count": dataset.patient_count == len(set(truth)),
        "measurement lost": bool(set(measurements) - set(dataset.schema.names)),
    }
    if not row["passed"] or split_fraction > 0.1 or row["measurement lost"]:
        source_name = dataset.patient_grouping.source
        print(f"clustered {seed}: {description}: by {source_name}, {split_fraction:.0%} split, AUC {auc:.2f}", row)
    return row


def evaluate_independent(name, source, options, grouping, measurements, trains):
    labelled = read_labelled(source, **options)
    is_grouped = len(set(labelled.groups)) < len(labelled.groups)
    row = {"false grouping": is_grouped, "measurement lost": bool(set(measurements) - set(labelled.schema.names))}
    if is_grouped or row["measurement lost"]:
        print(f"independent {name}: {len(set(labelled.groups))} groups, {labelled.patient_grouping}", row)
    # Without a grouping the folds are identical, and so is the AUC.
    row["auc loss"] = 0.0
    if is_grouped and trains:
        ungrouped = read_labelled(source, patient="none", **options)
        row["auc loss"] = (
            estimate_auc(ungrouped.to_dataset(grouping))[0] - estimate_auc(labelled.to_dataset(grouping))[0]
        )
    return row


def evaluate_subsets(name, dataset, seed, subset_count=20):
    """False groupings in random parts of a clean table: 60% to 100% of its rows in order, and of its features."""
    rng = np.random.default_rng(seed)
    rows = np.arange(len(dataset))
    table = pd.DataFrame({name: get_column_values(dataset, name, rows) for name in dataset.schema.names})
    for _ in range(subset_count):
        subset = table.sample(frac=rng.uniform(0.6, 1), axis=1, random_state=rng).assign(y=dataset.labels)
        subset = subset.sample(frac=rng.uniform(0.6, 1), random_state=rng).sort_index()
        grouping = read_labelled(subset, target="y").patient_grouping
        if grouping.method != "none":
            print(f"subset of {name}, {subset.shape}: {grouping}")
        yield {"false grouping": grouping.method != "none"}


def print_means(title, rows):
    means = pd.DataFrame(rows).astype(float).mean()
    print(f"{title} ({len(rows)} sets): " + ", ".join(f"{name} {value:.4f}" for name, value in means.items()))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path)
    parser.add_argument("--sets", type=int, default=200)
    parser.add_argument("--seed", type=int, default=10_000)
    parser.add_argument("--training", action=argparse.BooleanOptionalAction, default=True)
    options = parser.parse_args()
    clustered, independent, real, subsets = [], [], [], []
    for seed in range(options.seed, options.seed + options.sets):
        with tempfile.TemporaryDirectory() as directory:
            os.environ["DXLAB_WORKSPACE"] = directory
            clustered.append(evaluate_clustered(seed, Path(directory), options.training))
            source, roles, _, measurements, description = write_set(seed, False, Path(directory))
            name = f"{seed}: {description}"
            independent.append(
                evaluate_independent(name, source, roles, ClassGrouping(), measurements, options.training)
            )
    print_means("Clustered", clustered)
    print_means("Independent", independent)
    if options.data:
        for name, (target, positive, *_) in REAL.items():
            if name not in REPEATED_MEASUREMENTS:
                source, grouping = options.data / "tables" / name, parse_grouping(positive, None, None)
                real.append(evaluate_independent(name, source, {"target": target}, grouping, [], options.training))
                if not name.startswith("as_saved"):
                    dataset = dxlab.load(source, target=target, positive=positive)
                    subsets += evaluate_subsets(name, dataset, options.seed)
        print_means("Real tables", real)
        print_means("Subsets of real tables", subsets)


if __name__ == "__main__":
    main()
