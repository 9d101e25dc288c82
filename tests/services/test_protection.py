"""A study's directory is private, and no command's output replaces its source files."""

import shutil
import stat
import sys

import pytest

import dxlab
from dxlab.cli import main
from dxlab.cli.commands.shared import write_output
from dxlab.model_selection.settings import design_study
from dxlab.services.study import Study
from tests.services.test_jobs import create_study
from tests.simulated import make_clinic_table

pytestmark = pytest.mark.slow


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX modes")
def test_existing_directory_becomes_private(tmp_path):
    (tmp_path / "study").mkdir()
    (tmp_path / "study").chmod(0o777)
    assert stat.S_IMODE(create_study(tmp_path / "study").folder.stat().st_mode) == 0o700


def test_output_never_replaces_source_data_or_labels(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table = make_clinic_table(visits=1)
    table.drop(columns="diagnosis").to_csv("markers.csv", index=False)
    table[["patient_id", "diagnosis"]].to_csv("labels.csv", index=False)
    table.to_csv("new.csv", index=False)
    dxlab.train(dxlab.load("markers.csv", labels="labels.csv"), models="logistic", folds=3, repeats=1, out="study")
    (tmp_path / "link.csv").symlink_to("markers.csv")
    for command in (["export", "study"], ["report", "study"], ["predict", "study/model.zip", "new.csv"]):
        for name in ("markers.csv", "labels.csv", "link.csv"):
            expected = (tmp_path / name).read_bytes()
            assert main([*command, "--out", name]) == 2 and "source file" in capsys.readouterr().err
            assert (tmp_path / name).read_bytes() == expected
        (tmp_path / "ordinary").write_bytes(b"old")
        assert main([*command, "--out", "ordinary"]) == 0 and (tmp_path / "ordinary").read_bytes() != b"old"


def test_output_never_replaces_source_images(tmp_path, thermogram_zip, capsys):
    archive = shutil.copy(thermogram_zip, tmp_path)
    study = dxlab.train(dxlab.load(archive), models="logistic", folds=3, repeats=1, out=tmp_path / "from-archive")
    assert main(["sensors", str(study.folder), "--export", archive]) == 2 and "source file" in capsys.readouterr().err

    shutil.unpack_archive(archive, tmp_path / "scans")
    study = Study.from_design(
        design_study(dxlab.load(tmp_path / "scans"), models="logistic"), tmp_path / "from-directory"
    )
    with pytest.raises(dxlab.InputError, match="source file"):
        write_output(str(tmp_path / "scans" / study.dataset.samples[0]), b"output", str(study.folder))
    (tmp_path / "scans" / "report.html").touch()
    write_output(str(tmp_path / "scans" / "report.html"), b"output", str(study.folder))
    assert (tmp_path / "scans" / "report.html").read_bytes() == b"output"
