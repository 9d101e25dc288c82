"""A damaged file in a study is named, and `resume` rebuilds it if it can be derived."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import dxlab
from dxlab.auditing import permutation_test
from dxlab.auditing.context import AuditContext, AuditOptions
from dxlab.cli import main
from dxlab.models.registry import MODELS
from dxlab.services import auditing
from dxlab.services.auditing import AuditJob
from dxlab.services.training.job import TrainingJob
from dxlab.services.training.repair import prepare_repair
from dxlab.storage.datasets import load_dataset
from dxlab.storage.epochs import read_epochs
from dxlab.storage.integrity import is_intact
from dxlab.utils.faults import MachineFault, WorkerLost
from tests.services.test_jobs import InProcess, create_study, fail_with
from tests.simulated import make_clinic_table

pytestmark = pytest.mark.slow

DERIVED_FILES = [
    "folds/0-1.npz",
    "fits/0-2.logistic.npz",
    "fits/all.logistic.npz",
    "blends.json",
    "summary.json",
    "predictions.csv",
    "model.zip",
    "report.html",
    "status.json",
]
SOURCE_FILES = ["study.json", "data.json", "data.npz", "table.npz", "assignments.npz"]


def damage_file(path, damage):
    content = path.read_bytes()
    if damage == "missing":
        path.unlink()
    else:
        path.write_bytes(content[: len(content) // 2] if damage == "truncated" else b"")
    load_dataset.cache_clear()


def copy_study(study, directory):
    return dxlab.open_study(shutil.copytree(study.folder, directory))


@pytest.fixture(scope="module")
def original(trained):
    return trained(
        "logistic", lambda: dxlab.train(dxlab.load(make_clinic_table()), models="logistic", folds=3, repeats=1)
    )


@pytest.fixture
def copy(original, tmp_path):
    return copy_study(original, tmp_path / "study")


@pytest.fixture
def short_reports(monkeypatch):
    monkeypatch.setattr("dxlab.reporting.page.render_report", lambda study, **options: "<html></html>")


@pytest.mark.parametrize("damage", ["empty", "truncated", "missing"])
@pytest.mark.parametrize("name", DERIVED_FILES)
def test_resume_rebuilds_derived_file(original, copy, short_reports, name, damage):
    damage_file(copy.folder / name, damage)
    rebuilt = TrainingJob(copy, InProcess()).run_to_completion()
    assert is_intact(rebuilt.folder / name) and prepare_repair(rebuilt).is_empty
    assert (rebuilt.folder / "predictions.csv").read_bytes() == (original.folder / "predictions.csv").read_bytes()
    assert rebuilt.ensembles == original.ensembles and rebuilt.estimate["auc"] == original.estimate["auc"]


def test_resume_command_rebuilds_outputs_without_fitting(copy, original, monkeypatch, capsys):
    monkeypatch.setattr("dxlab.services.study_job.get_shared_pool", InProcess)
    monkeypatch.setitem(MODELS, "logistic", replace(MODELS["logistic"], fit=fail_with(MemoryError())))
    path = copy.folder / "predictions.csv"
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:20]))  # still a valid CSV file
    assert main(["resume", str(copy.folder)]) == 0
    assert path.read_bytes() == (original.folder / "predictions.csv").read_bytes()
    assert main(["resume", str(copy.folder)]) == 2 and "finished already" in capsys.readouterr().err


def test_bundle_truncated_after_a_member_is_damaged(copy):
    content = (copy.folder / "fits" / "all.logistic.npz").read_bytes()
    (copy.folder / "model.zip").write_bytes(b"PK\x03\x04 start of the bundle" + content)
    assert not is_intact(copy.folder / "model.zip")


@pytest.mark.parametrize("damage", ["empty", "truncated"])
@pytest.mark.parametrize(
    "name", [*SOURCE_FILES, "folds/0-1.npz", "fits/all.logistic.npz", "blends.json", "summary.json", "status.json"]
)
def test_api_names_damaged_file(copy, name, damage):
    damage_file(copy.folder / name, damage)
    with pytest.raises(dxlab.InputError, match=Path(name).name):
        study = dxlab.open_study(copy.folder)
        _ = study.model(), study.summary, study.assignments


@pytest.mark.parametrize(
    "command", [["report", "--out", "out.html"], ["export", "--out", "out.zip"], ["audit", "--shuffles", "19"]]
)
def test_commands_name_damaged_file(copy, command, capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    damage_file(copy.folder / "folds" / "0-1.npz", "truncated")
    assert main([command[0], str(copy.folder), *command[1:]]) == 2
    assert "0-1.npz" in capsys.readouterr().err


def test_missing_fold_is_never_scored_as_a_smaller_study(copy):
    damage_file(copy.store.get_fold_path(0, 1), "missing")
    with pytest.raises(dxlab.InputError, match="folds"):
        copy.require_finished()


@pytest.mark.parametrize("name", SOURCE_FILES)
def test_resume_names_source_file_and_removes_nothing(copy, name, capsys):
    damage_file(copy.folder / name, "truncated")
    damage_file(copy.store.get_fold_path(0, 0), "truncated")
    assert main(["resume", str(copy.folder)]) == 2
    assert name in capsys.readouterr().err and copy.store.get_fold_path(0, 0).exists()


def test_failed_model_stays_excluded_when_status_is_lost(tmp_path, monkeypatch, short_reports):
    study = create_study(tmp_path / "study", folds=3)
    with monkeypatch.context() as patch:
        patch.setitem(MODELS, "tree", replace(MODELS["tree"], fit=fail_with(ValueError("singular"))))
        expected = TrainingJob(study, InProcess()).run_to_completion().predictions
    for name in ("status.json", "summary.json"):
        damage_file(study.folder / name, "empty")
    rebuilt = TrainingJob(dxlab.open_study(study.folder), InProcess()).run_to_completion()
    assert list(rebuilt.summary["failures"]) == ["tree"] and rebuilt.predictions.equals(expected)


def test_resume_repeats_damaged_search(tmp_path, short_reports):
    study = TrainingJob(
        create_study(tmp_path / "study", models="tree", folds=3, tune=3), InProcess()
    ).run_to_completion()
    expected = study.trials("tree")
    damage_file(study.store.get_trials_path("all", "tree"), "truncated")
    with pytest.raises(dxlab.InputError, match=r"all\.tree\.npz"):
        study.trials("tree")
    assert TrainingJob(study, InProcess()).run_to_completion().trials("tree").equals(expected)


@pytest.mark.parametrize("archive", sorted((Path(__file__).parents[1] / "formats").glob("*.zip")), ids=lambda p: p.stem)
def test_intact_study_of_any_format_needs_no_fits(archive, tmp_path):
    shutil.unpack_archive(archive, tmp_path)
    plan = prepare_repair(dxlab.open_study(tmp_path / "study"))
    assert plan.status.state == "done" and not plan.has_removed_files


def test_epoch_log_skips_damaged_lines(tmp_path):
    (tmp_path / "log.jsonl").write_bytes(b'{"epoch": 1}\n\0\0\xff\n{"epoch": 2}\n{"epo')
    assert read_epochs(tmp_path / "log.jsonl") == [{"epoch": 1}, {"epoch": 2}]


def test_resume_rebuilds_audit_from_its_saved_tests(audited, tmp_path, short_reports):
    study = copy_study(audited, tmp_path / "study")
    damage_file(study.folder / "audit.json", "truncated")
    assert dxlab.resume(study).audit == audited.audit


@pytest.mark.parametrize("ending", ["cancelled", "out of memory", "error"])
def test_unfinished_second_audit_keeps_first(audited, tmp_path, monkeypatch, ending):
    study = copy_study(audited, tmp_path / "study")
    expected_report = (study.folder / "report.html").read_bytes()
    monkeypatch.setattr("dxlab.services.study_job.get_shared_pool", InProcess)
    if ending == "cancelled":
        with pytest.raises(dxlab.InputError, match="cancelled"):
            dxlab.audit(study, shuffles=99, on_progress=lambda status: (study.store.audit_directory / "cancel").touch())
    else:
        monkeypatch.setattr(
            permutation_test,
            "run_permutation",
            fail_with(ValueError() if ending == "error" else WorkerLost("No memory.")),
        )
        auditing._get_test_path(AuditContext(study, AuditOptions(20)), "real").unlink()
        with pytest.raises(dxlab.InputError if ending == "error" else MachineFault):
            AuditJob(study, AuditOptions(20)).run()
    assert study.audit_status.state != "done" and study.audit == audited.audit
    assert (study.folder / "report.html").read_bytes() == expected_report


def test_resume_rebuilds_test_set_outputs(tmp_path, short_reports):
    table = make_clinic_table(60, visits=1).assign(site=["north", "north", "south"] * 20)
    options = {"models": "logistic", "folds": 3, "repeats": 1, "test_set": "site=south"}
    study = dxlab.train(dxlab.load(table, ignore="site"), out=tmp_path / "study", **options)
    expected = {
        path: path.read_bytes() for path in (study.store.test_estimate_path, study.folder / "test_predictions.csv")
    }
    for path in expected:
        damage_file(path, "truncated")
    dxlab.resume(study)
    assert {path: path.read_bytes() for path in expected} == expected
