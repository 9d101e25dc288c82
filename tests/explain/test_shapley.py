import numpy as np
import pandas as pd
import pytest
import shap

import dxlab
from dxlab.explain.shapley import compute_column_influence, compute_shapley_values
from dxlab.results import explanations
from tests.simulated import make_blobs

pytestmark = pytest.mark.slow


def compute_exact_shap_values(predict, rows, background):
    explainer = shap.KernelExplainer(lambda x: predict(x)[:, 1], background)
    return explainer.shap_values(rows, nsamples=2 ** rows.shape[1], l1_reg=False, silent=True)


def test_shap_values_are_exact_for_pairwise_interactions():
    def predict(x):
        return np.column_stack([x[:, 0], x[:, 0] * x[:, 1] + np.sin(x[:, 2] - x[:, 3])])

    x, _ = make_blobs(14)
    values, _ = compute_shapley_values(predict, x[:4], x[4:], np.arange(5), np.random.default_rng(0))
    np.testing.assert_allclose(values[..., 1], compute_exact_shap_values(predict, x[:4], x[4:]), atol=1e-8)


def test_ensemble_shap_values_match_shap_library(study):
    predict, inputs = study.model().predictor.predict_probabilities, study.dataset.inputs
    values, _ = compute_shapley_values(predict, inputs[:6], inputs[30:], np.arange(4), np.random.default_rng(0))
    np.testing.assert_allclose(values[..., 1], compute_exact_shap_values(predict, inputs[:6], inputs[30:]), atol=0.01)


@pytest.mark.parametrize("model", ["auto", "svm", "catboost"])
def test_shap_values_use_original_columns_and_sum_to_held_out_probability(study, model):
    explanation = study.explain(model)
    assert explanation.names.tolist() == study.dataset.schema.names
    assert explanation.compute_importance().index[0] == "Glucose [mg/dL]"
    held_out = study.predictions.query("repeat == 0 and model == @model")["probability"]
    np.testing.assert_allclose(explanation.probabilities[:, 1], held_out, atol=1e-9)
    np.testing.assert_array_equal(explanation.to_shap().data, study.dataset.inputs)


def test_shap_pools_minor_columns_of_wide_table_and_explains_any_row():
    x, y = make_blobs(300, 60)
    x[:, 57] += 3 * y
    study = dxlab.train(dxlab.load(pd.DataFrame(x).add_prefix("x").assign(y=y)), models="logistic", repeats=1)
    explanation = study.explain()
    assert (explanation.compute_importance().index[0], explanation.names[-1]) == ("x57", "30 other columns")
    row = int(np.setdiff1d(np.arange(300), explanation.rows)[0])
    probability = explanations.explain_sample(study, "auto", row).probabilities[0, 1]
    assert probability == pytest.approx(study.predictions["probability"][row])


def test_shap_screening_finds_important_columns_with_fewer_evaluations():
    rng, evaluated = np.random.default_rng(0), []
    weights = rng.normal(0, 0.03, 4_000)
    strong = rng.choice(len(weights), 12, replace=False)
    weights[strong[:10]] = 1

    def predict(x):
        evaluated.append(len(x))
        return (x @ weights + 2 * x[:, strong[10]] * x[:, strong[11]])[:, None]

    influence = compute_column_influence(predict, rng.normal(size=(16, len(weights))), rng)
    assert set(np.argsort(-influence)[:12]) == set(strong)
    assert sum(evaluated) < 16 * len(weights) / 4
