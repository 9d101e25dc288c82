"""Simulated tables with a site confounder."""

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score


def simulate_sites(row_count=300, prevalences=(0.15, 0.85), seed=0):
    """`offset` differs only between the sites, and `marker` only between the classes."""
    rng = np.random.default_rng(seed)
    site = np.arange(row_count) % len(prevalences)
    labels = (rng.random(row_count) < np.array(prevalences)[site]).astype(int)
    return pd.DataFrame(
        {
            "offset": 3 * site + rng.normal(size=row_count),
            "marker": 1.2 * labels + rng.normal(size=row_count),
            "site": np.array(["north", "south", "east", "west"])[site],
            "y": labels,
        }
    )


def compute_expected_auc(predictions, strata):
    """The mean of scikit-learn's AUC in each stratum, weighted by its number of pairs."""
    parts = [part for _, part in predictions.groupby(np.asarray(strata)) if part["label"].nunique() > 1]
    aucs = [roc_auc_score(part["label"], part["probability"]) for part in parts]
    return np.average(aucs, weights=[part["label"].value_counts().prod() for part in parts])
