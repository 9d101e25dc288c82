import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from dxlab.metrics.thresholds import Goal, decide_classes


def simulate_predictions(rng, size=60):
    labels = np.arange(size) % 3 == 0
    probability = expit(rng.normal(size=size) + 1.5 * labels - 1)
    return np.column_stack([1 - probability, probability]), labels.astype(int)


MERITS = {
    Goal("f1"): lambda y, called: 2 * (y & called).sum() / (y.sum() + called.sum()),
    Goal("youden"): lambda y, called: called[y].mean() - called[~y].mean(),
    Goal("cost", 4): lambda y, called: -4 * (y & ~called).sum() - (~y & called).sum(),
}


@given(st.integers(0, 10_000), st.sampled_from(list(MERITS)))
def test_goal_selects_optimal_threshold(seed, goal):
    probabilities, labels = simulate_predictions(np.random.default_rng(seed))
    best = max(MERITS[goal](labels == 1, probabilities[:, 1] >= t) for t in [*probabilities[:, 1], 1])
    assert MERITS[goal](
        labels == 1, decide_classes(probabilities, goal.choose_threshold(probabilities, labels)) == 1
    ) == pytest.approx(best)


@pytest.mark.parametrize(("kind", "side"), [("sensitivity", 1), ("specificity", 0)])
def test_minimum_goal_holds_on_new_patients_without_overshooting(kind, side):
    rng = np.random.default_rng(0)
    new, truth = simulate_predictions(rng, 30_000)
    reached = [
        (
            decide_classes(new, Goal(kind, 0.9).choose_threshold(*simulate_predictions(rng)))[truth == side] == side
        ).mean()
        for _ in range(300)
    ]
    assert 0.9 <= np.mean(reached) <= 0.95


def test_multiclass_threshold_applies_to_one_class_and_rest_use_argmax():
    probabilities = np.array([[0.5, 0.2, 0.3], [0.3, 0.45, 0.25], [0.45, 0.3, 0.25]])
    assert decide_classes(probabilities, 0.3, positive=2).tolist() == [2, 1, 0]
    assert decide_classes(probabilities, None).tolist() == [0, 1, 0]
