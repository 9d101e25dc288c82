"""Writes docs/published.md: each published figure, our run of its protocol, and our honest figure.

python -m benchmarks.published DATA
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

import dxlab
from benchmarks.timing import ROOT, prepare_benchmark
from dxlab.auditing.leakage import AUGMENTATION_FACTOR, augment_before_split, compute_best_accuracy, split_by_sample
from dxlab.auditing.permutation_test import permute_labels
from dxlab.execution.executor import get_shared_pool
from dxlab.metrics.calibration import softmax
from dxlab.metrics.intervals import compute_mean_auc
from dxlab.metrics.scores import read_estimate
from dxlab.model_selection.candidate import Candidate
from dxlab.model_selection.cross_validation import draw_new_folds
from dxlab.model_selection.fitting import Fitter
from dxlab.model_selection.plan import TrainingSet, draw_inner_folds
from dxlab.model_selection.search.running import run_trials
from dxlab.models.neural.presets import PRESETS
from dxlab.models.registry import MODELS

SPLITS, TUNED_SPLITS, TRIALS = 30, 6, 100
SIZE, EPOCHS = (32, 64), 12
PLAIN, EXPANDED = dxlab.TableRecipe(unskew=False), dxlab.TableRecipe(unskew=False, expand=True)

PAGE = """# Published figures, repeated

