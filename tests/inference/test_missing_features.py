from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import dxlab
from dxlab.export.onnx.checking import build_checked_onnx
from dxlab.utils.onnx_graph import open_session

STRONG = ["marker 0", "marker 1", "marker 2"]
NOISE = [f"marker {index}" for index in range(3, 10)]


def simulate_markers(seed, row_count=200):
    labels = np.arange(row_count) % 2
    values = np.random.default_rng(seed).normal(size=(row_count, 10))
    values[:, :3] += 1.5 * labels[:, None]
    return pd.DataFrame(values, columns=[*STRONG, *NOISE]).assign(diagnosis=labels)


def train_model(table, **options):
    study = dxlab.train(dxlab.load(table, target="diagnosis"), models="logistic", folds=3, repeats=1, **options)
    return study, dxlab.load_model(study.folder / "model.zip")


def test_decision_is_withheld_by_missing_feature_importance():
    new = simulate_markers(1, 30)
    for row, columns in enumerate([STRONG + NOISE, STRONG, NOISE, STRONG[:1]]):
        new.loc[row, columns] = np.nan
    both = pd.concat([simulate_markers(0).assign(part="train"), new.assign(part="test")])
    study, model = train_model(both, test_set="part=test")
    model.predict(new[4:])
    assert "feature_importance" not in vars(model)

    expected = [True, True, *[False] * 28]
    for table in (model.predict_table(new), pd.read_csv(study.folder / "test_predictions.csv")):
        assert table["decision"].isna().tolist() == table["predicted_class"].isna().tolist() == expected
        assert table["flags"].str.startswith("no decision", na=False).tolist() == expected
    with pytest.warns(UserWarning, match="No decision for 2 samples"):
        assert [each is None for each in model.predict(new)] == expected
    validation = model.validate(new)
    assert validation.predictions.rows.tolist() == list(range(2, 30))
    assert validation.to_json()["withheld"] == [1, 2]
    assert study.summary["test_estimate"]["accuracy"] == validation.scores["accuracy"].value
    with pytest.raises(dxlab.InputError, match="lacks most of the important features"):
        model.validate(new[:2])

    without_reference = replace(model, reference=None)
    assert without_reference.predict_batch(new[:4]).is_withheld.tolist() == [True, False, True, False]


@pytest.mark.parametrize("pattern", ["scattered", "panel"])
def test_typical_missing_values_keep_decision_if_important_feature_remains(pattern):
    tables = [simulate_markers(seed) for seed in (0, 1)]
    rng = np.random.default_rng(0)
    for table in tables:
        if pattern == "scattered":
            table[STRONG + NOISE] = table[STRONG + NOISE].mask(rng.random((len(table), 10)) < 0.7)
        else:
            table.loc[rng.random(len(table)) < 0.4, STRONG] = np.nan
    is_uninformed = tables[1][STRONG].isna().all(axis=1)
    model = train_model(tables[0])[1]
    np.testing.assert_array_equal(model.predict_batch(tables[1]).is_withheld, is_uninformed)
    session = open_session(build_checked_onnx(model, tables[1][STRONG + NOISE].to_numpy())[0])
    decisions = session.run(None, {"numbers": tables[1][STRONG + NOISE].to_numpy()})[1]
    np.testing.assert_array_equal(decisions == -1, is_uninformed)


def test_unseen_category_alone_gets_no_decision():
    table = simulate_markers(0)
    model = train_model(table.assign(biopsy=np.where(table[STRONG[0]] > 1, "a", "b")))[1]
    sample = dict.fromkeys(STRONG + NOISE, np.nan) | {"biopsy": "pending"}
    assert model.predict_batch(pd.DataFrame([sample, sample])).is_withheld.all()
