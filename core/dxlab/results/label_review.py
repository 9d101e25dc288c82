"""The labels that the held-out predictions doubt, and the score after corrections."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from dxlab.datasets.dataset import EXCLUDED, Dataset
from dxlab.metrics.scores import compute_probability_scores, flatten_scores
from dxlab.model_selection.nested import CrossValidationResult
from dxlab.models.registry import AUTO


def rank_doubtful_labels(dataset: Dataset, held_out: CrossValidationResult) -> pd.DataFrame:
    """Return the tested samples, indexed by row, the most doubtful first.

    `doubt` is one minus the held-out probability of the sample's label, averaged over the repeats, with the classes
    weighted equally. Otherwise every sample of a rare class would look doubtful.
    """
    predictions = held_out.get_predictions(AUTO)
    means = pd.DataFrame(predictions.probabilities).groupby(predictions.rows).mean()
    rows = means.index.to_numpy()
    balanced = means.to_numpy() / np.bincount(dataset.labels, minlength=len(dataset.classes)).clip(min=1)
    balanced /= balanced.sum(axis=1, keepdims=True)
    titles = np.array(dataset.class_titles)
    table = {
        "sample": dataset.samples[rows],
        "patient": dataset.patients[rows],
        "label": titles[dataset.labels[rows]],
        "suggested": titles[balanced.argmax(axis=1)],
        "doubt": 1 - balanced[np.arange(len(rows)), dataset.labels[rows]],
    }
    return pd.DataFrame(table, rows).sort_values("doubt", ascending=False, kind="stable")


def summarise_corrections(dataset: Dataset, held_out: CrossValidationResult, auc: float) -> dict[str, Any] | None:
    """Return the AUC of `auto` against the corrected labels. `auc` is that against the original ones."""
    if dataset.corrected_labels is None or (dataset.corrected_labels == dataset.labels).all():
        return None
    predictions = held_out.get_predictions(AUTO)
    labels = dataset.corrected_labels[predictions.rows]
    corrected = replace(predictions, labels=labels).select_entries(labels != EXCLUDED)
    if len(np.unique(corrected.labels)) < 2:
        return None
    scores = flatten_scores({"auc": compute_probability_scores(corrected)["auc"]})
    verdict = (
        f"Against the corrected labels, without the excluded samples, the AUC is {scores['auc']:.2f}. That is "
        f"optimistic, since corrections tend to follow the model. The headline, {auc:.2f}, uses the original labels."
    )
    return {"verdict": verdict, **scores}
