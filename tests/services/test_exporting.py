import argparse
import io
import re
import shutil
import subprocess
import sys
import textwrap
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import dxlab
from dxlab.cli.commands import export as command
from dxlab.cli.options.parser import _add_export
from dxlab.export.native import build_native_zip
from dxlab.export.onnx.checking import run_session
from dxlab.export.onnx.inputs import onnx_inputs
from dxlab.metrics.calibration import softmax
from dxlab.services.exporting import Export
from dxlab.utils.onnx_graph import open_session
from tests.simulated import make_clinic_table

pytestmark = pytest.mark.slow

CLASSES = ("mild", "none", "severe")


@pytest.fixture
def own(three_class_study, tmp_path):
    return dxlab.open_study(shutil.copytree(three_class_study.folder, tmp_path / "study"))


def run_command(*arguments):
    parser = argparse.ArgumentParser()
    _add_export(parser.add_subparsers())
    command.run(parser.parse_args(["export", *map(str, arguments)]))


def test_onnx_is_checked_once_for_each_goal(own, monkeypatch):
    export, strict = Export(own, "logistic"), Export(own, "logistic", dxlab.Goal("fixed", 0.9))
    assert export.read_onnx_check() is None
    first, other_model = export.onnx(), Export(own, "tree").onnx()
    with monkeypatch.context() as patch:
        patch.setattr(Export, "_run_in_worker", None)
        assert Export(own, "logistic").onnx() == first and Export(own, "logistic").read_onnx_check().difference < 1e-9
    assert strict.read_onnx_check() is None
    assert open_session(strict.onnx()).get_modelmeta().custom_metadata_map["threshold"] == "0.9"
    assert len(list(own.folder.glob("exports/*.onnx"))) == 2 and Export(own, "tree").onnx() == other_model


def test_export_caller_process_imports_no_heavy_library(own):
    script = f"""
import sys, dxlab
from dxlab.services.exporting import Export
if __name__ == "__main__":
    export = Export(dxlab.open_study({str(own.folder)!r}), "lightgbm")
    assert all(export.to_bytes(format) for format in ("bundle", "onnx", "native"))
    print(sorted({{"onnx", "onnxruntime", "lightgbm", "keras", "sklearn"}} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


def test_exported_model_with_feature_selection_takes_only_selected_columns(grid_study, tmp_path):
    export = Export(dxlab.open_study(shutil.copytree(grid_study.folder, tmp_path / "grid")), "auto@top1")
    model, session = export.build_model(), open_session(export.onnx())
    assert [each.shape[1] for each in session.get_inputs()] == [1]
    probabilities, _ = run_session(session, onnx_inputs(model, session, make_clinic_table()))
    np.testing.assert_allclose(probabilities, model.predict_proba(make_clinic_table()), atol=1e-9)


def test_default_export_equals_the_study_without_row_holding_models(tmp_path):
    dataset, options = dxlab.load(make_clinic_table()), {"repeats": 1, "folds": 3}
    whole = dxlab.train(dataset, models="logistic,tree,fourier,knn,gp", **options)
    rest = dxlab.train(dataset, models="logistic,tree,fourier", **options)
    assert "Gaussian process" in Export(whole, "gp").describe_privacy_risk()
    for export in (Export(whole), Export(whole, "knn", without_rows=True)):
        model = dxlab.load_model(io.BytesIO(export.bundle()))
        assert not model.members_with_rows and not export.describe_privacy_risk()
        assert model.about["scores"] == pytest.approx(rest.model().about["scores"])
        np.testing.assert_allclose(
            model.predict_proba(make_clinic_table()), rest.model().predict_proba(make_clinic_table())
        )
    assert (
        f"{rest.estimate['auc']:.2f} (" in export.describe_substitution() and not Export(whole).describe_substitution()
    )


def follow_the_note(model, samples, folder, monkeypatch):
    """The raw scores from the note's own lines, for a model of one member."""
    zipfile.ZipFile(io.BytesIO(build_native_zip(model))).extractall(folder)
    (folder / "model.zip").write_bytes(model.to_bytes())
    monkeypatch.chdir(folder)
    note, made = (folder / "README.txt").read_text("utf-8"), {"samples": samples}
    exec(textwrap.dedent("\n".join(re.findall(r"^    \w.*", note, re.M))), made)
    return note, made


@pytest.mark.parametrize("name", ["xgboost", "lightgbm", "catboost"])
def test_native_booster_instructions_reproduce_dxlab_probabilities(three_class_study, name, tmp_path, monkeypatch):
    model, samples = three_class_study.model(name), make_clinic_table(classes=CLASSES)
    note, made = follow_the_note(model, samples, tmp_path, monkeypatch)
    weight, bias = float(re.search(r"weight (\d\S+)\.", note)[1]), eval(re.search(r"softmax\((\[.*\])", note)[1])
    centred = made["scores"] - made["scores"].mean(axis=1, keepdims=True)
    np.testing.assert_allclose(
        softmax(bias + weight * 4 * np.arcsinh(centred / 4)), model.predict_proba(samples), atol=1e-6
    )


def test_exported_network_files_load_in_keras(image_study, tmp_path, monkeypatch):
    model = image_study.model("blocks")
    samples = [each.read_values(1) for each in image_study.dataset.inputs.records[:3]]
    note, made = follow_the_note(model, samples, tmp_path, monkeypatch)
    assert sorted(path.name for path in tmp_path.glob("*.keras")) == ["blocks-1.keras", "blocks-2.keras"]
    scorer = model.predictor.members["blocks"].fitted_estimator
    last = replace(scorer, weights=scorer.weights[1:], averages_flips=False)
    np.testing.assert_allclose(made["scores"], last.compute_scores(made["x"]), atol=1e-5)
    assert "Views: plain at 0°, mirrored at 0°." in note


def test_export_command_writes_each_format_and_rejects_invalid_options(own, tmp_path, capsys):
    run_command(own.folder, "--out", tmp_path / "model.onnx")
    messages = capsys.readouterr().err
    assert "Checked with onnxruntime" in messages and "embeds training rows" not in messages
    assert open_session((tmp_path / "model.onnx").read_bytes()).get_outputs()[0].shape == ["samples", 3]
    run_command(own.folder, "--model", "knn", "--out", tmp_path / "knn.zip")
    assert "embeds training rows" in capsys.readouterr().err
    run_command(own.folder, "--model", "knn", "--without-rows", "--out", tmp_path / "model.zip")
    assert "No training rows" in capsys.readouterr().err
    assert not dxlab.load_model(tmp_path / "model.zip").members_with_rows
    refusals = {
        "this model holds none": ["--model", "svm", "--format", "native", "--out", tmp_path / "x"],
        "has no model 'svn'": ["--model", "svn", "--out", tmp_path / "x"],
        "belongs to the study": ["--model", "tree", "--out", own.folder / "model.zip"],
    }
    for message, arguments in refusals.items():
        with pytest.raises(dxlab.InputError, match=message):
            run_command(own.folder, *arguments)
    assert not (tmp_path / "x").exists()


def test_export_example_in_docs_runs(own, tmp_path, monkeypatch):
    page, made = (Path(__file__).parents[2] / "docs" / "export.md").read_text("utf-8"), {}
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
    Path("model.onnx").write_bytes(Export(own, "logistic").onnx())
    make_clinic_table(classes=CLASSES).to_csv("patients.csv", index=False)
    exec(re.search(r"```python\n(.*?)```", page, re.S)[1], made)
    np.testing.assert_allclose(made["probabilities"], own.model("logistic").predict_proba("patients.csv"), atol=1e-9)
