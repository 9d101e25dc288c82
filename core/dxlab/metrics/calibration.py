"""Calibrated probabilities from model scores, for one model and for the ensemble `auto`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Annotated

import numpy as np

from dxlab.metrics.intervals import compute_mean_auc
from dxlab.utils.serialization import Key

# Scores arrive near the scale of log-probabilities, so few patients should not move the slope far from 1.
_SLOPE_PRIOR_STD = 0.2
_JOIN_PRIOR_STD = 0.4
_BIAS_PRIOR_STD = 3.0
# Never zero or negative: calibration may flatten a model's ranking, but not erase or reverse it.
_MIN_SLOPE = 0.05
_ENSEMBLE_TEMPERATURE = 0.7
_MIN_FRACTION = 0.01


@dataclass(frozen=True)
class Procedures:
    groups: Mapping[str, Sequence[Sequence[str]]]  # by procedure: the ensemble takes each group's best model
    prior_weights: Mapping[str, float]  # by model
    joins: Mapping[str, Sequence[str]] = field(default_factory=dict)  # the procedures whose evidence another adds up


def softmax(scores: np.ndarray) -> np.ndarray:
    by_class = np.ascontiguousarray(scores.T)  # numpy reduces along a short last axis ten times as slowly
    exponentials = np.exp(by_class - by_class.max(axis=0))
    return (exponentials / exponentials.sum(axis=0)).T


@dataclass(frozen=True)
class EnsembleWeights:
    """probabilities = softmax(bias + the sum of weight × scores). With one weight, this is Platt scaling."""

    weights: Annotated[dict[str, float], Key("weights")]
    bias: Annotated[list[float], Key("bias")]
    fractions: Annotated[dict[str, float], Key("shares")]  # each model's contribution; they sum to 1

    def compute_logits(self, scores: Mapping[str, np.ndarray]) -> np.ndarray:
        return sum((weight * scores[name] for name, weight in self.weights.items()), np.array(self.bias))

    def compute_probabilities(self, scores: Mapping[str, np.ndarray]) -> np.ndarray:
        return softmax(self.compute_logits(scores))

    def apply_calibration(self, slope: float, bias: np.ndarray) -> "EnsembleWeights":
        weights = {name: slope * weight for name, weight in self.weights.items()}
        return EnsembleWeights(weights, (slope * np.array(self.bias) + bias).tolist(), self.fractions)


def fit_ensembles(
    scores: Mapping[str, np.ndarray], labels: np.ndarray, patients: int, procedures: Procedures
) -> dict[str, EnsembleWeights]:
    """Fit each procedure's ensemble and each model's calibration on held-out `scores` (samples, classes)."""
    single, ensembles = {}, {}
    for name, model_scores in scores.items():
        slope, bias = fit_calibration(model_scores, labels, patients)
        single[name] = EnsembleWeights({name: slope}, bias.tolist(), {name: 1.0})
    auc = cache(lambda name: compute_mean_auc(single[name].compute_probabilities(scores), labels).value)
    for procedure, groups in procedures.groups.items():
        trained = filter(None, ([name for name in group if name in scores] for group in groups))
        if chosen := [max(group, key=auc) if len(group) > 1 else group[0] for group in trained]:
            ensembles[procedure] = _build_ensemble(
                {name: single[name] for name in chosen}, procedures.prior_weights, scores, labels, patients
            )
    for procedure, names in procedures.joins.items():
        if all(name in ensembles for name in names):
            ensembles[procedure] = _join_ensembles([ensembles[name] for name in names], scores, labels, patients)
    return ensembles | single


def _join_ensembles(
    parts: Sequence[EnsembleWeights], scores: Mapping[str, np.ndarray], labels: np.ndarray, patients: int
) -> EnsembleWeights:
    """Add the calibrated logits of `parts`, each with a fitted weight.

    Independent evidence adds up, so the prior weight is 1. Evidence that the parts share lowers the weights.
    """
    from scipy.optimize import minimize

    log_prevalence = np.log(np.bincount(labels, minlength=len(parts[0].bias)) + 0.5)
    evidence = np.stack([part.compute_logits(scores) - log_prevalence for part in parts])
    truth = np.eye(evidence.shape[2])[labels]

    def compute_objective(slopes: np.ndarray) -> tuple[float, np.ndarray]:
        logits = np.tensordot(slopes, evidence, 1) + log_prevalence
        gradient = np.tensordot(evidence, softmax(logits) - truth, 2) * patients / len(labels)
        deviations = (slopes - 1) / _JOIN_PRIOR_STD
        loss = patients * compute_log_loss(logits, labels) + deviations @ deviations / 2
        return loss, gradient + deviations / _JOIN_PRIOR_STD

    slopes = minimize(compute_objective, np.ones(len(parts)), jac=True, bounds=[(_MIN_SLOPE, None)] * len(parts)).x
    spreads = slopes * (np.ptp(evidence - evidence.mean(axis=1, keepdims=True), axis=2).mean(axis=1) + 1e-12)
    weights, fractions = dict[str, float](), dict[str, float]()
    for part, slope, share in zip(parts, slopes.tolist(), (spreads / spreads.sum()).tolist(), strict=True):
        weights |= {name: slope * weight for name, weight in part.weights.items()}
        fractions |= {name: share * fraction for name, fraction in part.fractions.items()}
    bias = slopes @ (np.array([part.bias for part in parts]) - log_prevalence) + log_prevalence
    joined = EnsembleWeights(weights, bias.tolist(), fractions)
    return joined.apply_calibration(*fit_calibration(joined.compute_logits(scores), labels, patients))


def _build_ensemble(
    single: Mapping[str, EnsembleWeights],
    prior: Mapping[str, float],
    scores: Mapping[str, np.ndarray],
    labels: np.ndarray,
    patients: int,
) -> EnsembleWeights:
    """Weight each model by `prior` and by its log loss, scaled by the square root of `patients`.

    Few patients leave the fractions near `prior`; many concentrate them on the models with the lowest loss.
    """
    if len(single) == 1:
        return next(iter(single.values()))
    losses = [compute_log_loss(each.compute_logits(scores), labels) for each in single.values()]
    weights = softmax(
        np.log([prior[name] for name in single]) - np.array(losses) * patients**0.5 / _ENSEMBLE_TEMPERATURE
    )
    weights[weights < _MIN_FRACTION] = 0
    fractions = {name: float(each) for name, each in zip(single, weights / weights.sum(), strict=True) if each}
    ensemble = EnsembleWeights(
        {name: fraction * single[name].weights[name] for name, fraction in fractions.items()},
        np.sum([fraction * np.array(single[name].bias) for name, fraction in fractions.items()], axis=0).tolist(),
        fractions,
    )
    return ensemble.apply_calibration(*fit_calibration(ensemble.compute_logits(scores), labels, patients))


def fit_calibration(scores: np.ndarray, labels: np.ndarray, patients: int) -> tuple[float, np.ndarray]:
    """Return the slope and per-class bias that maximise the penalised likelihood: Platt scaling for two classes.

    Repeats and frames of one patient are not independent, so the row weights sum to `patients`.
    """
    n_classes = scores.shape[1]
    truth, weight = np.eye(n_classes)[labels], patients / len(labels)
    prior = np.r_[1.0, np.zeros(n_classes)]
    precision = np.r_[_SLOPE_PRIOR_STD, np.full(n_classes, _BIAS_PRIOR_STD)] ** -2.0

    def compute_objective(parameters: np.ndarray) -> float:
        return (
            patients * compute_log_loss(parameters[0] * scores + parameters[1:], labels)
            + precision @ (parameters - prior) ** 2 / 2
        )

    current, best_objective = prior, compute_objective(prior)
    for _ in range(50):  # Newton's method
        p = softmax(current[0] * scores + current[1:])
        weighted_deviations = p * (scores - np.einsum("ij,ij->i", p, scores)[:, None])
        gradient = weight * np.r_[np.vdot(p - truth, scores), (p - truth).sum(axis=0)]
        gradient += precision * (current - prior)
        hessian = np.empty((n_classes + 1, n_classes + 1))
        hessian[0] = hessian[:, 0] = np.r_[np.vdot(weighted_deviations, scores), weighted_deviations.sum(axis=0)]
        hessian[1:, 1:] = np.diag(p.sum(axis=0)) - p.T @ p
        hessian = weight * hessian + np.diag(precision)
        step = np.linalg.solve(hessian, gradient)
        if current[0] - step[0] < _MIN_SLOPE:
            step[0] = current[0] - _MIN_SLOPE
            step[1:] = np.linalg.solve(hessian[1:, 1:], gradient[1:] - hessian[1:, 0] * step[0])
        while (objective := compute_objective(current - step)) > best_objective and np.abs(step).max() > 1e-8:
            step /= 2
        current, best_objective = current - step, objective
        if np.abs(step).max() < 1e-3:
            break
    return float(current[0]), current[1:]


def compute_log_loss(logits: np.ndarray, labels: np.ndarray) -> float:
    return float(-np.log(softmax(logits)[np.arange(len(labels)), labels] + 1e-300).mean())
