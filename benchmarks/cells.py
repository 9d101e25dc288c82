"""The default for cells beside the cell study's network, on that study's 80/10/10 split; then the default in folds.

    python -m benchmarks.cells DATA [--positive CLASS] [--epochs N] [--seed S]

Each is a whole `dxlab train`, with an empty cache. The study's filter is off, since its cut-offs suit CellSearch only.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import dxlab
from benchmarks.timing import prepare_benchmark, time_process


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--positive")
    parser.add_argument("--epochs", default="50", help="of 100 batches, for the study's network")
    parser.add_argument("--seed", default="0")
    options = parser.parse_args()
    prepare_benchmark()
    runs = {
        "the default, five folds": [],
        "the default, 80/10/10": ["--holdout"],
        "the cell study, 80/10/10": ["--holdout", "--preset", "cell-study", "--no-filter", "--epochs", options.epochs],
    }
    command = [sys.executable, "-m", "dxlab", "train", Path(options.data).resolve(), "--seed", options.seed]
    command += ["--positive", options.positive] if options.positive else []
    for name, extra in runs.items():
        with tempfile.TemporaryDirectory() as folder:
            os.environ["DXLAB_WORKSPACE"] = folder
            seconds, _ = time_process([*command, *extra, "--out", "study"], folder)
            study = dxlab.open_study(Path(folder) / "study")
            scores = "accuracy {accuracy:.3f} ({accuracy_low:.3f} to {accuracy_high:.3f}), AUC {auc:.3f}"
            members = ", ".join(f"{model} {value:.3f}" for model, value in study.leaderboard["accuracy"][1:].items())
            print(f"{name}: {scores.format(**study.estimate)}, {seconds:.0f} s. {members}", flush=True)
            if "--preset" in extra:
                print(f"  {describe_training(study)}")


def describe_training(study):
    from dxlab.storage.epochs import read_all_epochs

    epochs = [epoch for epoch in read_all_epochs(study.folder) if epoch["fit"] == "0-0"]
    best = min(epochs, key=lambda epoch: epoch["validation_loss"])["epoch"]
    seconds = sum(epoch["seconds"] for epoch in epochs[:best])
    return f"It ran {len(epochs)} epochs, and the one kept, number {best}, ended after {seconds:.0f} s."


if __name__ == "__main__":
    main()