`python -m benchmarks.published DATA` writes this page, from the [public data](accuracy.md#data). **The column of
repeated protocols is inflated where the protocol leaks; quote only the last column.** *Shuffled* is the same
protocol on shuffled labels, where there is nothing to find. The thesis is J. Zuluaga-Gomez, *Breast Cancer Diagnosis
Using Machine Learning Techniques*, 2019.

| Data and model | Protocol | Published | Repeated: mean (best) | Shuffled | Reached? | \
Honest (95% confidence interval) |
| --- | --- | --- | --- | --- | --- | --- |
{rows}

Figures are accuracies unless marked. *Reached* is yes where our mean is within 0.02 of the published figure or above
it, by chance where only our best split is, and otherwise no.

| Protocol | As we ran it |
| --- | --- |
| A | The thesis: a 70/30 split, with the threshold picked from 0.2 to 0.8 on the test part. {splits} splits |
| B | As A, with expand, and augmented ×{degree} before the split |
| C | As B, after TPE: {trials} trials and not 2,000, on {tuned} splits |
| D | Patrício et al. 2018: Monte Carlo cross-validation on glucose, resistin, age and BMI, which were \
chosen on all patients. {splits} splits of 70/30. The honest figure lets each fold choose four features |
| E | Calle-Alonso et al. 2013: cross-validation. We do not have their classifier, so this is the \
best of our twelve models on {tuned} sets of folds |
| F | The thesis: frames shuffled, so that a patient is on both sides |
| G | The thesis: one split by patient, and the best of its eight block networks |

The honest figure is dxlab's nested estimate for the same model and preprocessing; for E, F and G it is the \
default `auto`. The
thesis does not say which impedance classes it merged; here they are car against the rest. Its models' \
hyperparameters are not
given either, so they are dxlab's.

F and G cannot be reproduced as published. The thesis had 20 frames of each of 56 patients, and our copy of the database
has one image of nearly every patient, which leaves F little to leak. They ran once, at {height}×{width} for {epochs}
epochs. The cell study's figures are absent, since its images are not public.
"""


def make_70_30_split(dataset, seed):
    return draw_new_folds(dataset, seed, 10) >= 3


def score_table_split(dataset, model, protocol, seed, is_shuffled):
    rng = np.random.default_rng(seed)
    dataset = split_by_sample(permute_labels(dataset, rng) if is_shuffled else dataset)
    dataset = augment_before_split(dataset, rng) if protocol in "BC" else dataset
    training = TrainingSet(str(seed), make_70_30_split(dataset, seed))
    candidate, test = Candidate(model, EXPANDED if protocol in "BC" else PLAIN), np.flatnonzero(~training.train)
    if protocol == "C":
        space = MODELS[model].space
        trials = run_trials(
            dataset, training, candidate, space, None, method="tpe", until=TRIALS, seconds=np.inf, seed=seed
        )
        candidate = replace(candidate, settings=trials.get_hyperparameters(space, trials.best))
    probabilities = softmax(Fitter(dataset, training, seed).compute_scores(candidate, test))
    labels = dataset.labels[test]
    return (
        compute_mean_auc(probabilities, labels).value
        if protocol == "D"
        else compute_best_accuracy(probabilities[:, 1], labels == 1)
    )


def score_network_split(dataset, model):
    train = make_70_30_split(dataset, 0)
    training = TrainingSet("0", train, tuple(draw_inner_folds("0", train, dataset.labels, dataset.groups, [0])))
    candidate = Candidate(
        model, dxlab.ImageRecipe(size=SIZE).resolve_defaults(dataset), replace(PRESETS[model], epochs=EPOCHS)
    )
    scores = Fitter(dataset, training, 0).fit(candidate, False, lambda *epoch: None).scores
    return (scores.argmax(axis=1) == dataset.labels[~train]).mean()


def run_in_workers(function, cases):
    return [task.result() for task in [get_shared_pool().submit(function, *case) for case in cases]]


def compute_leaderboard(dataset, **options):
    with tempfile.TemporaryDirectory() as folder:
        return dxlab.train(dataset, out=folder, **options).leaderboard


def format_row(title, protocol, published, repeated, chance, honest, score="accuracy"):
    lowest = float(published.removeprefix("AUC ")[:4]) - 0.02
    reached = "Yes" if np.mean(repeated) >= lowest else "By chance" if max(repeated) >= lowest else "No"
    ours = f"{np.mean(repeated):.2f}" + f" ({max(repeated):.2f})" * (len(repeated) > 1)
    cells = [title, protocol, published, ours, f"{np.mean(chance):.2f}" if chance else "", reached]
    text = f"| {' | '.join(cells)} | " + "{:.2f} ({:.2f} to {:.2f}) |".format(*read_estimate(honest, score))
    print(text, flush=True)
    return text


def generate_thesis_rows(name, dataset, figures):
    plain = compute_leaderboard(dataset, recipe=PLAIN, models="logistic,xgboost,lightgbm")
    grown = compute_leaderboard(
        dataset, recipe=replace(EXPANDED, augment=AUGMENTATION_FACTOR), models="xgboost,lightgbm", tune=TRIALS
    )
    for model, protocol, published in figures:
        seeds = range(TUNED_SPLITS if protocol == "C" else SPLITS)
        runs = [
            run_in_workers(score_table_split, [(dataset, model, protocol, s, shuffle) for s in seeds])
            for shuffle in (False, True)
        ]
        honest = {"A": plain, "B": grown, "C": grown}[protocol].loc[model + "@tuned" * (protocol == "C")]
        yield format_row(f"{name}, {MODELS[model].title}", protocol, published, *runs, honest)


def generate_rows(data):
    coimbra, tissue = data / "tables" / "dataR2.csv", data / "tables" / "BreastTissue.xls"
    first = [("logistic", "A", "0.89"), ("lightgbm", "A", "0.83"), ("xgboost", "A", "0.77")]
    grown = [("xgboost", "B", "0.93"), ("xgboost", "C", "0.99"), ("lightgbm", "B", "0.88"), ("lightgbm", "C", "0.98")]
    blood = dxlab.load(coimbra, positive=2)
    yield from generate_thesis_rows("Coimbra", blood, first + grown)

    four = dxlab.load(
        coimbra, positive=2, ignore=sorted(set(blood.schema.names) - {"Glucose", "Resistin", "Age", "BMI"})
    )
    runs = [
        run_in_workers(score_table_split, [(four, "svm", "D", s, shuffle) for s in range(SPLITS)])
        for shuffle in (False, True)
    ]
    honest = compute_leaderboard(blood, recipe=replace(PLAIN, select=4), models="svm").loc["svm"]
    yield format_row("Coimbra, SVM", "D", "AUC 0.87 to 0.91", *runs, honest, "auc")

    grown = [("xgboost", "B", "0.94"), ("xgboost", "C", "0.99"), ("lightgbm", "B", "0.91"), ("lightgbm", "C", "0.98")]
    yield from generate_thesis_rows("Impedance, 2 classes", dxlab.load(tissue, positive="car"), grown)
    six = dxlab.load(tissue)
    best = [
        compute_leaderboard(six, repeats=1, seed=seed)["accuracy"].drop("auto").max() for seed in range(TUNED_SPLITS)
    ]
    yield format_row("Impedance, 6 classes", "E", "0.7735", best, [], compute_leaderboard(six).loc["auto"])

    images = dxlab.load(data / "thermal" / "dmr_ir_half_size.zip")
    cases = [(split_by_sample(images), "exp4"), *((images, f"cnn{number}") for number in range(1, 9))]
    (by_frame, *eight), honest = run_in_workers(score_network_split, cases), compute_leaderboard(images).loc["auto"]
    yield format_row("Thermograms, Exp 4", "F", "0.97", [by_frame], [], honest)
    yield format_row("Thermograms, best of CNN 1 to 8", "G", "0.92", [max(eight)], [], honest)


if __name__ == "__main__":
    prepare_benchmark()
    facts = {"splits": SPLITS, "tuned": TUNED_SPLITS, "trials": TRIALS, "degree": AUGMENTATION_FACTOR, "epochs": EPOCHS}
    page = PAGE.format(rows="\n".join(generate_rows(Path(sys.argv[1]))), height=SIZE[0], width=SIZE[1], **facts)
    (ROOT / "docs" / "published.md").write_text(page)
