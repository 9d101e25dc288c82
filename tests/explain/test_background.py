import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from dxlab.explain.background import select_balanced_rows, select_quantile_rows


def make_additive_problem(seed, rows=300):
    """Each column's share of the prediction is known, and so is the error that a background gives its SHAP value."""
    x = np.random.default_rng(seed).normal(size=(rows, 8))
    shares = np.tanh(x) * [0.15, -0.12, 0.1, 0.08, 0, 0, 0, 0]
    risk = 0.5 + shares.sum(axis=1)
    return x, shares, np.c_[1 - risk, risk]


def test_background_balancing_reduces_shap_error_and_preserves_base_value():
    errors = []
    for x, shares, probabilities in map(make_additive_problem, range(20)):
        chosen = select_balanced_rows(np.exp(x), probabilities, 12)
        assert abs(probabilities[chosen, 1].mean() - probabilities[:, 1].mean()) < 0.01
        errors.append(
            [shares[rows].mean(0) - shares.mean(0) for rows in (chosen, select_quantile_rows(probabilities, 12))]
        )
    ours, by_prediction_alone = np.sqrt(np.mean(np.square(errors), axis=(0, 2)))
    assert ours < by_prediction_alone / 3


@given(st.integers(0, 999), st.integers(1, 40), st.integers(1, 50), st.booleans())
def test_background_rows_are_distinct_with_missing_or_constant_columns(seed, rows, size, is_constant):
    x, _, probabilities = make_additive_problem(seed, rows)
    x[:, 0], x[:, 1], x[x[:, 2] > 0, 2] = np.nan, 7, np.nan
    with np.errstate(divide="raise", invalid="raise"):
        chosen = select_balanced_rows(x, np.full_like(probabilities, 0.5) if is_constant else probabilities, size)
    assert len(set(chosen)) == len(chosen) == min(size, rows)
