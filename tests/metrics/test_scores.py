import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest, norm
from sklearn import metrics

from dxlab.metrics import intervals
from dxlab.metrics.curves import compute_operating_points
from dxlab.metrics.predictions import Predictions
from dxlab.metrics.scores import compute_all_scores, compute_confusion_matrix
from dxlab.metrics.screening import compute_decision_curve, count_per_thousand, shift_prevalence

seeds = st.integers(0, 10_000)


def simulate_predictions(seed, classes=2, size=40):
    """With ties, and with patients who have samples of both classes."""
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.arange(size) % classes)
    votes = rng.integers(1, 6, (size, classes)) + 2 * np.eye(classes)[labels]
    groups = np.unique(rng.integers(0, size // 2, size), return_inverse=True)[1]
    return Predictions(np.arange(size), np.zeros(size, int), labels, groups, votes / votes.sum(axis=1, keepdims=True))


@given(seeds)
def test_binary_scores_match_scikit_learn(seed):
    p = simulate_predictions(seed)
    y, probability = p.labels, p.probabilities[:, 1]
    called = (probability >= 0.5).astype(int)
    assert {name: score.value for name, score in compute_all_scores(p, called).items()} == pytest.approx(
        {
            "auc": metrics.roc_auc_score(y, probability),
            "brier": metrics.brier_score_loss(y, probability),
            "sensitivity": metrics.recall_score(y, called),
            "specificity": metrics.recall_score(y, called, pos_label=0),
            "ppv": metrics.precision_score(y, called),
            "npv": metrics.precision_score(y, called, pos_label=0),
            "f1": metrics.f1_score(y, called),
            "accuracy": metrics.accuracy_score(y, called),
        }
    )
    assert (compute_confusion_matrix(p, called, ["a", "b"]).to_numpy() == metrics.confusion_matrix(y, called)).all()
    points = compute_operating_points(p)
    assert metrics.auc(1 - points["specificity"], points["sensitivity"]) == pytest.approx(
        metrics.roc_auc_score(y, probability)
    )


@given(seeds)
def test_macro_scores_equal_scikit_learn(seed):
    p = simulate_predictions(seed, classes=3)
    called = p.probabilities.argmax(axis=1)
    scores = compute_all_scores(p, called)
    assert scores["auc"].value == pytest.approx(metrics.roc_auc_score(p.labels, p.probabilities, multi_class="ovr"))
    assert scores["f1"].value == pytest.approx(metrics.f1_score(p.labels, called, average="macro"))
    assert scores["accuracy"].value == pytest.approx(metrics.accuracy_score(p.labels, called))
    assert all(0 <= low <= value <= high <= 1 for value, low, high in scores.values())


@given(seeds)
def test_closed_form_jackknife_matches_leave_one_patient_out(seed):
    p = simulate_predictions(seed, size=24)
    score = p.probabilities[:, 1]
    slow = [metrics.roc_auc_score(p.labels[p.groups != g], score[p.groups != g]) for g in np.unique(p.groups)]
    np.testing.assert_allclose(intervals.compute_pooled_auc(score, p.labels == 1, p.groups).left_out, slow)


@pytest.mark.parametrize("hits", [0, 150, 199, 200])
def test_proportion_of_independent_patients_uses_wilson_interval(hits):
    level = 2 * norm.cdf(norm.ppf(0.975) * intervals.TRAINING_VARIANCE**0.5) - 1
    ours = intervals.estimate_interval([intervals.compute_ratio(np.arange(200) < hits, np.ones(200))])
    assert ours[1:] == pytest.approx(tuple(binomtest(hits, 200).proportion_ci(level, "wilson")), abs=1e-3)


@pytest.mark.parametrize("as_repeats", [False, True])
def test_repeated_samples_of_same_patients_do_not_narrow_confidence_interval(as_repeats):
    p = simulate_predictions(0)
    rows = np.tile(p.rows, 10)
    repeat = np.arange(10).repeat(40) * as_repeats
    many = Predictions(
        rows if as_repeats else np.arange(400), repeat, p.labels[rows], p.groups[rows], p.probabilities[rows]
    )
    once, tenfold = (compute_all_scores(each, each.probabilities.argmax(axis=1)) for each in (p, many))
    np.testing.assert_allclose(list(tenfold.values()), list(once.values()))


def test_screening_follows_bayes_rule():
    assert shift_prevalence(np.array(0.9 / (0.9 + 0.2)), 0.5, 0.01) == pytest.approx(9 / (9 + 198))
    assert count_per_thousand(0.9, 0.8, 0.01)._asdict() == {"tp": 9, "fn": 1, "fp": 198, "tn": 792}


def test_net_benefit_at_study_prevalence_matches_standard_formula():
    p = simulate_predictions(3)
    for row in compute_decision_curve(p, p.labels.mean()).iloc[2::7].itertuples():
        called = p.probabilities[:, 1] >= row.risk - 1e-12
        found, alarms = (called & (p.labels == 1)).mean(), (called & (p.labels == 0)).mean()
        assert row.model == pytest.approx(found - alarms * row.risk / (1 - row.risk))
