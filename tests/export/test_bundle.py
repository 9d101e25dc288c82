import json
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest

import dxlab
from dxlab.models.registry import DEFAULT_MODELS
from dxlab.utils.files import read_npz
from dxlab.utils.spreadsheet import to_csv_bytes
from tests.simulated import make_clinic_table

pytestmark = pytest.mark.slow

NEW = make_clinic_table(seed=1)


def test_every_bundle_reproduces_probabilities_in_new_process(study, tmp_path):
    names = ["auto", *DEFAULT_MODELS["table"]]
    NEW.to_csv(tmp_path / "new.csv", index=False)
    for name in names:
        (tmp_path / f"{name}.zip").write_bytes(study.model(name).to_bytes())
    script = f"import dxlab; print([dxlab.load_model(n + '.zip').predict_proba('new.csv').tolist() for n in {names}])"
    printed = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, check=True).stdout
    np.testing.assert_allclose(
        json.loads(printed), [study.model(name).predict_proba(NEW) for name in names], atol=1e-12
    )


def test_study_and_bundle_contain_no_pickle(study):
    with zipfile.ZipFile(study.folder / "model.zip") as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    files |= {str(path): path.read_bytes() for path in study.folder.rglob("*.npz")}
    assert json.loads(files.pop("model.json"))["format"] == 7
    del files["README.md"], files["example.py"]
    assert all(array.dtype != object for content in files.values() for array in read_npz(content).values())


def test_bundle_matches_columns_by_name_and_scores_rows_independently(study):
    model = study.model()
    expected = model.predict_proba(NEW)
    shuffled = NEW.iloc[::-1, ::-1].rename(columns=str.upper).assign(extra=1)
    np.testing.assert_allclose(model.predict_proba(shuffled)[::-1], expected, atol=1e-9)
    np.testing.assert_allclose(model.predict_proba(NEW.iloc[3].to_dict()), expected[3:4], atol=1e-9)
    np.testing.assert_allclose(model.predict_proba(NEW[model.feature_names_in_].to_numpy()), expected)
    assert (model.predict(NEW) == (expected[:, 1] >= model.threshold)).all()


def test_threaded_batch_prediction_matches_small_batch(study):
    model = study.model()
    many = model.predict_proba(pd.concat([NEW] * 600))
    np.testing.assert_allclose(many, np.tile(model.predict_proba(NEW), (600, 1)), atol=1e-9)


def test_bundle_treats_unseen_category_as_missing(study):
    unseen, missing = (study.model().predict_proba(NEW.assign(Therapy=value)) for value in ("surgery", None))
    np.testing.assert_array_equal(unseen, missing)


@pytest.mark.parametrize(
    ("rows", "message"),
    [(NEW.drop(columns="Age"), "missing column 'Age'"), (NEW.assign(Age="old"), "'Age' should hold numbers")],
)
def test_bundle_rejects_invalid_rows(study, rows, message):
    with pytest.raises(dxlab.InputError, match=message):
        study.model().predict_proba(rows)


def test_corrupt_foreign_and_newer_bundles_raise_clear_error(study, tmp_path):
    (tmp_path / "cut.zip").write_bytes((study.folder / "model.zip").read_bytes()[:5000])
    for name, member, content in [("foreign", "a.txt", "hello"), ("newer", "model.json", '{"format": 99}')]:
        with zipfile.ZipFile(tmp_path / f"{name}.zip", "w") as archive:
            archive.writestr(member, content)
    for name, message in {"cut": "damaged", "foreign": "not a dxlab", "newer": "Upgrade", "absent": "path"}.items():
        with pytest.raises(dxlab.InputError, match=message):
            dxlab.load_model(tmp_path / f"{name}.zip")


def test_spreadsheet_output_escapes_formulas():
    table = pd.DataFrame({"=A1": ["=cmd()", "@x", "-2", "+", "-a+b"], "n": [-1.5, 0, 1, 2, 3]})
    assert to_csv_bytes(table).decode().split() == ["'=A1,n", "'=cmd(),-1.5", "'@x,0.0", "-2,1.0", "+,2.0", "'-a+b,3.0"]
