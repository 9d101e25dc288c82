"""Two sets of held-out predictions for the same patients, compared pair by pair."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from dxlab.metrics.contrasts import TRAINING_VARIANCE, compare_predictions
from dxlab.metrics.intervals import Estimate, compute_p_value
from dxlab.metrics.predictions import Predictions
from dxlab.metrics.scores import compute_probability_scores, flatten_scores, format_p_value, format_score


@dataclass(frozen=True, eq=False)
class PairedComparison:
    """Every difference is `first` minus `second`."""

    first: Predictions
    second: Predictions
    titles: tuple[str, str]
    positive: int = 1  # the class of the net benefit and of the curves
    variance_factor: float = TRAINING_VARIANCE
    strata: str = ""  # as in "within each 'site'", where the AUCs are stratified
    note: str = ""

    @property
    def risk(self) -> float:
        """The threshold of the net benefit: the prevalence, at which treating all and treating none are equal."""
        return float((self.first.labels == self.positive).mean())

    @cached_property
    def scores(self) -> list[dict[str, Estimate]]:
        return [compute_probability_scores(each) for each in (self.first, self.second)]

    @cached_property
    def differences(self) -> dict[str, Estimate]:
        return compare_predictions(self.first, self.second, self.positive, self.risk, self.variance_factor)

    @property
    def p_value(self) -> float:
        """Two-sided, for the difference in AUC."""
        return compute_p_value(self.differences["auc_difference"])

    @property
    def auc_title(self) -> str:
        return " ".join(filter(None, ["macro-averaged" if self.first.n_classes > 2 else "", "AUC", self.strata]))

    def describe_aucs(self) -> str:
        value, low, high = self.differences["auc_difference"]
        if np.isnan(value):
            return f"no AUC can be computed {self.strata}".strip()
        first, second = (format_score("auc", scores["auc"].value) for scores in self.scores)
        return (
            f"the {self.auc_title} is {first} against {second}, a difference of "
            f"{value:+.3f} (95% confidence interval {low:+.3f} to {high:+.3f}, {format_p_value(self.p_value, 'P')})"
        )

    def describe_result(self) -> str:
        _, low, high = self.differences["auc_difference"]
        relation = "is better than" if low > 0 else "is worse than" if high < 0 else "is not clearly different from"
        return f"{self.titles[0]} {relation} {self.titles[1]}: {self.describe_aucs()}."

    def to_json(self) -> dict[str, Any]:
        own = {
            f"{side}_{name}": estimate
            for side, scores in zip(("first", "second"), self.scores, strict=True)
            for name, estimate in scores.items()
        }
        p_value = None if np.isnan(self.p_value) else self.p_value
        return flatten_scores(own | self.differences) | {"p_value": p_value, "net_benefit_threshold": self.risk}
