"""Goals that choose a decision threshold."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from dxlab.metrics.curves import count_at_thresholds
from dxlab.metrics.scores import RATIOS
from dxlab.utils.errors import InputError, format_list, require_range
from dxlab.utils.serialization import Key

ZONES = ("rule out", "indeterminate", "rule in")
_DESCRIPTIONS = {
    "balanced": "a balance of the two errors",
    "sensitivity": "at least {percent:g}% sensitivity",
    "specificity": "at least {percent:g}% specificity",
    "f1": "the best F1",
    "youden": "the best Youden index",
    "cost": "the least cost when a false negative equals {value:g} false positives",
    "fixed": "set by hand",
    "likeliest": "the likeliest class",
}


@dataclass(frozen=True)
class Goal:
    """`value` is the minimum rate, the cost of a false negative or the threshold, depending on `kind`.

    `rule_in_kind` and `rule_in_value` are a second goal, for a higher threshold. The first then rules the class out,
    the second rules it in, and a probability between them is indeterminate.
    """

    kind: Annotated[str, Key("kind")] = "balanced"
    value: Annotated[float, Key("value")] = 0.0
    positive: Annotated[int, Key("positive")] = 1  # the class that the threshold applies to
    rule_in_kind: Annotated[str | None, Key("rule_in_kind", since=6)] = None
    rule_in_value: Annotated[float, Key("rule_in_value", since=6)] = 0.0

    def __post_init__(self) -> None:
        if self.kind not in _DESCRIPTIONS:
            raise InputError(f"There is no goal '{self.kind}'. Choose among {format_list(_DESCRIPTIONS)}.")
        require_range(f"The value of the goal '{self.kind}'", self.value, 0, 1e6 if self.kind == "cost" else 1)
        if self.rule_in is not None and "likeliest" in (self.kind, self.rule_in_kind):
            raise InputError("The goal 'likeliest' has no threshold, so it cannot be combined with `rule_in_kind`.")

    @property
    def rule_in(self) -> "Goal | None":
        return None if self.rule_in_kind is None else Goal(self.rule_in_kind, self.rule_in_value, self.positive)

    @classmethod
    def get_default(cls, n_classes: int) -> "Goal":
        return cls("balanced" if n_classes == 2 else "likeliest")

    def describe_criterion(self) -> str:
        return _DESCRIPTIONS[self.kind].format(value=self.value, percent=100 * self.value)

    def describe_rule(self, threshold: float | None, class_titles: Sequence[str]) -> str:
        """Return the phrase that follows a score, as in "at a threshold of 0.312 (the best F1)"."""
        if self.kind == "likeliest":
            return "when the most probable class is called"
        if threshold is None:  # the summary of an older study does not record it
            return f"at the threshold for {self.describe_criterion()}"
        is_implied = len(class_titles) == 2 and self.positive == 1
        subject = "" if is_implied else f" for {class_titles[self.positive]}"
        return f"at a threshold of {format_threshold(threshold)}{subject} ({self.describe_criterion()})"

    def choose_threshold(self, probabilities: np.ndarray, labels: np.ndarray, repeats: float = 1) -> float | None:
        """Return the threshold that meets the goal on `probabilities`, or None for the kind "likeliest"."""
        probability, truth = probabilities[:, self.positive], labels == self.positive
        if self.kind == "likeliest":
            return None
        if self.kind == "fixed":
            return self.value
        if self.kind == "balanced" or truth.all() or not truth.any():
            # For calibrated probabilities this is Youden's optimum, without the noise of searching for it.
            return float(np.clip(truth.mean(), 1e-6, 1 - 1e-6))
        distinct = np.unique(probability)
        candidates = np.r_[0.0, (distinct[1:] + distinct[:-1]) / 2, np.nextafter(max(distinct[-1], 1.0), 2)]
        counts = count_at_thresholds(probability, truth, candidates)
        if self.kind in ("sensitivity", "specificity"):
            hits, totals = RATIOS[self.kind](counts)
            # Adding one patient to the denominator makes the goal hold in expectation for new patients.
            feasible = candidates[hits >= np.minimum(self.value * (totals + repeats), totals) - 1e-9]
            return min(1.0, float(feasible[-1] if self.kind == "sensitivity" else feasible[0]))
        objective = {
            "f1": np.divide(*RATIOS["f1"](counts)),
            "youden": counts.tp / truth.sum() + counts.tn / (~truth).sum(),
            "cost": -(self.value * counts.fn + counts.fp),
        }[self.kind]
        best = np.flatnonzero(objective >= objective.max() - 1e-12)
        return min(1.0, float(candidates[best[len(best) // 2]]))


def format_threshold(threshold: float) -> str:
    """Three decimals, or two significant digits where those would show less."""
    return f"{threshold:.2g}" if 0 < threshold < 0.01 else f"{threshold:.3f}"


def decide_classes(probabilities: np.ndarray, threshold: float | np.ndarray | None, positive: int = 1) -> np.ndarray:
    """Return `positive` where its probability reaches `threshold`, and otherwise the most probable other class."""
    if threshold is None:
        return probabilities.argmax(axis=1)
    reaches = probabilities[:, positive] >= threshold
    if probabilities.shape[1] == 2:
        return np.where(reaches, positive, 1 - positive)
    others = np.where(np.arange(probabilities.shape[1]) == positive, -1, probabilities)
    return np.where(reaches, positive, others.argmax(axis=1))


def compute_rule_in_threshold(goal: Goal, compute_threshold: Callable[[Goal], Any]) -> Any:
    """Return the second threshold, or None if `goal` has one only. `compute_threshold` may return an array.

    Where the two cross, the first meets both goals, and no probability is indeterminate.
    """
    if goal.rule_in is None:
        return None
    threshold = np.maximum(compute_threshold(goal), compute_threshold(goal.rule_in))
    return threshold if threshold.ndim else float(threshold)


def assign_zones(probability: np.ndarray, threshold: Any, rule_in_threshold: Any) -> np.ndarray:
    """Return each `probability`'s entry of `ZONES`, or None where it is NaN."""
    zones = np.array(ZONES, object)[(probability >= threshold).astype(int) + (probability >= rule_in_threshold)]
    zones[np.isnan(probability)] = None
    return zones
