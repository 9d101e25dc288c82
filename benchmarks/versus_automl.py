"""`auto` beside other AutoML tools, on the same folds of each table.

    python -m benchmarks.versus_automl DATA [--peers autogluon,pycaret,flaml] [--tables unseen|panel|others|A,B]

DATA holds panel/, tables/ and r/. dxlab's side is `dxlab.Classifier`, which fits the model that a study saves.
A peer's predictions are kept in .peers/results, since they do not depend on dxlab; delete them to run it again.
"""

import argparse
import hashlib
import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold

import dxlab
from benchmarks.peers import ensure_peer_python
from benchmarks.timing import ROOT, prepare_benchmark, time_call, time_process
from dxlab.explore.columns import get_column_values
from dxlab.model_selection.folds import assign_random_folds

PANEL = ["coimbra", "tissue", "liver", "mammographic"]
OTHERS = {
    "tissue6": ("BreastTissue.xls", {}),
    "ljubljana": ("breast-cancer.csv", {}),
    "parkinsons": ("parkinsons.csv", {"target": "status"}),
    "alzheimer": ("omiclearn_Alzheimer.xlsx", {"target": "_clinical AD diagnosis", "positive": "AD"}),
    "mesothelioma": ("Mesothelioma.xlsx", {"target": "class of diagnosis", "positive": 2}),
    "hcv": ("hcvdat0.csv", {"target": "Category"}),
    "wisconsin": ("breast-cancer-wisconsin.data", {"positive": 4}),
    "kidney": ("kidney_disease.csv", {"target": "classification"}),
}


def read_benchmark_table(folder, name):
    """Features x0, x1…, the label y, folds by patient and, where patients repeat, the patient."""
    if name not in (*PANEL, *OTHERS):
        return read_unseen_table(folder / "r" / f"{name}.csv")
    if name in PANEL:
        return pd.read_csv(folder / "panel" / f"{name}.csv")
    dataset = dxlab.load(folder / "tables" / OTHERS[name][0], **OTHERS[name][1])
    names = [name for name in dataset.schema.names if not name.startswith("_")]  # those mark clinical facts in omics
    columns = {
        f"x{index}": get_column_values(dataset, name, np.arange(len(dataset))) for index, name in enumerate(names)
    }
    table = pd.DataFrame(columns | {"y": dataset.labels, "fold": assign_random_folds(dataset, 5, 1, 0)[0]})
    return table.assign(patient=dataset.groups) if dataset.patient_count < len(dataset) else table


def read_unseen_table(path):
    table = pd.read_csv(path)
    y, folds = table.pop("y"), np.zeros(len(table), int)
    for fold, (_, test) in enumerate(StratifiedKFold(3, shuffle=True, random_state=0).split(table, y)):
        folds[test] = fold
    return table.set_axis([f"x{index}" for index in range(table.shape[1])], axis=1).assign(y=y, fold=folds)


def predict_with_dxlab(table):
    probabilities, seconds = np.zeros((len(table), table["y"].nunique())), []
    features = table.filter(regex=r"^x\d+$")
    for _, test in table.groupby("fold"):
        training = table.drop(index=test.index)
        arguments = (features.loc[training.index], training["y"], training.get("patient"))
        fit_seconds, classifier = time_call(dxlab.Classifier(n_jobs=-1).fit, *arguments)
        probabilities[test.index] = classifier.predict_proba(features.loc[test.index])
        seconds.append(fit_seconds)
    return probabilities, np.mean(seconds)


def get_result_path(peer, content):
    return ROOT / ".peers" / "results" / f"{peer}-{hashlib.sha256(content.encode()).hexdigest()[:16]}.json"


def predict_with_peer(name, table):
    content = table.drop(columns="patient", errors="ignore").to_csv(index=False)
    if not (path := get_result_path(name, content)).exists():
        with tempfile.TemporaryDirectory() as directory:
            Path(directory, "table.csv").write_text(content)
            time_process([ensure_peer_python(name), ROOT / "benchmarks" / "sides" / "automl.py", name], directory)
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(Path(directory, "result.json").read_bytes())
    probabilities, seconds = json.loads(path.read_text())
    return np.array(probabilities), seconds


def compute_scores(table, probabilities, seconds):
    y, classes = table["y"].to_numpy(), probabilities.shape[1]
    aucs = [
        roc_auc_score(y[rows] == label, probabilities[rows, label])
        for rows in table.groupby("fold").indices.values()
        for label in range(classes == 2, classes)
    ]
    brier = ((probabilities - np.eye(classes)[y]) ** 2).mean()
    return {
        "auc": np.mean(aucs),
        "brier": brier,
        "accuracy": (probabilities.argmax(axis=1) == y).mean(),
        "seconds": seconds,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--peers", default="autogluon,pycaret,flaml")
    parser.add_argument("--tables", default="panel")
    options = parser.parse_args()
    prepare_benchmark()
    rows = {}
    unseen = sorted(path.stem for path in options.folder.glob("r/*.csv"))
    peers = list(filter(None, options.peers.split(",")))
    for name in {"panel": PANEL, "others": OTHERS, "unseen": unseen}.get(options.tables, options.tables.split(",")):
        table = read_benchmark_table(options.folder, name)
        results = {"dxlab": predict_with_dxlab(table)} | {each: predict_with_peer(each, table) for each in peers}
        rows |= {(name, tool): compute_scores(table, *result) for tool, result in results.items()}
        print(pd.DataFrame(rows).T.loc[[name]].round(3).to_string(), flush=True)
    scores = pd.DataFrame(rows).T
    print(scores.groupby(level=1, sort=False).mean().round(4).to_string())
    aucs = scores["auc"].unstack()
    for peer in peers:
        gains = aucs["dxlab"] - aucs[peer]
        low, high = stats.t.interval(0.95, len(gains) - 1, gains.mean(), gains.sem())
        print(f"AUC against {peer}: {gains.mean():+.4f} ({low:+.4f} to {high:+.4f}); at worst {gains.min():+.4f}")


if __name__ == "__main__":
    main()
