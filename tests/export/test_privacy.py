"""No export holds a patient, unless training rows are requested by name."""

import io
import shutil
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import dxlab
from dxlab.cli import main
from dxlab.model_selection import settings
from dxlab.models.classical import fourier, gaussian_process
from dxlab.models.registry import MODELS
from dxlab.results.assembly import get_reference
from tests.simulated import make_blobs, make_clinic_table

pytestmark = pytest.mark.slow

SENTINEL = "sentinel"


def make_clinic():
    """60 patients with six visits each. Every value that could identify one of them holds the sentinel."""
    rng = np.random.default_rng(0)
    patients = np.arange(60).repeat(6)
    labels = patients % 2
    values = rng.normal(size=(60, 5))[patients] + rng.normal(size=(360, 5)) + labels[:, None]
    table = pd.DataFrame(values.round(4)).add_prefix("marker ")
    table["marker 4"] = table["marker 4"].astype(object).mask(patients == 7, f"refused {SENTINEL}")
    return table.assign(
        full_name=[f"{SENTINEL}{chr(97 + each % 26)}{chr(97 + each // 26)}" for each in patients],
        history=np.where(patients < 4, f"rare {SENTINEL}", np.where(patients % 3, "none", "asthma")),
        note=np.where(patients % 15 == 1, [f"call {SENTINEL} {each}" for each in patients], ""),
        diagnosis=labels,
    )


def read_files(content):
    """Every file in a zip, at any depth."""
    if not zipfile.is_zipfile(io.BytesIO(content)):
        return [content]
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return [each for name in archive.namelist() for each in read_files(archive.read(name))]


def holds_sentinel(content):
    return any(SENTINEL.encode(encoding) in each for each in read_files(content) for encoding in ("utf-8", "utf-32-le"))


def count_recovered_rows(arrays, matrix):
    """The most training rows that any array holds, as rows or columns, up to a scale and a shift of each feature."""

    def standardise_rows(rows):
        return (rows - rows.mean(axis=0)) / (rows.std(axis=0) + 1e-12)

    counts = [0]
    for array in (view for each in arrays if each.ndim == 2 and each.dtype.kind == "f" for view in (each, -each.T)):
        if array.shape[1] == matrix.shape[1] and len(array) > 1:
            views = [(array, matrix), (standardise_rows(array), standardise_rows(matrix))]
            counts += [int((cdist(rows, found).min(axis=1) < 1e-4).sum()) for found, rows in views]
    return max(counts)


def read_bundle_arrays(content):
    return [np.load(io.BytesIO(each)) for each in read_files(content) if each.startswith(b"\x93NUMPY")]


def read_onnx_arrays(content):
    graph = onnx.load_from_string(content).graph
    constants = [node.attribute[0].t for node in graph.node if node.op_type == "Constant"]
    return [onnx.numpy_helper.to_array(each) for each in (*graph.initializer, *constants)]


def get_training_matrix(study):
    model = study.model("knn")
    return model.predictor.members["knn"].steps.transform(model.training.inputs)


@pytest.fixture(scope="module")
def clinic_study(trained):
    return trained("private", lambda: dxlab.train(dxlab.load(make_clinic(), keep="full_name"), repeats=1, folds=4))


def test_default_exports_omit_rare_text_values(clinic_study):
    export = dxlab.Export(clinic_study)
    contents = [(clinic_study.folder / "model.zip").read_bytes(), export.bundle(), export.onnx(), export.native()]
    assert not any(map(holds_sentinel, contents))
    assert holds_sentinel((clinic_study.folder / "data.json").read_bytes())
    categories = {
        each.name: each.categories for each in export.build_model().schema.features if each.categories is not None
    }
    assert categories == {"history": ("asthma", "none")}
    patterns = [each.s for node in onnx.load_from_string(export.onnx()).graph.node for each in node.attribute if each.s]
    assert len(set(patterns)) == 3  # one for each category, and one for either


def test_training_rows_are_recoverable_only_from_explicitly_named_model(clinic_study):
    matrix = get_training_matrix(clinic_study)
    for name, expected in {"auto": 0, "fourier": 0, "knn": 360, "gp": 360}.items():
        export = dxlab.Export(clinic_study, name)
        assert count_recovered_rows(read_bundle_arrays(export.bundle()), matrix) == expected
        assert count_recovered_rows(read_onnx_arrays(export.onnx()), matrix) == expected
        assert (
            ("No training rows." in export.build_model().card)
            == (expected == 0)
            != bool(export.describe_privacy_risk())
        )


def test_headline_describes_exported_model(clinic_study):
    model = dxlab.load_model(clinic_study.folder / "model.zip")
    assert model.about["scores"]["auc"] == clinic_study.estimate["auc"]
    assert {"svm", "knn", "gp"} <= set(clinic_study.leaderboard.index) - set(model.predictor.members)
    fitted = clinic_study.load_predictor("all", clinic_study.ensembles["auto"])
    with pytest.warns(match="marker 4"):
        probabilities = model.predict_proba(make_clinic())
    np.testing.assert_allclose(probabilities, fitted.predict_probabilities(clinic_study.dataset.inputs))


def test_study_with_only_row_storing_models_exports_surrogate():
    study = dxlab.train(dxlab.load(make_clinic()), models="knn", repeats=1)
    assert list(study.model().predictor.members) == ["fourier"]


