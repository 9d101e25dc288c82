"""The targets for training, searching, explaining and scoring tables."""

import json
import statistics
import sys
from dataclasses import asdict
from functools import partial

import numpy as np
import pandas as pd
import xgboost
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PowerTransformer

import dxlab
from benchmarks.peers import ensure_peer_python
from benchmarks.speed import inputs
from benchmarks.speed.browser import open_dashboard
from benchmarks.speed.comparison import Comparison
from benchmarks.timing import ROOT, measure_median_seconds, time_call, time_process
from dxlab.execution.executor import close_shared_pool, get_shared_pool
from dxlab.model_selection.candidate import Candidate
from dxlab.model_selection.plan import FINAL, TrainingSet, format_split_key
from dxlab.model_selection.search.running import draw_search_folds, run_trials
from dxlab.models.registry import AUTO, GRID_MODELS, MODELS
from dxlab.models.spaces import XGBOOST

SIDES = ROOT / "benchmarks" / "sides"
TRIALS = 2_000


def load_coimbra(data):
    return dxlab.load(data / "panel" / "coimbra.csv", target="y", ignore="fold")


def _as_csv(dataset, path):
    columns = dict(zip(dataset.schema.names, dataset.inputs.T, strict=True))
    pd.DataFrame(columns).assign(y=dataset.labels).to_csv(path, index=False)
    return path


def _time_nine_models(table, folder, runs, *new_rows):
    """The medians of PyCaret's process, its `compare_models` and dxlab's process, in turns; and both results."""
    theirs, rows = [ensure_peer_python("pycaret"), SIDES / "compare_models.py", table, "y", *new_rows], []
    ours = [sys.executable, "-m", "dxlab", "train", table, "--repeats", "1", "--models", ",".join(GRID_MODELS)]
    for run in range(runs):
        whole, printed = time_process(theirs, folder)
        peer, out = json.loads(printed.splitlines()[-1]), folder / f"{table.stem}-{run}"
        rows.append((whole - peer["untimed"], peer["seconds"], time_process([*ours, "--out", out], folder)[0]))
    return *map(statistics.median, zip(*rows, strict=True)), peer, dxlab.open_study(out)


def _format_held_out_aucs(peer, study):
    return f"Held-out AUC {study.estimate['auc']:.4f} for `auto`, against {peer['auc']:.4f} for PyCaret's top row"


def compare_with_pycaret(data, folder):
    table = _as_csv(load_coimbra(data), folder / "coimbra.csv")
    whole, warm, ours, *results = _time_nine_models(table, folder, 3)
    note = _format_held_out_aucs(*results)
    yield Comparison("Nine models by five folds on Coimbra, whole process", "PyCaret", whole, ours, 2, note=note)
    with open_dashboard(folder) as tab:
        tab.upload_file(table, "Train with defaults")
        tab.open_page("Train")
        tab.page.get_by_text("Models and validation").click()
        for name in set(MODELS) - {*GRID_MODELS, "mlp"}:
            tab.time_until_paint(tab.page.get_by_role("button", name=MODELS[name].title).click)
        tab.type_value("Repeats", 1)
        clicks = [tab.train_study("Train 10 models") for _ in range(3)]  # `fourier` joins the nine
    yield Comparison(
        "The same, from the click to the last chart", "PyCaret, imported", warm, statistics.median(clicks), 3
    )
    yield _compare_on_large_table(folder)


def _compare_on_large_table(folder):
    """The tools draw different folds, so accuracy is judged on the same 100,000 new rows."""
    table = inputs.make_table(120_000)
    new, paths = table[20_000:], [folder / "large.csv", folder / "new.csv"]
    table[:20_000].to_csv(paths[0], index=False)
    new.to_csv(paths[1], index=False)
    whole, _, ours, peer, study = _time_nine_models(paths[0], folder, 1, paths[1])
    auc = roc_auc_score(new["y"], study.model().predict_proba(new)[:, 1])
    note = f"AUC on new rows {auc:.4f}, against {peer['new_auc']:.4f}. {_format_held_out_aucs(peer, study)}"
    work = "The same on 20,000 × 20, whole process"
    return Comparison(work, "PyCaret", whole, ours, 2, note=note, is_as_accurate=auc >= peer["new_auc"])


def _run_baseline(work, dataset, folder, **options):
    job = {"work": work, "x": dataset.inputs.tolist(), "y": dataset.labels.tolist(), **options}
    (folder / "job.json").write_text(json.dumps(job))
    command = [ensure_peer_python("libraries"), SIDES / "libraries.py", "job.json"]
    return json.loads(time_process(command, folder)[1].splitlines()[-1]).values()


def benchmark_grid(data, folder):
    dataset = load_coimbra(data)
    close_shared_pool()  # the peer starts its workers too
    ours, study = time_call(dxlab.train, dataset, grid=True)
    auc = study.leaderboard["auc"].drop([AUTO, "best"]).mean()
    theirs, their_auc = _run_baseline("grid", dataset, folder)
    yield Comparison(
        "16 preprocessing configurations by nine models",
        "A scikit-learn loop on all cores, with boosters of dxlab's size",
        theirs,
        ours,
        2,
        note=f"Mean AUC {auc:.3f}, against {their_auc:.3f}",
    )


