import html
import re
import shlex

import pandas as pd
import pytest

import dxlab
from dxlab.cli import main
from dxlab.reporting.command import build_command
from tests.simulated import make_clinic_table

pytestmark = pytest.mark.slow


def strip_plotly_script(report):
    return "".join(part for part in report.split("<script>") if len(part) < 1e6)


def test_report_describes_study_without_patient_data(audited):
    text = html.unescape(strip_plotly_script((audited.folder / "report.html").read_text()))
    assert audited.audit["verdict"] in text and "Inflated: the AUC" in text and "TRIPOD+AI" in text
    assert "What the model relies on" in text and f"dxlab {audited.description['versions']['dxlab']}" in text
    assert "5 folds by patient, 1 repeat" in text and "Logistic regression" in text
    assert not any(patient in text for patient in audited.dataset.patients) and "data row" not in text
    assert not any(f"{value:.6f}"[:7] in text for value in audited.predictions["probability"][:20])
    assert audited.dataset.patients[0] in audited.report(with_patients=True)


def test_image_report_contains_no_file_names_or_images(image_study):
    text = strip_plotly_script((image_study.folder / "report.html").read_text())
    assert "Where the network looks" in text and "not been audited" in text
    assert not re.search(r"sim\d\d\d|\.tiff|Example images", text)


@pytest.mark.parametrize(
    "options",
    [
        {"recipe": dxlab.TableRecipe(scale=False, augment=2, select=2), "folds": 3, "repeats": 2, "seed": 7},
        {"split_by": "-part", "tune": dxlab.Search(trials=3, method="random", ranges={"tree": {"depth": (2, 3)}})},
    ],
)
def test_report_command_reproduces_study(options, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = make_clinic_table(60, classes=("a", "b c", "d", "it's")).assign(
        **{"-part": lambda t: t.index // 8 % 3, "$(x)": 1}
    )
    pd.concat([table, table[:1]]).to_csv("my table.csv", index=False)
    roles = {"positive": "a", "merge": ["a", "b c"], "drop": "it's", "ignore": ["Age", "$(x)"], "copies": "drop"}
    study = dxlab.train(dxlab.load("my table.csv", **roles), models="logistic,tree", **options)
    assert main(shlex.split(build_command(study))[1:]) == 0
    assert dxlab.open_study("repeated").predictions.equals(study.predictions)


@pytest.mark.parametrize("name", ["image_study", "cell_study"])
def test_report_command_reproduces_image_study_settings(name, request, cell_zip, thermogram_zip, tmp_path, monkeypatch):
    study = request.getfixturevalue(name)
    monkeypatch.chdir((cell_zip if name == "cell_study" else thermogram_zip).parent)
    monkeypatch.setattr("dxlab.cli.commands.train.run_study", lambda *_: None)
    assert main([*shlex.split(build_command(study))[1:-1], str(tmp_path / "again")]) == 0
    again = dxlab.open_study(tmp_path / "again")
    assert again.settings == study.settings and again.description["data"] == study.description["data"]


@pytest.mark.parametrize(("copies", "augment"), [("together", 1), ("apart", 2)])
def test_report_methods_section_reflects_study_settings(copies, augment, tmp_path):
    table = make_clinic_table(40)
    pd.concat([table, table[:1].assign(patient_id="999")]).to_csv(tmp_path / "t.csv", index=False)
    dataset, recipe = dxlab.load(tmp_path / "t.csv", copies=copies), dxlab.TableRecipe(augment=augment)
    text = strip_plotly_script(dxlab.train(dataset, models="logistic", recipe=recipe, repeats=1).report())
    assert ("stayed on one side of every split" in text) == (copies == "together")
    assert ("may lie on both sides of a split" in text) == (copies == "apart")
    assert ("No resampling" in text) == (augment == 1)
