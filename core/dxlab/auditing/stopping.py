"""When the default audit has run enough permutations."""

from collections.abc import Mapping
from typing import Any

from dxlab.auditing.context import AuditContext
from dxlab.auditing.permutation_test import compute_p_value

KERNEL_TEST = "kernel"
_SIGNAL_P_VALUE = 0.02
_NO_SIGNAL_P_VALUE = 0.1
_NO_SIGNAL_MARGIN = 0.4  # of the interval's lower half: under one standard error, far from significant
_MAX_REACHED = 2  # then 39 permutations cannot give p <= 0.05


def is_settled_by_kernel_test(context: AuditContext, results: Mapping[str, Any]) -> bool:
    """Whether the kernel test and the study's own interval clearly agree on a signal, or on none."""
    auc, low = (context.study.estimate[name] for name in ("auc", "auc_low"))
    if not (test := results.get(KERNEL_TEST)) or low is None:
        return False
    p_value = compute_p_value(test["auc"], test["shuffled"])
    if low > 0.5:
        return p_value <= _SIGNAL_P_VALUE
    return p_value >= _NO_SIGNAL_P_VALUE and auc - 0.5 <= _NO_SIGNAL_MARGIN * (auc - low)


def count_needed_permutations(context: AuditContext, results: Mapping[str, Any]) -> int:
    """Return how many runs of the procedure count, given the tests finished so far. It depends on no timing."""
    if is_settled_by_kernel_test(context, results):
        return 0
    reached = 0
    for number in range(1, context.options.max_shuffles + 1):
        if not (context.options.is_adaptive and results.get("real") and f"shuffle {number}" in results):
            break
        reached += (results[f"shuffle {number}"]["auc"] or 0) >= (results["real"]["auc"] or 0)
        if reached == _MAX_REACHED:
            return number
    return context.options.max_shuffles


def is_test_needed(name: str, needed_permutations: int) -> bool:
    kind, _, number = name.partition(" ")
    return int(number or 1) <= needed_permutations if kind in ("real", "shuffle") else True