def benchmark_search(data, folder):
    """One search on one core, over the same ranges and the same three folds."""
    dataset = load_coimbra(data)
    everyone = TrainingSet(FINAL, np.ones(len(dataset), bool))
    candidate = Candidate("xgboost@tuned", dxlab.TableRecipe())
    folds = [
        (np.flatnonzero(inner.train).tolist(), rows.tolist()) for inner, rows in draw_search_folds(dataset, everyone, 0)
    ]
    budget = {"method": "tpe", "until": TRIALS, "seconds": np.inf, "seed": 0}
    close_shared_pool()
    ours, trials = time_call(
        lambda: (
            get_shared_pool()
            .submit(partial(run_trials, dataset, everyone, candidate, XGBOOST, None, **budget))
            .result()
        )
    )
    options = {"folds": folds, "space": {name: asdict(each) for name, each in XGBOOST.items()}, "trials": TRIALS}
    for work, peer, target in [("hyperopt", "hyperopt around `cross_val_score`", 10), ("optuna", "Optuna's TPE", 2)]:
        theirs, loss = _run_baseline(work, dataset, folder, **options)
        note = f"Log loss {trials.losses.min():.3f}, against {loss:.3f}"
        yield Comparison(f"{TRIALS:,} TPE trials", peer, theirs, ours, target, note=note)


def benchmark_shap(data, folder):
    """shap explains two patients of each fold, and its time is scaled to all. Its compiling is left out."""
    import shap

    study = dxlab.train(dataset := load_coimbra(data), repeats=1)
    ours, explanation = time_call(study.explain)
    x, folds = dataset.inputs, study.assignments[0]
    rows = [np.flatnonzero(folds == fold)[:2] for fold in range(5)]
    predictors = [
        study.load_predictor(format_split_key(0, each.fold), each.ensembles[AUTO])
        for each in study.require_finished().folds
    ]

    def run_shap_library(background, algorithm="auto", **options):
        values = []
        for fold, predictor in enumerate(predictors):
            masker = shap.maskers.Independent(x[folds != fold], max_samples=background)
            explainer = shap.Explainer(
                lambda x, p=predictor: p.predict_probabilities(x)[:, 1], masker, algorithm=algorithm, seed=0
            )
            values.append(explainer(x[rows[fold]], silent=True, **options).values)
        return np.concatenate(values)

    run_shap_library(1), run_shap_library(1, "permutation")
    exact = run_shap_library(len(x))

    def compute_error(values):
        return 100 * float(np.sqrt(np.mean((values - exact) ** 2)))

    our_error, width = compute_error(explanation.values[np.concatenate(rows), :, 1]), 2 * x.shape[1] + 1
    searches = {
        "`shap.Explainer`": [partial(run_shap_library, size) for size in (16, 32, 64, len(x))],
        "Its permutation algorithm, tuned to the error": [
            partial(run_shap_library, size, "permutation", max_evals=width * orders)
            for size, orders in [(32, 1), (64, 1), (len(x), 1), (len(x), 2), (len(x), 4), (len(x), 16)]
        ],
    }
    for name, cheapest_first in searches.items():
        for setting in cheapest_first:
            theirs, values = time_call(setting)
            if compute_error(values) <= our_error:
                break
        note = f"Error {our_error:.2f} points, against {compute_error(values):.2f}"
        yield Comparison("SHAP for Coimbra's `auto`", name, theirs * len(x) / len(exact), ours, 5, note=note)


def _make_native_predictor(scorer):
    """A booster in its own library, on all cores. dxlab's other models are plain arrays, and use all of BLAS's."""
    if scorer.tag == "xgboost":
        return xgboost.Booster(model_file=bytearray(scorer.content)).inplace_predict
    if scorer.tag == "catboost":
        return lambda x: scorer.native.predict(x, prediction_type="Probability")
    return scorer.native.predict if scorer.tag == "lightgbm" else scorer.compute_scores


def benchmark_scoring(data, folder):
    """The peer is the same fitted models on a matrix that is ready for them. dxlab starts from a data frame."""
    table = inputs.make_table(102_000)
    study, new = dxlab.train(dxlab.load(table[:2_000]), repeats=1), table[2_000:]
    x = new[study.dataset.schema.names]
    for name in (AUTO, "forest", "lightgbm", "xgboost", "catboost", "logistic"):
        (folder / "model.zip").write_bytes(study.model(name).to_bytes())
        model = dxlab.load_model(folder / "model.zip")
        members = list(model.predictor.members.values())
        matrix = members[0].steps.transform(x.to_numpy())
        bare = [_make_native_predictor(each.fitted_estimator) for each in members]
        theirs = min(
            measure_median_seconds(lambda bare=bare, ready=ready: [predict(ready) for predict in bare], 7)
            for ready in (np.ascontiguousarray(matrix), np.asfortranarray(matrix))
        )
        ours = measure_median_seconds(partial(model.predict_proba, new), 7)
        yield Comparison(f"Scoring 100,000 × 20 with `{name}`", "Its bare models", theirs, ours, within=1.3)
    pipeline = make_pipeline(SimpleImputer(), PowerTransformer(), LogisticRegression())
    pipeline.fit(table[:2_000].drop(columns="y"), table["y"][:2_000])
    theirs = measure_median_seconds(partial(pipeline.predict_proba, x), 7)
    yield Comparison("The same", "A scikit-learn pipeline of the same steps", theirs, ours)
