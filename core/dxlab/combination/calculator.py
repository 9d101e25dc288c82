"""One person's results in tests that were never studied together, combined by likelihood ratios."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from dxlab.combination.combination import name_tests
from dxlab.combination.pooling import from_log_odds, to_log_odds
from dxlab.metrics.scores import compute_confusion_matrix
from dxlab.models.registry import AUTO
from dxlab.results.scored_study import ScoredStudy
from dxlab.utils.errors import InputError, require_range

CAUTION = (
    "This assumes that the tests err independently, and it has not been validated on any patient. Tests "
    "that respond to "
    "the same thing make it too sure."
)


def compute_likelihood_ratios(study: ScoredStudy) -> np.ndarray:
    """Return the negative and the positive likelihood ratio of the held-out decisions at the saved threshold."""
    held_out = study.require_finished()
    counts = compute_confusion_matrix(
        held_out.get_predictions(AUTO), held_out.compute_decisions(AUTO, study.get_goal()), ("", " ")
    ).to_numpy()
    # Scaled to patients, with a continuity correction of 0.5 so that zero errors do not imply certainty.
    patient_counts = counts * study.dataset.patient_count / len(study.dataset) + 0.5
    negative_rates, positive_rates = patient_counts / patient_counts.sum(axis=1, keepdims=True)
    return positive_rates / negative_rates


def chain_results(studies: Sequence[ScoredStudy], results: Sequence[bool | None], prevalence: float) -> pd.DataFrame:
    """Update a pre-test probability with each test's likelihood ratio, assuming conditionally independent tests.

    Args:
        studies: Two or more different finished studies, each with two classes. They need not share patients.
        results: For each study, True for positive, False for negative, or None if the test was not taken.
        prevalence: The pre-test probability, from 1e-6 to 1 - 1e-6.

    Returns:
        A row before any test and one for each test taken, with `test`, `result`, `likelihood_ratio` and `probability`.

    Raises:
        InputError: If `prevalence` is out of range, the lengths differ, or the studies cannot be combined.
    """
    require_range("The prevalence", prevalence, 1e-6, 1 - 1e-6)
    if len(results) != len(studies):
        raise InputError(f"Give one result for each of the {len(studies)} studies; received {len(results)}.")
    steps = [("Before any test", "", 1.0)] + [
        (name, "positive" if result else "negative", compute_likelihood_ratios(study)[int(result)])
        for study, name, result in zip(studies, name_tests(studies), results, strict=True)
        if result is not None
    ]
    table = pd.DataFrame(steps, columns=["test", "result", "likelihood_ratio"])
    return table.assign(probability=from_log_odds(to_log_odds(prevalence) + np.log(table["likelihood_ratio"]).cumsum()))
