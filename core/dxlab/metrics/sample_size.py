"""The sample size for developing a binary prediction model, by the criteria of Riley et al. (2019 and 2020)."""

import math
from statistics import NormalDist

import numpy as np

from dxlab.metrics.intervals import Z

_SHRINKAGE = 0.9
_MAX_OPTIMISM = 0.05  # in Nagelkerke's R²
_RISK_MARGIN = 0.05
DEFAULT_NAGELKERKE = 0.15  # their advice where nothing is known


def compute_max_cox_snell(prevalence: float) -> float:
    return 1 - (prevalence**prevalence * (1 - prevalence) ** (1 - prevalence)) ** 2


def convert_auc_to_cox_snell(auc: float, prevalence: float) -> float:
    """Assumes normal log-odds of equal variance in both classes (Riley, Van Calster and Collins 2021)."""
    distance = math.sqrt(2) * NormalDist().inv_cdf(auc)
    nodes, weights = np.polynomial.hermite_e.hermegauss(60)
    logits = math.log(prevalence / (1 - prevalence)) + distance * (nodes + np.array([[0.5], [-0.5]]) * distance)
    losses = np.logaddexp(0, logits * [[-1], [1]]) @ weights / weights.sum()
    return 1 - (1 - compute_max_cox_snell(prevalence)) * math.exp(2 * losses @ [prevalence, 1 - prevalence])


def compute_required_sizes(parameter_count: int, prevalence: float, cox_snell: float) -> dict[str, int]:
    """Return the number of patients that each criterion asks for. `cox_snell` is the anticipated R²."""

    def count_for_shrinkage(shrinkage: float) -> int:
        return math.ceil(parameter_count / ((shrinkage - 1) * math.log(1 - cox_snell / shrinkage)))

    return {
        "shrinkage": count_for_shrinkage(_SHRINKAGE),
        "optimism": count_for_shrinkage(cox_snell / (cox_snell + _MAX_OPTIMISM * compute_max_cox_snell(prevalence))),
        "overall_risk": math.ceil((Z / _RISK_MARGIN) ** 2 * prevalence * (1 - prevalence)),
    }
