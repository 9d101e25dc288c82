import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import dxlab
from dxlab.metrics.contrasts import Contrasts
from dxlab.metrics.predictions import Predictions
from dxlab.model_selection.candidates import build_grid_candidates
from tests.simulated import make_clinic_table

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("without_reports")]


@pytest.fixture(scope="module")
def crossed():
    """The class is the sign of a product, so that neither input says anything alone."""
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(160, 6)), columns=list("abcdef"))
    return table.assign(y=(table["b"] * table["e"] > 0).astype(int))


def test_auc_gain_and_confidence_interval_match_leave_one_patient_out():
    rng, labels, groups = np.random.default_rng(0), np.arange(60) // 2 % 2, np.arange(60) // 2
    scores = {name: (labels * shift + rng.normal(size=60)) for name, shift in (("a", 1.5), ("b", 0.5))}
    rows = np.arange(60)
    predictions = {n: Predictions(rows, 0 * rows, labels, groups, np.column_stack([-s, s])) for n, s in scores.items()}

    def compute_auc_gain(kept):
        return roc_auc_score(labels[kept], scores["a"][kept]) - roc_auc_score(labels[kept], scores["b"][kept])

    half = 1.96 * (2 * 29 * np.var([compute_auc_gain(groups != patient) for patient in range(30)])) ** 0.5
    expected = compute_auc_gain(rows) + np.array([0, -half, half])
    np.testing.assert_allclose(Contrasts(predictions).estimate_difference([("a", "b")]), expected, atol=1e-4)


def test_grid_identifies_influential_toggle(crossed):
    study = dxlab.train(dxlab.load(crossed), models="logistic", grid=True)
    cells, aucs = build_grid_candidates(study.settings), study.leaderboard["auc"]
    assert len({cell.recipe for cell in cells.values()}) == 16
    toggles = pd.DataFrame(study.summary["grid"]["toggles"]).set_index("step")
    means = (
        pd.Series([aucs[cell.name] for cell in cells.values()]).groupby(["polynomial" in on for _, on in cells]).mean()
    )
    assert toggles["gain"]["polynomial"] == pytest.approx(means[True] - means[False])
    assert toggles["gain"]["polynomial"] > 0.2 and toggles["gain_low"]["polynomial"] > 0.1
    assert "polynomial helps" in study.summary["grid"]["verdict"]
    assert "polynomial" in study.summary["grid"]["best_cell"] and aucs["best"] > 0.85


def test_grid_configuration_matches_standalone_study(grid_study):
    for name in ("tree@none", "tree@scale+expand", "knn@augment+polynomial"):
        model, recipe = name.partition("@")[0], grid_study.settings.candidates[name].recipe
        alone = dxlab.train(grid_study.dataset, models=model, recipe=recipe, folds=3, repeats=1)
        np.testing.assert_array_equal(
            *(
                each.require_finished().get_predictions(n).probabilities
                for each, n in ((grid_study, name), (alone, model))
            )
        )


def test_best_configuration_is_optimistic_on_noise_and_nested_estimate_is_not():
    rng, shown, nested = np.random.default_rng(1), [], []
    for _ in range(4):
        table = pd.DataFrame(rng.normal(size=(60, 3))).assign(y=np.arange(60) % 2)
        aucs = dxlab.train(dxlab.load(table), models="tree,knn", grid=True).leaderboard["auc"]
        shown.append(aucs.drop(["auto", "best"]).max())
        nested.append(aucs["best"])
    assert np.mean(nested) == pytest.approx(0.5, abs=0.1) and np.mean(shown) > np.mean(nested) + 0.04


def test_feature_selection_finds_interacting_pair(crossed):
    study = dxlab.train(dxlab.load(crossed), models="svm,knn", select_curve=True, repeats=1)
    selection = study.summary["selection"]
    assert selection["enough"] == 2 and selection["curve"][1]["share_of_folds"] == {"b": 1.0, "e": 1.0}
    assert [point["inputs"] for point in selection["curve"]] == [1, 2, 3, 4, 5, 6]


def test_model_with_feature_selection_requires_only_selected_features(tmp_path):
    table = make_clinic_table().assign(
        Therapy=lambda t: t["Therapy"].mask((t["diagnosis"] == "sick") & (t.index % 4 > 0), "x")
    )
    study = dxlab.train(
        dxlab.load(table), recipe=dxlab.TableRecipe(select=2, polynomial=2), repeats=1, models="svm,forest"
    )
    model = dxlab.load_model(study.folder / "model.zip")
    assert list(model.feature_names_in_) == ["Glucose [mg/dL]", "Therapy"]
    whole = study.load_predictor("all", study.ensembles["auto"]).predict_probabilities(study.dataset.inputs)
    np.testing.assert_allclose(model.predict_proba(table[["Therapy", "Glucose [mg/dL]"]]), whole)


def test_feature_selection_on_noise_scores_chance():
    rng, recipe = np.random.default_rng(0), dxlab.TableRecipe(select=5)
    tables = [pd.DataFrame(rng.normal(size=(60, 300))).assign(y=np.arange(60) % 2) for _ in range(3)]
    aucs = [
        dxlab.train(dxlab.load(t), recipe=recipe, models="logistic", folds=4, repeats=1).estimate["auc"] for t in tables
    ]
    assert np.mean(aucs) == pytest.approx(0.5, abs=0.12)
