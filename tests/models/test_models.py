from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal
from sklearn.ensemble import RandomForestClassifier
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from dxlab.metrics.calibration import softmax
from dxlab.models.classical.gaussian_process import compute_kernel_loss
from dxlab.models.classical.trees import FittedForest
from dxlab.models.registry import DEFAULT_MODELS, MODELS, choose_models
from dxlab.utils.serialization import Serializable
from tests.simulated import make_blobs

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("name", DEFAULT_MODELS["table"])
def test_each_model_learns_and_round_trips_serialization(name, classes, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (x, y), (new, truth) = make_blobs(classes=classes), make_blobs(600, classes=classes, seed=1)
    scorer = MODELS[name].fit(x, y, 0)
    assert (scorer.compute_scores(new).argmax(axis=1) == truth).mean() > 1 / classes + 0.15
    np.testing.assert_allclose(
        Serializable.from_bytes(scorer.to_bytes()).compute_scores(new), scorer.compute_scores(new), atol=1e-12
    )
    np.testing.assert_array_equal(MODELS[name].fit(x, y, 0).compute_scores(new), scorer.compute_scores(new))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", DEFAULT_MODELS["table"])
def test_each_model_learns_from_twelve_rows(name):
    x, y = make_blobs(12)
    x[:, 0] += 5 * y
    assert (np.diff(MODELS[name].fit(x, y, 0).compute_scores(x))[:, 0] > 0).tolist() == (y == 1).tolist()


def test_scores_from_serialized_arrays_match_scikit_learn():
    (x, y), (new, _) = make_blobs(), make_blobs(seed=1)
    logistic = softmax(MODELS["logistic"].fit(x, y, 0).compute_scores(new))
    np.testing.assert_allclose(logistic, LogisticRegression().fit(x, y).predict_proba(new), atol=1e-9)
    svm = MODELS["svm"].fit(x, y, 0)
    np.testing.assert_allclose(
        svm.compute_scores(new)[:, 1], SVC(gamma=svm.gamma).fit(x, y).decision_function(new), atol=2e-3
    )
    votes = np.exp(MODELS["knn"].fit(x, y, 0, neighbours=7).compute_scores(new)) - 1 / 7
    np.testing.assert_allclose(votes, KNeighborsClassifier(7).fit(x, y).predict_proba(new), atol=1e-9)
    forest = RandomForestClassifier(20, random_state=0).fit(x, y)
    shares = np.exp(FittedForest.from_trees([tree.tree_ for tree in forest]).compute_scores(new)) - 0.02
    np.testing.assert_allclose(shares, forest.predict_proba(new), atol=1e-6)


def test_forest_performance_matches_scikit_learn():
    (x, y), (new, truth) = make_blobs(250), make_blobs(3000, seed=1)
    ours = np.exp(MODELS["forest"].fit(x, y, 0).compute_scores(new))[:, 1] - 0.02
    theirs = RandomForestClassifier(300, random_state=0).fit(x, y).predict_proba(new)[:, 1]
    assert np.abs(ours - theirs).mean() < 0.04
    assert brier_score_loss(truth, ours.clip(0, 1)) == pytest.approx(brier_score_loss(truth, theirs), abs=0.004)


def test_gaussian_process_matches_scikit_learn():
    (x, y), (new, _) = make_blobs(), make_blobs(seed=1)
    scorer = MODELS["gp"].fit(x, y, 0)
    kernel, targets = Matern(3**0.5, nu=1.5), y - y.mean()
    residuals = targets - kernel(scorer.rows) @ scorer.weights[:, 1] / 3
    noise = np.median(3 * residuals / scorer.weights[:, 1])  # the same for every row, if the system was solved
    reference = GaussianProcessRegressor(kernel, alpha=noise, optimizer=None).fit(x * scorer.column_scales, targets)
    expected = reference.predict(new * scorer.column_scales) + y.mean()
    np.testing.assert_allclose(scorer.compute_scores(new)[:, 1] / 3, expected, atol=1e-6)


def test_kernel_objective_matches_marginal_likelihood_and_gradient():
    x, y = make_blobs(40)
    data, logs = (cdist(x, x, "sqeuclidean"), y[:, None] - 0.5), np.array([0.3, -0.7, -0.5])
    signal, noise, sharpness = np.exp(logs)
    covariance = signal * Matern((3 / sharpness) ** 0.5, nu=1.5)(x) + (noise + 0.01) * np.eye(40)
    likelihood = multivariate_normal(cov=covariance).logpdf(y - 0.5) + 20 * np.log(2 * np.pi)
    cost, gradient = compute_kernel_loss(logs, *data)
    assert cost == pytest.approx(-likelihood + (0.3**2 + 0.3**2 + 0.5**2) / 2)
    np.testing.assert_allclose(gradient, approx_fprime(logs, lambda at: compute_kernel_loss(at, *data)[0]), rtol=1e-4)


@pytest.mark.parametrize(
    ("name", "relative", "rule"),
    [("additive", "logistic", lambda x: abs(x[:, 0]) > 0.7), ("oblique", "forest", lambda x: x[:, 0] > x[:, 1])],
)
def test_specialised_model_outperforms_related_model_on_its_target_function(name, relative, rule):
    x, new = np.split(np.random.default_rng(0).normal(size=(3150, 4)), [150])
    errors = [
        (MODELS[each].fit(x, rule(x).astype(int), 0).compute_scores(new).argmax(axis=1) != rule(new)).mean()
        for each in (name, relative)
    ]
    assert errors[0] < min(0.1, errors[1])


@pytest.mark.parametrize(("field", "value"), [("left", 10_000), ("right", 0), ("feature", 99), ("feature", -5)])
def test_tree_with_invalid_indices_is_rejected_before_traversal(field, value):
    x, y = make_blobs()
    tree = MODELS["tree"].fit(x, y, 0)
    broken = getattr(tree, field).copy()
    broken[0] = value
    with pytest.raises(ValueError, match="a tree"):
        replace(tree, **{field: broken}).compute_scores(x)


def test_models_are_selected_by_name():
    assert choose_models(" SVM,logistic,auto", "table") == ("logistic", "svm")
    with pytest.raises(ValueError, match="no model 'bayes'"):
        choose_models("bayes", "table")


@pytest.mark.parametrize("name", ["tree", "forest", "xgboost", "lightgbm", "catboost"])
@pytest.mark.parametrize(("rows", "classes"), [(300, 2), (4_000, 2), (4_000, 3)])
def test_trees_learn_continuous_threshold_and_highest_ordinal_level(name, rows, classes):
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.lognormal(size=2 * rows), rng.choice(3, 2 * rows, p=[0.5, 0.3, 0.2])])
    y = np.where(x[:, 1] == 2, classes - 1, x[:, 0] > 1)
    called = MODELS[name].fit(x[:rows], y[:rows], 0).compute_scores(x[rows:]).argmax(axis=1)
    assert (called == y[rows:]).mean() > 0.96


def test_forest_quantization_of_large_table_preserves_rare_value():
    x = np.random.default_rng(0).choice(3, (4_000, 1), p=[0.5, 0.004, 0.496]).astype(float)
    forest = MODELS["forest"].fit(x, (x[:, 0] == 1).astype(int), 0)
    assert forest.compute_scores(np.array([[0.0], [1.0], [2.0]])).argmax(axis=1).tolist() == [0, 1, 0]
