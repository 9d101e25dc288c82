import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import dxlab
from dxlab.execution.status import get_cancel_path
from dxlab.metrics.calibration import softmax
from dxlab.model_selection.candidate import Candidate
from dxlab.model_selection.plan import TrainingSet
from dxlab.model_selection.search import running
from dxlab.model_selection.settings import design_study
from dxlab.models.registry import DEFAULT_MODELS, MODELS
from dxlab.services.training import searcher
from dxlab.services.training.job import TrainingJob
from tests.simulated import make_blobs, make_clinic_table

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("without_reports")]


def train_tuned_study(tune, **options):
    return dxlab.train(dxlab.load(make_clinic_table()), **{"models": "xgboost", "folds": 3, "tune": tune} | options)


def test_extended_or_resumed_search_matches_uninterrupted_search(tmp_path, monkeypatch):
    whole, extended = train_tuned_study(60), dxlab.extend(train_tuned_study(21), trials=60)
    monkeypatch.setattr(searcher, "_TASK_SECONDS", 0.01)
    design = design_study(dxlab.load(make_clinic_table()), models="xgboost", folds=3, tune=60)
    resumed = dxlab.Study.from_design(design, tmp_path / "resumed")
    TrainingJob(resumed).run_to_completion(
        lambda status: status.progress > 0.4 and get_cancel_path(resumed.folder).touch()
    )
    assert resumed.status.state == "cancelled" and 0 < len(resumed.trials("xgboost")) < 60
    for other in (extended, dxlab.resume(resumed)):
        pd.testing.assert_frame_equal(other.trials("xgboost"), whole.trials("xgboost"), check_exact=True)
        pd.testing.assert_frame_equal(other.predictions, whole.predictions, check_exact=True)
    assert not train_tuned_study(8, seed=1).trials("xgboost")["gamma"].equals(whole.trials("xgboost")["gamma"][:8])


def test_every_model_with_search_space_can_be_tuned():
    study = train_tuned_study(4, models=None)
    names = [name for name in DEFAULT_MODELS["table"] if MODELS[name].space]
    assert [row["model"] for row in study.summary["tuning"]["models"]] == names
    for name in names:
        assert (study.trials(name)["state"] == "complete").all() and study.trials(name)["loss"].nunique() > 1, name


def test_saved_model_uses_best_trial_hyperparameters_within_user_ranges():
    x, y = make_blobs()
    search = dxlab.Search(trials=30, method="grid", ranges={"logistic": {"c": (0.001, 0.01)}})
    table, recipe = pd.DataFrame(x).add_prefix("x"), dxlab.TableRecipe(scale=False, unskew=False)
    study = dxlab.train(dxlab.load(table.assign(y=y)), models="logistic", recipe=recipe, tune=search)
    trials, row = study.trials("logistic"), study.summary["tuning"]["models"][0]
    assert len(trials) == 25 and trials["c"].between(0.001, 0.01).all()
    assert row["settings"] == {"c": trials["c"][trials["loss"].idxmin()]}
    weights = study.model("logistic@tuned").predictor.members["logistic@tuned"].fitted_estimator.weights
    np.testing.assert_allclose(2 * weights[:, 1], LogisticRegression(C=row["settings"]["c"]).fit(x, y).coef_[0])


def test_trial_loss_uses_three_patient_grouped_folds_of_training_set(monkeypatch):
    dataset, seen = dxlab.load(make_clinic_table()), []
    real = running.Fitter.compute_scores

    def record_call(self, candidate, rows):
        seen.append((self.training.train, rows, real(self, candidate, rows)))
        return seen[-1][2]

    monkeypatch.setattr(running.Fitter, "compute_scores", record_call)
    training, candidate = TrainingSet("0-0", np.arange(90) < 70), Candidate("svm@tuned", dxlab.TableRecipe())
    options = {"method": "tpe", "until": 1, "seconds": 9, "seed": 0}
    trials = running.run_trials(dataset, training, candidate, MODELS["svm"].space, None, **options)
    assert sorted(np.concatenate([rows for _, rows, _ in seen])) == list(range(70))
    assert not any(
        train[70:].any() or set(dataset.patients[train]) & set(dataset.patients[rows]) for train, rows, _ in seen
    )
    assert trials.losses[0] == pytest.approx(np.mean([log_loss(dataset.labels[r], softmax(s)) for _, r, s in seen]))


def test_time_budgeted_search_is_reproducible_by_trial_count():
    timed = train_tuned_study(dxlab.Search(minutes=0.02), models="knn")
    count = timed.summary["tuning"]["models"][0]["trials"]
    assert len(timed.trials("knn", "0-1")) == count
    pd.testing.assert_frame_equal(
        timed.predictions, train_tuned_study(count, models="knn").predictions, check_exact=True
    )


def test_search_score_is_optimistic_on_noise_and_nested_estimate_is_not():
    rng, rows = np.random.default_rng(0), []
    for _ in range(4):
        table = pd.DataFrame(rng.normal(size=(60, 8))).assign(y=np.arange(60) % 2)
        rows += dxlab.train(dxlab.load(table), models="xgboost", tune=40, folds=3).summary["tuning"]["models"]
    rows = pd.DataFrame(rows)
    assert rows["search_auc"].mean() > rows["auc"].mean() and rows["auc"].mean() == pytest.approx(0.5, abs=0.1)
    assert rows["verdict"].str.startswith("Tuning did not").sum() >= 3


def test_multilayer_perceptron_trains_tunes_and_reloads(tmp_path):
    search = dxlab.Search(trials=2, ranges={"mlp": {"units": 16, "dense_layers": 1, "learning_rate": 0.02}})
    study = train_tuned_study(search, models="mlp", folds=2, epochs=6, recipe=dxlab.TableRecipe(augment=2))
    assert study.leaderboard["auc"][["mlp", "mlp@tuned"]].min() > 0.75
    (tmp_path / "model.zip").write_bytes(study.model("mlp").to_bytes())
    reloaded = dxlab.load_model(tmp_path / "model.zip")
    assert reloaded.predictor.members["mlp"].fitted_estimator.plan_json.count('"units": 90') == 4
    np.testing.assert_allclose(
        reloaded.predict_proba(make_clinic_table()), study.model("mlp").predict_proba(make_clinic_table())
    )


def test_block_network_architecture_is_searched(thermogram_zip):
    search = dxlab.Search(trials=1, ranges={"blocks": {"blocks": 2, "layers": 1, "first_filters": (3, 5)}})
    options = {"architecture": dxlab.Architecture(trainings=1, epochs=1), "recipe": dxlab.ImageRecipe(size=(16, 32))}
    study = dxlab.train(dxlab.load(thermogram_zip), folds=2, tune=search, **options)
    first = study.tuned_settings("blocks")["first_filters"]
    plan = study.model("blocks@tuned").predictor.members["blocks@tuned"].fitted_estimator.plan_json
    assert plan.count("Conv2D") == 2 and f'"filters": {first},' in plan and f'"filters": {2 * first},' in plan
