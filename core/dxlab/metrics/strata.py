"""Scores within groups of samples, such as sites or years."""

from typing import Any

import numpy as np
import pandas as pd

from dxlab.metrics import intervals
from dxlab.metrics.intervals import Estimate
from dxlab.metrics.predictions import Predictions
from dxlab.metrics.scores import compute_all_scores, flatten_scores
from dxlab.metrics.stratified_auc import compute_stratified_auc


def estimate_auc_within_strata(predictions: Predictions, strata: np.ndarray) -> tuple[Estimate, np.ndarray]:
    """Return the AUC over pairs that share a stratum, and a mask of the samples in such pairs."""
    repeats, compared = [], np.zeros(len(strata), bool)
    for entries in predictions.iter_repeats():
        groups = pd.factorize(predictions.groups[entries])[0]
        classes = []
        for label in range(predictions.n_classes == 2, predictions.n_classes):
            scores, truth = predictions.probabilities[entries, label], predictions.labels[entries] == label
            auc, used = compute_stratified_auc(scores, truth, groups, strata[predictions.rows[entries]])
            compared[predictions.rows[entries][used]] = True
            classes.append(auc)
        repeats.append(intervals.compute_macro_average(classes))
    return intervals.estimate_interval(repeats), compared


def compute_stratum_scores(predictions: Predictions, decisions: np.ndarray, strata: np.ndarray) -> list[dict[str, Any]]:
    rows = []
    for name in pd.unique(np.sort(strata[predictions.rows])):
        entries = strata[predictions.rows] == name
        part = predictions.select_entries(entries)
        counts = {"samples": len(np.unique(part.rows)), "patients": len(np.unique(part.groups))}
        rows.append({"group": str(name), **counts, **flatten_scores(compute_all_scores(part, decisions[entries]))})
    return rows
