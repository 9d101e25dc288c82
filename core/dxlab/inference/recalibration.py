"""Recalibrating a model's probabilities and threshold for a new site, preserving its ranking of patients."""

from dataclasses import dataclass, replace
from typing import Generic

import numpy as np
import pandas as pd

from dxlab.checks.few_events import count_patients_per_class
from dxlab.grouping.folds import DEFAULT_FOLDS, assign_folds
from dxlab.inference.fitted_model import ModelT
from dxlab.metrics.calibration import fit_calibration, softmax
from dxlab.metrics.intervals import Estimate
from dxlab.metrics.predictions import Predictions
from dxlab.metrics.scores import compute_all_scores
from dxlab.metrics.thresholds import compute_rule_in_threshold, decide_classes
from dxlab.utils.errors import InputError

_MIN_PATIENTS_PER_CLASS = 10  # in each class


@dataclass(frozen=True, eq=False)
class Recalibration(Generic[ModelT]):
    model: ModelT
    scores: dict[str, Estimate]  # cross-validated by patient


def recalibrate_model(model: ModelT, predictions: Predictions, site: str) -> Recalibration[ModelT]:
    labels, groups = predictions.labels, predictions.groups
    if (min_count := count_patients_per_class(labels, groups, predictions.n_classes).min()) < _MIN_PATIENTS_PER_CLASS:
        raise InputError(
            f"Recalibrating needs {_MIN_PATIENTS_PER_CLASS} patients of each class, and one has {min_count}."
        )
    logits = np.log(predictions.probabilities.clip(1e-300))
    logits -= logits.mean(axis=1, keepdims=True)

    def fit_parameters(rows: np.ndarray) -> tuple[float, np.ndarray, float | None]:
        slope, bias = fit_calibration(logits[rows], labels[rows], len(pd.unique(groups[rows])))
        return slope, bias, model.goal.choose_threshold(softmax(slope * logits[rows] + bias), labels[rows])

    folds = assign_folds(labels, groups, DEFAULT_FOLDS, np.random.default_rng(0))
    probabilities, decisions = np.empty_like(logits), np.empty_like(labels)
    for fold in range(DEFAULT_FOLDS):
        is_held_out = folds == fold
        slope, bias, threshold = fit_parameters(~is_held_out)
        probabilities[is_held_out] = softmax(slope * logits[is_held_out] + bias)
        decisions[is_held_out] = decide_classes(probabilities[is_held_out], threshold, model.goal.positive)
    held_out = replace(predictions, probabilities=probabilities, is_external=False)

    slope, bias, threshold = fit_parameters(folds >= 0)
    recalibrated = replace(
        model,
        predictor=replace(model.predictor, ensemble=model.predictor.ensemble.apply_calibration(slope, bias)),
        threshold=threshold,
        rule_in_threshold=compute_rule_in_threshold(
            model.goal, lambda goal: goal.choose_threshold(softmax(slope * logits + bias), labels)
        ),
        about=model.about
        | {
            "recalibrated": {"data": site, "patients": len(pd.unique(groups))},
            "calibration_fractions": (np.bincount(labels) / len(labels)).tolist(),
        },
    )
    return Recalibration(recalibrated, compute_all_scores(held_out, decisions))
