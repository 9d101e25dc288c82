"""Each numeric feature as a test of its own: its AUC, and a cut-off in its own units chosen inside the folds."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from dxlab.datasets.dataset import Dataset
from dxlab.datasets.schema import Feature
from dxlab.metrics.intervals import compute_pooled_auc, estimate_interval
from dxlab.metrics.predictions import Predictions
from dxlab.metrics.scores import compute_decision_scores, flatten_scores
from dxlab.model_selection.plan import Split
from dxlab.results.printed_regression import varies_among_patients

_MIN_CLASS_SAMPLES = 5


def choose_cutoff(values: np.ndarray, truth: np.ndarray) -> tuple[float, bool]:
    """Return Youden's cut-off for ascending `values`, and whether the values from it upwards are called positive."""
    ends = np.flatnonzero(np.diff(values) > 0)
    if not len(ends) or truth.all() or not truth.any():
        return np.inf, True
    positives = truth.cumsum()[ends]
    youden = (ends + 1 - positives) / (~truth).sum() - positives / truth.sum()
    # The direction is that of the AUC, whose ranks are tied where the values are.
    starts = np.r_[0, ends + 1]
    counts = np.diff(starts, append=len(values))
    ranks = np.repeat(starts + (counts - 1) / 2, counts)
    is_high = bool(ranks[truth].mean() >= ranks.mean())
    best = ends[np.argmax(youden if is_high else -youden)]
    low, high = values[best : best + 2].tolist()
    # The roundest number in the middle half of the gap gives the same decisions, and is no patient's value.
    candidates = (float(f"{(low + high) / 2:.{digits}g}") for digits in range(1, 18))
    return next((each for each in candidates if abs(each - (low + high) / 2) <= (high - low) / 4), high), is_high


def score_single_markers(
    dataset: Dataset,
    features: Sequence[Feature],
    matrix: np.ndarray,
    splits: Sequence[Split],
    final_rows: np.ndarray,
    positive: int,
) -> pd.DataFrame:
    """Return a row for each numeric feature, by descending AUC. Samples that lack its value are left out.

    The AUC is that of the raw values, which no fit shapes. `final_rows` masks the samples behind the printed cut-off.
    """
    rows = np.concatenate([split.test for split in splits])
    repeat = np.concatenate([np.full(len(split.test), split.repeat) for split in splits])
    truth, training_truth = dataset.labels == positive, dataset.training_labels == positive
    tested = Predictions(rows, repeat, truth[rows].astype(int), dataset.groups[rows], np.empty((len(rows), 2)))
    records: list[dict[str, Any]] = []
    for feature, values in zip(features, matrix.T, strict=True):
        is_known = ~np.isnan(values)
        order = np.argsort(values, kind="stable")[: is_known.sum()]
        if feature.categories is not None or np.bincount(truth[order], minlength=2).min() < _MIN_CLASS_SAMPLES:
            continue
        if not varies_among_patients(values[order], dataset.groups[order]):
            continue
        trained = (order[mask[order]] for mask in (final_rows, *(split.outer.train for split in splits)))
        (cutoff, is_high), *rules = (choose_cutoff(values[each], training_truth[each]) for each in trained)
        if np.isinf(cutoff):
            continue
        decisions = np.concatenate(
            [(values[s.test] >= cut) == high for s, (cut, high) in zip(splits, rules, strict=True)]
        )
        scores = compute_decision_scores(tested.select_entries(is_known[rows]), decisions[is_known[rows]])
        oriented = values[order] if is_high else -values[order]
        auc = compute_pooled_auc(oriented, truth[order], pd.factorize(dataset.groups[order])[0])
        estimates = {name: scores[name] for name in ("sensitivity", "specificity")}
        records.append(
            {
                "feature": feature.name,
                "samples": len(order),
                **flatten_scores({"auc": estimate_interval([auc], is_external=True)}),
                "direction": ">=" if is_high else "<",
                "cutoff": cutoff,
                **flatten_scores(estimates),
            }
        )
    return pd.DataFrame(sorted(records, key=lambda record: -record["auc"]))