def test_export_command_warns_when_writing_training_rows(clinic_study, tmp_path, capsys):
    main(["export", str(clinic_study.folder), "--out", str(tmp_path / "auto.zip")])
    assert "training rows" not in capsys.readouterr().err
    main(["export", str(clinic_study.folder), "--model", "svm", "--out", str(tmp_path / "svm.zip")])
    assert "embeds training rows" in capsys.readouterr().err


def test_registry_and_estimators_agree_on_which_models_store_rows():
    x, y = make_blobs(40)
    for name, spec in MODELS.items():
        if spec.fit is not None:
            scorer = spec.fit(x, y, 0)
            assert bool(scorer.count_training_rows()) == spec.stores_training_rows == hasattr(scorer, "rows"), name


def test_older_study_is_exported_without_rows_and_keeps_its_own_model(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "formats" / "3-simulated-table.zip", tmp_path)
    study = dxlab.open_study(tmp_path / "study")
    assert "**Training rows**" in dxlab.load_model(study.folder / "model.zip").card
    assert (
        not dxlab.Export(study).build_model().members_with_rows
        and "No training rows" in dxlab.Export(study).describe_substitution()
    )
    assert dxlab.Export(study, with_rows=True).build_model().members_with_rows


def test_older_study_withholds_names_that_it_was_trained_on(monkeypatch):
    """Format 3 counted each visit as a patient, and gave every category an indicator."""
    monkeypatch.setattr("dxlab.modalities.table.labelling.drop_rare_categories", lambda feature, *_: feature)
    dataset = dxlab.load(make_clinic(), patient="none", keep="full_name", copies="apart")
    design = settings.design_study(replace(dataset, patient_grouping=None), models="logistic", repeats=1)
    older = replace(design, settings=replace(design.settings, is_row_free=False))
    monkeypatch.setattr("dxlab.services.training.job.design_study", lambda dataset, **options: older)
    export = dxlab.Export(dxlab.train(dataset))
    features = {each.name: each for each in export.build_model().schema.features}
    assert features["full_name"].categories == () and features["marker 4"].missing == ()
    assert "may not hold" in export.build_model().card and export.check_onnx().difference < 1e-5


def test_fourier_frequencies_approximate_the_matern_kernel():
    points = np.random.default_rng(0).normal(0, 0.5, (30, 6))
    phases = points @ fourier.draw_matern_frequencies(6, 4_096, np.random.default_rng(1))
    approximation = (np.cos(phases) @ np.cos(phases).T + np.sin(phases) @ np.sin(phases).T) / 4_096
    np.testing.assert_allclose(
        approximation, gaussian_process._compute_matern_kernel(cdist(points, points) ** 2), atol=0.03
    )


@pytest.mark.parametrize("entry", ["model.json", "reference.npz", "members/logistic.npz"])
@pytest.mark.parametrize("kept_bytes", [0, 40])
def test_damaged_bundle_names_its_file(clinic_study, entry, kept_bytes):
    damaged = io.BytesIO()
    content = io.BytesIO(clinic_study.model("logistic").to_bytes())
    with zipfile.ZipFile(content) as whole, zipfile.ZipFile(damaged, "w") as archive:
        for name in whole.namelist():
            archive.writestr(name, whole.read(name)[: kept_bytes if name == entry else None])
    with pytest.raises(dxlab.InputError, match=f"'{entry}' cannot be read"):
        dxlab.load_model(damaged)


def test_guessable_rows_get_no_fingerprint():
    rng = np.random.default_rng(0)
    symptoms = pd.DataFrame((rng.random((150, 45)) < 0.05).astype(int)).add_prefix("symptom ")
    markers = pd.DataFrame(rng.normal(size=(150, 8))).add_prefix("marker ")
    datasets = (dxlab.load(each.assign(diagnosis=np.arange(150) % 2)) for each in (symptoms, markers))
    assert [len(get_reference(each).fingerprints) for each in datasets] == [0, 150]


def test_name_columns_detected_only_by_header_are_not_exported():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"marker": rng.normal(size=216), "diagnosis": rng.integers(2, size=216)})
    table["full_name"] = np.repeat([f"{SENTINEL} {letter}" for letter in "abcdefghijklmnopqr"], 12)
    assert dxlab.load(table).schema.names == ["marker"]


def test_rare_text_and_test_set_values_are_not_exported_for_ungrouped_visits():
    table = make_clinic().assign(origin=np.where(np.arange(360) < 30, f"{SENTINEL} hospice", "clinic"))
    dataset = dxlab.load(table, patient="none", copies="apart")
    study = dxlab.train(dataset, models="logistic", repeats=1, test_set=f"origin={SENTINEL} hospice")
    assert not holds_sentinel((study.folder / "model.zip").read_bytes())


def test_older_study_is_recalibrated_without_rows(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "formats" / "3-simulated-table.zip", tmp_path)
    make_clinic_table(60, 1, seed=5).drop(columns="patient_id").to_csv(tmp_path / "site.csv", index=False)
    paths = [str(tmp_path / name) for name in ("study", "site.csv", "moved.zip", "scored.csv")]
    main(["predict", *paths[:2], "--recalibrate", paths[2], "--out", paths[3]])
    assert not dxlab.load_model(paths[2]).members_with_rows
