"""Expected performance in a population whose prevalence differs from the study's."""

import numpy as np
import pandas as pd

from dxlab.metrics.curves import compute_threshold_curves
from dxlab.metrics.predictions import Predictions
from dxlab.metrics.scores import Counts


def compute_expected_counts(sensitivity: float, specificity: float, prevalence: float) -> Counts:
    negative_fraction = 1 - prevalence
    return Counts(
        negative_fraction * specificity,
        negative_fraction * (1 - specificity),
        prevalence * (1 - sensitivity),
        prevalence * sensitivity,
    )


def count_per_thousand(sensitivity: float, specificity: float, prevalence: float) -> Counts:
    """Return integer counts that sum to 1,000."""
    positive_count = round(1_000 * prevalence)
    negative_count = 1_000 - positive_count
    true_positives = round(positive_count * sensitivity)
    true_negatives = round(negative_count * specificity)
    return Counts(true_negatives, negative_count - true_negatives, positive_count - true_positives, true_positives)


def shift_prevalence(probability: np.ndarray, old_prevalence: float, new_prevalence: float) -> np.ndarray:
    """Convert a `probability` that holds at `old_prevalence` by Bayes' rule."""
    weighted = probability * new_prevalence / old_prevalence
    return weighted / (weighted + (1 - probability) * (1 - new_prevalence) / (1 - old_prevalence))


def compute_benefits(predictions: Predictions, positive: int, risk: float) -> np.ndarray:
    """Return each entry's contribution to the net benefit at the threshold `risk`, which is their mean."""
    is_called = predictions.probabilities[:, positive] >= risk
    return is_called * np.where(predictions.labels == positive, 1, -risk / (1 - risk))


def compute_decision_curve(binary: Predictions, prevalence: float) -> pd.DataFrame:
    """Net benefit against the risk at which one would act (Vickers and Elkin's decision curve).

    The model's probabilities hold at the study's prevalence, so each risk is first converted to that prevalence.
    """
    risk = np.linspace(0, min(0.95, 6 * prevalence), 96)[1:]
    odds = risk / (1 - risk)
    curves = compute_threshold_curves(binary, shift_prevalence(risk, prevalence, binary.labels.mean()))
    counts = compute_expected_counts(curves["sensitivity"], curves["specificity"], prevalence)
    treat_all = prevalence - (1 - prevalence) * odds
    return pd.DataFrame({"risk": risk, "model": counts.tp - counts.fp * odds, "everyone": treat_all})
