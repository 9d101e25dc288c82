"""dxlab's search beside Optuna's TPE at equal time.

    python -m benchmarks.search_quality DATA [--tables A,B] [--seconds S]

Both tune XGBoost on each training part through the same fitting code, so only the proposals and the pruning differ.
The best trial is then refitted, and scored on the held-out fold.
"""

import argparse
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import dxlab
from benchmarks.timing import ROOT
from benchmarks.versus_automl import read_benchmark_table
from dxlab.metrics.calibration import compute_log_loss, softmax
from dxlab.metrics.intervals import compute_mean_auc
from dxlab.model_selection.candidate import Candidate
from dxlab.model_selection.fitting import Fitter
from dxlab.model_selection.plan import TrainingSet
from dxlab.model_selection.search.running import draw_search_folds, run_trials
from dxlab.model_selection.search.trials import decode_position
from dxlab.models.spaces import XGBOOST

CANDIDATE = Candidate("xgboost@tuned", dxlab.TableRecipe())


def load_table(table):
    features = list(table.filter(regex=r"^x\d+$"))
    return dxlab.load(table, target="y", patient="patient" if "patient" in table else None, keep=features)


def search_with_dxlab(dataset, training, seconds):
    trials, deadline = None, time.process_time() + seconds
    while time.process_time() < deadline:
        options = {"method": "tpe", "until": 10**6, "seconds": deadline - time.process_time(), "seed": 0}
        trials = run_trials(dataset, training, CANDIDATE, XGBOOST, trials, **options)
    return trials.get_hyperparameters(XGBOOST, trials.best), trials.losses.min(), len(trials)


def search_with_optuna(dataset, training, seconds):
    import optuna

    folds = [(Fitter(dataset, inner, 0), rows) for inner, rows in draw_search_folds(dataset, training, 0)]

    def compute_loss(trial):
        position = np.array([trial.suggest_float(name, 0, 1) for name in XGBOOST])
        candidate = replace(CANDIDATE, settings=decode_position(XGBOOST, position))
        return np.mean(
            [compute_log_loss(each.compute_scores(candidate, rows), dataset.labels[rows]) for each, rows in folds]
        )

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=training.derive_seed(0)))
    deadline = time.process_time() + seconds
    study.optimize(compute_loss, callbacks=[lambda study, _: time.process_time() > deadline and study.stop()])
    return decode_position(XGBOOST, np.array(list(study.best_params.values()))), study.best_value, len(study.trials)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tables", default="tissue,liver,mammographic,ljubljana")
    parser.add_argument("--seconds", type=float, default=5, help="of processor time, for each search")
    parser.add_argument("--tools", default="dxlab,optuna")
    options = parser.parse_args()
    if not (peer_directory := ROOT / ".peers" / "optuna").exists():
        subprocess.run([sys.executable, "-m", "pip", "install", "-q", "--target", peer_directory, "optuna"], check=True)
    sys.path.append(str(peer_directory))
    searches, rows = {"dxlab": search_with_dxlab, "optuna": search_with_optuna}, []
    for name in options.tables.split(","):
        table = read_benchmark_table(options.folder, name)
        dataset = load_table(table)
        for fold in range(5):
            training = TrainingSet(str(fold), table["fold"].to_numpy()[dataset.samples - 1] != fold)
            held_out = np.flatnonzero(~training.train)
            fitter, labels = Fitter(dataset, training, 0), dataset.labels[held_out]
            fitter.compute_scores(CANDIDATE, held_out)  # imports the libraries
            for tool in options.tools.split(","):
                hyperparameters, loss, count = searches[tool](dataset, training, options.seconds)
                scores = fitter.compute_scores(replace(CANDIDATE, settings=hyperparameters), held_out)
                auc = compute_mean_auc(softmax(scores), labels).value
                rows.append((name, tool, count, loss, compute_log_loss(scores, labels), auc))
    results = pd.DataFrame(rows, columns=["table", "tool", "trials", "search loss", "held-out loss", "held-out AUC"])
    print(results.groupby(["table", "tool"]).mean().round(4))
    print(results.drop(columns="table").groupby("tool").mean().round(4))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
