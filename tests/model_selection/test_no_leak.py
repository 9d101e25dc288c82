"""Nothing about a held-out patient shapes that patient's prediction."""

import numpy as np
import pandas as pd
import pytest

import dxlab
from tests.simulated import make_clinic_table

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("without_reports")]

EVERY_TOGGLE = dxlab.TableRecipe(augment=3, expand=True, polynomial=2)
GOALS = [dxlab.Goal("sensitivity", 0.9), dxlab.Goal("specificity", 0.8), dxlab.Goal("f1"), dxlab.Goal("cost", 3)]


def train_study(table, **options):
    dataset = dxlab.load(table, target="diagnosis")
    return dxlab.train(dataset, split_by="part", **{"recipe": EVERY_TOGGLE} | options)


@pytest.mark.parametrize(
    ("folds", "options"),
    [
        (5, {}),
        (3, {"models": "logistic,forest"}),
        (2, {"models": "svm,xgboost"}),
        (5, {"models": "linear,svm", "grid": True}),
        (5, {"models": "logistic,svm", "tune": 30}),
        (4, {"models": "logistic,svm", "select_curve": True}),
        (3, {"models": "xgboost", "tune": 30, "recipe": dxlab.TableRecipe(select=2)}),
        (2, {"models": "mlp", "epochs": 2}),
    ],
)
def test_held_out_labels_do_not_affect_fold_predictions(folds, options):
    table = make_clinic_table().assign(part=np.arange(90) // 2 % folds)
    changed = table.copy()
    changed.loc[(table["part"] == 1) & (table.index < 60), "diagnosis"] = "sick"
    before, after = train_study(table, **options), train_study(changed, **options)
    columns, in_fold = ["sample", "model", "probability", "decision"], before.predictions["fold"] == 1
    pd.testing.assert_frame_equal(
        before.predictions[in_fold][columns], after.predictions[in_fold][columns], check_exact=True
    )
    assert (before.predictions[~in_fold]["probability"] != after.predictions[~in_fold]["probability"]).mean() > 0.9
    for goal in GOALS:
        first, second = (
            s.require_finished().compute_decisions("auto", goal)[s.require_finished().fold == 1]
            for s in (before, after)
        )
        np.testing.assert_array_equal(first, second)


def test_other_held_out_patients_do_not_affect_prediction():
    table = make_clinic_table().assign(part=np.arange(90) // 2 % 5)
    changed, others = table.copy(), (table["part"] == 0) & (table.index > 1)
    changed.loc[others, ["Glucose [mg/dL]", "Leptin, µg"]] *= 50
    changed.loc[others, "Therapy"] = "a new one"
    first, second = (train_study(each).predictions.query("sample <= 2")["probability"] for each in (table, changed))
    np.testing.assert_allclose(first, second, atol=1e-12)


def test_identifiable_patients_with_random_labels_score_chance():
    rng, scores = np.random.default_rng(0), []
    for _ in range(4):
        table = pd.DataFrame(rng.normal(size=(60, 5)).repeat(3, axis=0) + rng.normal(0, 0.01, (180, 5)))
        table = table.assign(patient=np.arange(60).repeat(3), y=(np.arange(60) % 2).repeat(3))
        study = dxlab.train(dxlab.load(table), recipe=dxlab.TableRecipe(augment=4), models="knn,forest", repeats=1)
        scores.append(study.estimate["auc"])
    assert np.mean(scores) == pytest.approx(0.5, abs=0.1)


def test_coimbra_with_permuted_labels_scores_chance(real_data):
    table, rng = pd.read_csv(real_data / "panel" / "coimbra.csv").drop(columns="fold"), np.random.default_rng(0)
    recipe = dxlab.TableRecipe(augment=4, expand=True)
    studies = [
        dxlab.train(dxlab.load(table.assign(y=rng.permutation(table["y"]))), recipe=recipe, repeats=1) for _ in range(5)
    ]
    assert np.mean([study.estimate["auc"] for study in studies]) == pytest.approx(0.5, abs=0.07)


def test_coimbra_reaches_expected_auc_on_predefined_folds(real_data):
    assert dxlab.train(dxlab.load(real_data / "panel" / "coimbra.csv"), split_by="fold").estimate["auc"] >= 0.81
