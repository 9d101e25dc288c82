import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from dxlab.metrics.calibration import Procedures, fit_calibration, fit_ensembles, softmax
from dxlab.models.fitted_estimator import split_margin


def simulate_log_odds(size):
    rng = np.random.default_rng(0)
    log_odds = rng.normal(0, 1.5, size)
    return log_odds, (rng.random(size) < softmax(split_margin(log_odds))[:, 1]).astype(int), rng


def fit_auto_weights(scores, labels, say):
    procedures = Procedures({"auto": [[name] for name in scores]}, say)
    return fit_ensembles(scores, labels, len(labels), procedures)["auto"].fractions


@pytest.mark.parametrize("stretch", [0.4, 1, 8])
def test_calibration_converges_to_platt_scaling_on_large_data(stretch):
    log_odds, labels, _ = simulate_log_odds(150_000)
    margin = stretch * log_odds + 1
    slope, bias = fit_calibration(split_margin(margin), labels, len(labels))
    reference = LogisticRegression(C=1e9, tol=1e-8).fit(margin[:, None], labels).predict_proba(margin[:, None])
    np.testing.assert_allclose(softmax(slope * split_margin(margin) + bias), reference, atol=3e-3)


def test_calibration_never_inverts_ranking():
    log_odds, labels, _ = simulate_log_odds(2_000)
    assert 0 < fit_calibration(split_margin(-log_odds), labels, len(labels))[0] < 0.1


def test_uninformative_model_weight_decreases_with_sample_size():
    shares = []
    for size in (30, 5_000):
        log_odds, labels, rng = simulate_log_odds(size)
        scores = {"good": split_margin(log_odds), "noise": split_margin(rng.normal(size=size))}
        shares.append(fit_auto_weights(scores, labels, {"good": 1, "noise": 1}).get("noise", 0))
    assert 0.5 > shares[0] > shares[1] == 0


def test_equal_models_keep_prior_weights_and_evidence_overrides_them():
    log_odds, labels, rng = simulate_log_odds(5_000)
    say, good = {"favourite": 1, "understudy": 0.25}, split_margin(log_odds)
    equal = fit_auto_weights({"favourite": good, "understudy": good}, labels, say)
    assert equal == pytest.approx({"favourite": 0.8, "understudy": 0.2})
    blurred = split_margin(log_odds + rng.normal(size=5_000))
    assert fit_auto_weights({"favourite": blurred, "understudy": good}, labels, say)["understudy"] > 0.9
