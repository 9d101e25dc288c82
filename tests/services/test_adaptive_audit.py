import numpy as np
import pandas as pd
import pytest
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import roc_auc_score

import dxlab
from dxlab.auditing.context import AuditContext, AuditOptions
from dxlab.auditing.kernel_test import run_kernel_test
from dxlab.auditing.permutation_test import compute_p_value, run_permutation
from dxlab.services.auditing import start_idle_audit
from tests.waiting import wait_until

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("without_reports")]


def train_study(compute_signal, models, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(100, 3))
    table = pd.DataFrame(x).add_prefix("marker").assign(diagnosis=(compute_signal(x) + rng.logistic(size=100) > 0) * 1)
    return dxlab.train(dxlab.load(table), models=models, repeats=1)


def test_clear_signal_is_settled_by_kernel_test_that_matches_scikit_learn(monkeypatch):
    study = train_study(lambda x: 3 * x[:, 0], "logistic")
    monkeypatch.delenv("DXLAB_AUTO_AUDIT")
    start_idle_audit(study)
    wait_until(lambda: study.audit_status.state == "done")
    results = study.audit
    assert results["is_sound"] and len(results["shuffles"]["shuffled"]) == 199 and len(results["learning_curve"]) == 5
    assert np.mean(results["shuffles"]["shuffled"]) == pytest.approx(0.53, abs=0.04)
    dataset, folds = study.dataset, AuditContext(study, AuditOptions()).assign_folds(study.dataset)
    wins = np.zeros((2, 2))
    for fold in range(5):
        train, y = folds != fold, dataset.labels
        x = dxlab.TableRecipe().fit(dataset.select_rows(train), y[train], seed=0).transform(dataset.matrix) / 3**0.5
        pairs = np.prod(np.bincount(y[~train]))
        for row, kernel in zip(wins, ("linear", "rbf"), strict=True):
            model = KernelRidge(0.3, kernel=kernel, gamma=1).fit(x[train], y[train] - y[train].mean())
            row += [pairs * roc_auc_score(y[~train], model.predict(x[~train])), pairs]
    assert results["shuffles"]["auc"] == pytest.approx((wins[:, 0] / wins[:, 1]).max())


def test_model_that_misses_signal_of_data_is_reported_as_chance_after_few_runs():
    study = train_study(lambda x: 9 * x[:, 0] * x[:, 1], "logistic")
    assert compute_p_value(*run_kernel_test(AuditContext(study, AuditOptions())).values()) == 0.005
    results = dxlab.audit(study)
    assert [each["code"] for each in results["findings"]] == ["no-signal"]
    assert results["shuffles"]["reached"] == 2 and len(results["shuffles"]["shuffled"]) < 39


@pytest.mark.parametrize(("weight", "codes"), [(0, ["no-signal"]), (6, [])])
def test_kernel_test_settles_noise_and_one_marker_among_hundreds(weight, codes):
    rng = np.random.default_rng(2)
    x = rng.normal(size=(80, 400))
    table = pd.DataFrame(x).add_prefix("m").assign(diagnosis=(weight * x[:, 0] + rng.logistic(size=80) > 0) * 1)
    results = dxlab.audit(dxlab.train(dxlab.load(table), models="tree", repeats=1))
    assert results["is_kernel_test"]
    assert [each["code"] for each in results["findings"] if each["code"] != "few-events"] == codes


def test_permutation_statistic_is_best_auc_of_models_and_their_mean():
    study = train_study(lambda x: 0.7 * x[:, 0], "logistic,linear")
    context = AuditContext(study, AuditOptions())
    dataset, folds = study.dataset, context.assign_folds(study.dataset)
    y, margins = dataset.labels, np.empty((len(dataset), 2))
    for fold in range(5):
        train = folds != fold
        x = dxlab.TableRecipe().fit(dataset.select_rows(train), y[train], seed=0).transform(dataset.matrix)
        for index, model in enumerate((RidgeClassifier(), LogisticRegression())):
            margins[~train, index] = model.fit(x[train], y[train]).decision_function(x[~train])
    expected = max(roc_auc_score(y, margins @ weights) for weights in ([1, 0], [0, 1], [0.4, 1]))
    assert run_permutation(context, 0)["auc"] == pytest.approx(expected, abs=0.001)
