import numpy as np
import pandas as pd
import pytest

import dxlab
from tests.simulated import make_clinic_table

pytestmark = pytest.mark.slow


def test_exact_values_sum_to_the_held_out_probability_and_match_the_estimate():
    table = make_clinic_table(20)
    table.loc[:5, "Age"] = np.nan
    study = dxlab.train(dxlab.load(table), models="logistic", folds=2, repeats=1)
    exact = study.explain("logistic", exact=True)
    estimated = study.explain("logistic")
    held_out = study.predictions.query("model == 'logistic'").sort_values("sample")["probability"]
    np.testing.assert_allclose(exact.probabilities[:, 1], held_out.to_numpy()[exact.rows], atol=1e-9)
    assert 0 < np.abs(exact.values - estimated.values).max() < 0.03


def test_exact_rejects_too_many_features():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 13))).add_prefix("marker ")
    dataset = dxlab.load(table.assign(diagnosis=np.arange(40) % 2))
    study = dxlab.train(dataset, models="logistic", folds=2, repeats=1)
    with pytest.raises(dxlab.InputError, match="between 1 and 12; received 13"):
        study.explain(exact=True)
