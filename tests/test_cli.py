import json
import sys

import numpy as np
import pandas as pd
import pytest

import dxlab
from dxlab.cli import main
from tests.simulated import make_clinic_table


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_clinic_table().to_csv("clinic.csv", index=False, sep=";", decimal=",")


def test_check_command_reports_and_exports_parsed_table(capsys):
    assert main(["check", "clinic.csv", "--ignore", "age", "--json", "--export", "clean.csv"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["samples"], report["patients"], report["classes"]) == (90, 45, {"healthy": 46, "sick": 44})
    assert report["features"] == {"Glucose [mg/dL]": "number", "Leptin, µg": "number", "Therapy": "category"}
    clean = pd.read_csv("clean.csv", dtype={"patient_id": str}, keep_default_na=False, na_values=[""])
    pd.testing.assert_frame_equal(clean, make_clinic_table(), check_dtype=False)


def test_train_and_predict_commands_match_python_api(capsys):
    options = "--models logistic,lightgbm --no-scale --expand --augment 2 --folds 4 --repeats 1 --seed 3"
    assert main(["train", "clinic.csv", *options.split(), "--out", "study"]) == 0
    printed = capsys.readouterr()
    assert "expect an AUC of" in printed.out and "100%" in printed.err
    assert main(["predict", "study/model.zip", "clinic.csv", "--out", "scored.csv"]) == 0
    recipe = dxlab.TableRecipe(scale=False, expand=True, augment=2)
    study = dxlab.train(
        dxlab.load(make_clinic_table()), recipe=recipe, models=["logistic", "lightgbm"], folds=4, repeats=1, seed=3
    )
    np.testing.assert_allclose(pd.read_csv("study/predictions.csv")["probability"], study.predictions["probability"])
    pd.testing.assert_frame_equal(
        pd.read_csv("scored.csv").iloc[:, :3], study.model().predict_table(make_clinic_table()).iloc[:, :3]
    )


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (pd.DataFrame(), "", "bad.csv: The file is empty"),
        (make_clinic_table(classes=("sick",)), "", "only one class, 'sick'"),
        (make_clinic_table(4), "", "Too few samples"),
        (make_clinic_table(), "--target outcome", "no column 'outcome'. Choose among 'patient_id'"),
        (make_clinic_table(), "--target Age", "looks like a measurement"),
        (make_clinic_table(classes=(1, 2)), "", "--positive"),
        (make_clinic_table(), "--positive ill", "no class 'ill'"),
        (make_clinic_table(), "--models bayes", "no model 'bayes'"),
        (make_clinic_table(), "--polynomial 9", "between 1 and 5; received 9"),
        (make_clinic_table()[["patient_id", "diagnosis"]], "", "No column is left"),
    ],
)
def test_invalid_input_exits_with_status_2_and_reports_cause(table, options, message, capsys, tmp_path):
    table.to_csv("bad.csv", index=False)
    assert main(["train", "bad.csv", *options.split(), "--out", "study"]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "study").exists()


def test_output_never_overwrites_input(capsys):
    assert main(["check", "clinic.csv", "--export", "./clinic.csv"]) == 2
    assert "is an input" in capsys.readouterr().err


def test_missing_library_is_named(monkeypatch, capsys):
    monkeypatch.setattr("dxlab.cli.import_module", lambda name: __import__("cv2"))
    monkeypatch.setitem(sys.modules, "cv2", None)
    assert main(["predict", "model.zip", "new.csv", "--out", "out.csv"]) == 2
    assert "pip install opencv-python-headless" in capsys.readouterr().err
