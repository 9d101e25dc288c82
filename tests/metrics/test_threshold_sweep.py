import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from dxlab.metrics.predictions import Predictions
from dxlab.metrics.scores import compute_decision_scores
from dxlab.metrics.threshold_sweep import sweep_thresholds


@settings(max_examples=40)
@given(st.integers(0, 10_000), st.sampled_from([3, 10, 40, None]), st.integers(1, 3), st.booleans())
def test_sweep_equals_jackknife_at_each_threshold(seed, patient_count, repeats, is_external):
    rng = np.random.default_rng(seed)
    size = int(rng.integers(6, 120))
    groups = np.arange(size) if patient_count is None else rng.integers(0, patient_count, size)
    labels = np.r_[0, 1, rng.random(size - 2) < rng.random()].astype(int)
    rows = np.tile(np.arange(size), repeats)
    probability = (0.4 * labels[rows] + 0.6 * rng.random(len(rows))).round(2)  # some equal a threshold
    probabilities = np.column_stack([1 - probability, probability])
    binary = Predictions(rows, np.arange(repeats).repeat(size), labels[rows], groups[rows], probabilities, is_external)
    thresholds = np.arange(11) / 10
    swept = sweep_thresholds(binary, thresholds)
    for index, threshold in enumerate(thresholds):
        for name, expected in compute_decision_scores(binary, (probability >= threshold).astype(int)).items():
            np.testing.assert_allclose(swept[name][index], expected, atol=1e-9, err_msg=f"{name} at {threshold}")
