import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit
from sklearn.metrics import brier_score_loss, roc_auc_score, roc_curve
from statsmodels.stats.proportion import confint_proportions_2indep

from dxlab.metrics import sample_size
from dxlab.metrics.calibration_statistics import compute_calibration_statistics, compute_smooth_calibration
from dxlab.metrics.contrasts import compare_predictions
from dxlab.metrics.diagnostic_accuracy import compute_likelihood_ratios, compute_roc_band
from dxlab.metrics.logistic import add_intercept, fit_logistic_regression
from dxlab.metrics.predictions import Predictions
from dxlab.results.single_markers import choose_cutoff


def make_predictions(seed, size=300, visits=1, slope=0.7, noise_seed=None):
    rng = np.random.default_rng(seed)
    logits = rng.normal(-0.5, 2, size // visits).repeat(visits)
    labels = (rng.random(size // visits).repeat(visits) < expit(0.3 + slope * logits)).astype(int)
    probability = expit(logits + (0 if noise_seed is None else np.random.default_rng(noise_seed).normal(size=size)))
    rows = np.arange(size)
    return Predictions(rows, 0 * rows, labels, rows // visits, np.c_[1 - probability, probability], is_external=True)


@pytest.mark.parametrize("visits", [1, 3])
def test_calibration_matches_statsmodels(visits):
    binary = make_predictions(0, visits=visits)
    logits, statistics = logit(binary.probabilities[:, 1]), compute_calibration_statistics(binary)
    options = {"cov_type": "cluster", "cov_kwds": {"groups": binary.groups}}
    slope = sm.GLM(binary.labels, sm.add_constant(logits), sm.families.Binomial()).fit(**options)
    intercept = sm.GLM(binary.labels, np.ones(300), sm.families.Binomial(), offset=logits).fit(**options)
    for name, fit in {"calibration_slope": slope, "calibration_intercept": intercept}.items():
        np.testing.assert_allclose(statistics[name], [fit.params[-1], *fit.conf_int()[-1]], atol=1e-3)
    assert statistics["observed_to_expected"].value == pytest.approx(binary.labels.sum() / expit(logits).sum())


def test_smooth_calibration_recovers_the_true_curve():
    curve = compute_smooth_calibration(make_predictions(1, 20_000))
    np.testing.assert_allclose(curve["observed"], expit(0.3 + 0.7 * logit(curve["predicted"])), atol=0.02)


def test_separated_classes_do_not_converge():
    values = np.arange(20.0) / 10
    assert not fit_logistic_regression(add_intercept(values), values > 1).has_converged
    assert not fit_logistic_regression(add_intercept(values, 2 * values), np.arange(20) % 3 == 0).has_converged


def test_likelihood_ratios_match_statsmodels():
    binary = make_predictions(2)
    decisions, truth = (binary.probabilities[:, 1] > 0.4).astype(int), binary.labels == 1
    for called, estimate in zip((1, 0), compute_likelihood_ratios(binary, decisions).values(), strict=True):
        counts = [n for mask in (truth, ~truth) for n in ((decisions[mask] == called).sum(), mask.sum())]
        limits = confint_proportions_2indep(*counts, compare="ratio", method="log")
        np.testing.assert_allclose(estimate, [counts[0] / counts[1] / (counts[2] / counts[3]), *limits], rtol=1e-5)
    perfect = compute_likelihood_ratios(binary, binary.labels)
    assert perfect["positive_likelihood_ratio"].value == np.inf and 0 < perfect["negative_likelihood_ratio"].high < 0.1


def test_roc_band_reads_the_curve_and_widens_with_repeated_patients():
    binary = make_predictions(3)
    false, true, _ = roc_curve(binary.labels, binary.probabilities[:, 1])
    band = compute_roc_band(binary)
    np.testing.assert_allclose(
        band["sensitivity"], [true[false <= 1 - s + 1e-9].max() for s in band["specificity"]], atol=1e-5
    )
    clustered = compute_roc_band(make_predictions(3, visits=5))
    assert (clustered["high"] - clustered["low"])[10:60].mean() > 1.5 * (band["high"] - band["low"])[10:60].mean()


def test_paired_differences_match_a_direct_jackknife():
    first, second = make_predictions(4, 90, 3), make_predictions(4, 90, 3, noise_seed=1)

    def compute_differences(rows):
        labels, scores = first.labels[rows], []
        for probability in (first.probabilities[rows, 1], second.probabilities[rows, 1]):
            true, false = (((probability >= 0.3) & (labels == each)).mean() for each in (1, 0))
            scores.append(
                [roc_auc_score(labels, probability), brier_score_loss(labels, probability), true - false * 3 / 7]
            )
        return np.subtract(*scores)

    values = compute_differences(first.rows)
    half_widths = 1.959964 * np.sqrt(
        2 * 29 * np.var([compute_differences(first.groups != n) for n in range(30)], axis=0)
    )
    actual = list(compare_predictions(first, second, 1, 0.3).values())
    np.testing.assert_allclose(actual, np.c_[values, values - half_widths, values + half_widths], atol=1e-9)


def test_sample_size_matches_the_published_example():
    """The example of pmsampsize: 24 parameters, a prevalence of 0.174, and an R² of 0.288 or an AUC of 0.89."""
    assert sample_size.compute_required_sizes(24, 0.174, 0.288) == {
        "shrinkage": 623,
        "optimism": 662,
        "overall_risk": 221,
    }
    rng = np.random.default_rng(0)
    labels = rng.random(100_000) < 0.174
    fit = sm.Logit(labels, sm.add_constant(rng.normal(size=100_000) + 1.7346 * labels)).fit(disp=0)
    assert sample_size.convert_auc_to_cox_snell(0.89, 0.174) == pytest.approx(1 - np.exp(-fit.llr / 100_000), abs=0.005)


@given(
    st.lists(st.tuples(st.integers(-20, 20), st.booleans()), min_size=4, max_size=40), st.sampled_from([1e-4, 1, 370])
)
def test_cutoff_maximises_youden_in_the_direction_of_the_auc(pairs, unit):
    values, truth = map(np.array, zip(*sorted(pairs), strict=True))
    cutoff, is_high = choose_cutoff(values * unit, truth)
    if np.isfinite(cutoff) and abs((auc := roc_auc_score(truth, values)) - 0.5) > 1e-9:
        false, true, _ = roc_curve(truth, values if is_high else -values)
        is_called = (values * unit >= cutoff) == is_high
        assert is_high == (auc > 0.5)
        assert is_called[truth].mean() - is_called[~truth].mean() == pytest.approx((true - false).max())
