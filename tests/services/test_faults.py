import errno
import shutil
import sys
from concurrent.futures import Future
from dataclasses import replace
from unittest.mock import Mock

import pytest

import dxlab
from benchmarks import faults
from dxlab.auditing.context import AuditOptions
from dxlab.cli import main
from dxlab.execution import status
from dxlab.execution.executor import get_max_concurrency
from dxlab.execution.task import Resources
from dxlab.model_selection.cost import estimate_training_cost
from dxlab.model_selection.settings import design_study
from dxlab.models.registry import MODELS
from dxlab.services import study as study_module
from dxlab.services.auditing import AuditJob
from dxlab.services.study import Study
from dxlab.services.study_list import list_studies
from dxlab.services.training.job import TrainingJob
from dxlab.storage import directories
from dxlab.utils.faults import DiskFull, MachineFault, WorkerLost, classify_fault
from tests.services.test_jobs import InProcess, create_study, fail_with
from tests.simulated import make_clinic_table

pytestmark = pytest.mark.slow

FULL = OSError(errno.ENOSPC, "No space left on device")


@pytest.fixture(autouse=True)
def empty_reports(monkeypatch):
    def write_empty_report(job):
        (job.study.folder / "report.html").write_text("<html></html>")

    monkeypatch.setattr(TrainingJob, "_run_post_processing", write_empty_report)


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    return TrainingJob(create_study(tmp_path_factory.mktemp("undisturbed")), InProcess()).run_to_completion()


def patch_tree(patch, fit):
    patch.setitem(MODELS, "tree", replace(MODELS["tree"], fit=fit))


@pytest.mark.parametrize(
    ("failure", "kind"),
    [
        (MemoryError(), WorkerLost),
        ("XGBoostError: std::bad_alloc", WorkerLost),
        ("ResourceExhaustedError: Graph execution error", WorkerLost),
        (FULL, DiskFull),
        (ValueError("its scores are not finite"), type(None)),
        (dxlab.InputError("There is no column 'out of memory'."), type(None)),
    ],
)
def test_system_errors_are_distinguished_from_model_errors(failure, kind):
    assert type(classify_fault(failure)) is kind


def test_out_of_memory_is_reported_during_report_library_import(tmp_path, monkeypatch):
    class Unloadable:
        write_report = property(fail_with(MemoryError()))

    study = create_study(tmp_path)
    monkeypatch.delattr(TrainingJob, "_run_post_processing")  # the empty report
    monkeypatch.setitem(sys.modules, "dxlab.reporting.page", Unloadable())
    with pytest.raises(MachineFault, match=r"memory ran out.*results are saved"):
        TrainingJob(study, InProcess()).run_to_completion()
    assert study.status.state == "done"


def test_every_command_reports_out_of_memory(monkeypatch, capsys):
    monkeypatch.setattr("dxlab.cli.commands.check.run", fail_with(MemoryError()))
    assert main(["check", "patients.csv"]) == 2 and "The memory ran out" in capsys.readouterr().err


def test_out_of_memory_does_not_exclude_model(tmp_path, monkeypatch, undisturbed):
    study = create_study(tmp_path)
    with monkeypatch.context() as patch, pytest.raises(MachineFault, match=r"Decision tree\. The memory ran out"):
        patch_tree(patch, fail_with(MemoryError()))
        TrainingJob(study, InProcess()).run_to_completion()
    assert (study.status.state, study.status.blocking_model, study.status.failures) == ("failed", "tree", {})
    assert TrainingJob(study, InProcess()).run_to_completion().predictions.equals(undisturbed.predictions)


def test_out_of_memory_trial_is_not_recorded_as_failed(tmp_path, monkeypatch):
    study = create_study(tmp_path, models="tree", tune=3)
    patch_tree(monkeypatch, lambda *arguments, **settings: bytes(2**62))
    with pytest.raises(MachineFault, match="memory"):
        TrainingJob(study, InProcess()).run_to_completion()
    assert study.trials("tree").empty


def test_model_exceeding_memory_is_excluded_only_on_request(tmp_path, monkeypatch):
    patch_tree(monkeypatch, fail_with(MemoryError()))
    study = create_study(tmp_path)
    for without, refusal in ((["tree", "logistic"], "no model to train"), (["svm"], "no model 'svm'")):
        with pytest.raises(dxlab.InputError, match=refusal):
            TrainingJob(study, without=without)
    monkeypatch.setattr("dxlab.services.study_job.get_shared_pool", InProcess)
    assert main(["resume", str(study.folder), "--without", "tree"]) == 0
    assert (list(study.summary["failures"]), list(study.leaderboard.index)) == (["tree"], ["auto", "logistic"])


def test_tasks_competing_for_memory_are_retried_serially(tmp_path, undisturbed):
    class Cramped(InProcess):
        workers = 4

        def submit_task(self, task):
            if not sys._getframe(1).f_locals["self"].running:
                return super().submit_task(task)
            future = Future()
            future.set_exception(WorkerLost("gone"))
            return future

    assert (
        TrainingJob(create_study(tmp_path), Cramped()).run_to_completion().predictions.equals(undisturbed.predictions)
    )


def test_late_failure_result_is_independent_of_task_timing(tmp_path, monkeypatch):
    class Wide(InProcess):
        workers = 50

    fit, studies = MODELS["tree"].fit, [create_study(tmp_path / name) for name in "ab"]
    bad_seed = dxlab.model_selection.plan.TrainingSet("0-3", None).derive_seed(0)
    patch_tree(monkeypatch, lambda x, y, seed: fit(x, y, seed) if seed != bad_seed else 1 / 0)
    for study, executor in zip(studies, (InProcess(), Wide()), strict=True):
        TrainingJob(study, executor).run_to_completion()
        assert ["tree" in fold.models for fold in study.read_held_out().folds] == [True] * 3 + [False] * 2


def test_audit_aborts_instead_of_scoring_without_failed_model(tmp_path, monkeypatch, undisturbed):
    study = dxlab.open_study(shutil.copytree(undisturbed.folder, tmp_path / "study"))
    patch_tree(monkeypatch, fail_with(MemoryError()))
    job = AuditJob(study, AuditOptions())
    job.executor = InProcess()
    with pytest.raises(MachineFault):
        job.run()
    assert study.audit is None and "memory" in study.audit_status.error


def test_disk_full_is_reported_when_status_cannot_be_written(tmp_path, monkeypatch, undisturbed):
    study = create_study(tmp_path)
    job = TrainingJob(study, InProcess())
    with monkeypatch.context() as patch, pytest.raises(DiskFull):
        patch.setattr(status, "write_json", Mock(side_effect=FULL))
        job.run()
    assert study.status.state == "failed" and "disk is full" in study.status.error
    assert TrainingJob(study, InProcess()).run_to_completion().predictions.equals(undisturbed.predictions)


def test_resume_rewrites_truncated_report(tmp_path, undisturbed):
    study = dxlab.open_study(shutil.copytree(undisturbed.folder, tmp_path / "study"))
    (study.folder / "report.html").unlink(missing_ok=True)
    dxlab.resume(study)
    with pytest.raises(dxlab.InputError, match="finished already"):
        dxlab.resume(study)


@pytest.mark.skipif(sys.platform != "linux", reason="it sets other processes' limits")
def test_jobs_recover_from_sample_of_injected_faults(tmp_path, monkeypatch):
    monkeypatch.setitem(faults.JOBS, "training", ["train", "clinic.csv", "--models", "knn", "--repeats", "2"])
    (tmp_path / "scratch").mkdir()
    bench = faults.Bench(tmp_path, tmp_path / "scratch")
    assert bench.inject_fault("training", "disk", 1, 4) == ("stopped", [])


def test_failed_study_creation_leaves_no_files(tmp_path, monkeypatch):
    monkeypatch.setattr(study_module, "write_json", fail_with(FULL))
    (tmp_path / "empty").mkdir()
    for name in ("new", "empty"):
        with pytest.raises(DiskFull):
            create_study(tmp_path / name)
    assert list(tmp_path.rglob("*")) == [tmp_path / "empty"]


def cut_short(folder, monkeypatch):
    """As if the process had been killed before study.json was written."""
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(study_module, "write_json", fail_with(KeyboardInterrupt()))
        patch.setattr(directories, "_clear_directory", lambda folder, keep: None)
        create_study(folder)
    (folder / ".incomplete").touch()
    assert (folder / "table.npz").exists()


def test_partially_created_study_is_removed_or_recreated(workspace, tmp_path, monkeypatch):
    for folder in (workspace / "half", tmp_path / "out", tmp_path / "used"):
        cut_short(folder, monkeypatch)
    (workspace / "notes").mkdir()
    (tmp_path / "used" / "thesis.txt").touch()
    with status.create_job_lock(workspace / "half"):  # another process is at it
        assert not list_studies() and (workspace / "half").exists()
        with pytest.raises(dxlab.InputError, match="Another run"):
            create_study(workspace / "half")
    assert not list_studies() and list(workspace.iterdir()) == [workspace / "notes"]
    assert create_study(tmp_path / "out").status.state == "interrupted"
    with pytest.raises(dxlab.InputError, match="not empty"):
        create_study(tmp_path / "used")


def test_output_never_overwrites_study_or_user_directory(tmp_path, undisturbed, capsys):
    (tmp_path / "own" / "images").mkdir(parents=True)
    (tmp_path / "drafts").mkdir()
    (tmp_path / "drafts" / ".thesis.draft").touch()
    (tmp_path / "link").symlink_to(undisturbed.folder)
    make_clinic_table().to_csv(data := tmp_path / "t.csv", index=False)
    before = faults.hash_files(undisturbed.folder)
    for out in (
        tmp_path / "own",
        tmp_path / "drafts",
        data,
        undisturbed.folder,
        undisturbed.folder / "more",
        tmp_path / "link" / "fits",
    ):
        assert main(["train", str(data), "--out", str(out)]) == 2
        assert "Choose a" in capsys.readouterr().err
    for command in (["check", data, "--export"], ["predict", undisturbed.folder / "model.zip", data, "--out"]):
        assert main([*map(str, command), str(tmp_path / "link" / "predictions.csv")]) == 2
        assert "belongs to the study" in capsys.readouterr().err
    assert faults.hash_files(undisturbed.folder) == before and (tmp_path / "own" / "images").exists()


@pytest.mark.parametrize("is_cut_short", [False, True])
def test_deleting_study_leaves_no_image_in_workspace(workspace, thermogram_zip, monkeypatch, is_cut_short):
    study = Study.from_design(design_study(dxlab.load(thermogram_zip), models="logistic"), workspace / "study")
    (workspace / ".images" / f"{study.dataset.inputs.cache_prefix}.derived").touch()
    with monkeypatch.context() as patch:
        if is_cut_short:
            patch.setattr(directories, "_remove_with_cache", lambda folder: None)
        study.delete()
    assert not list_studies() and not [path for path in workspace.rglob("*") if path.is_file()]
    for stale_tab in (lambda: study.set_name("again"), lambda: TrainingJob(study), study.delete):
        with pytest.raises(dxlab.InputError, match="deleted"):
            stale_tab()
    assert not study.folder.exists()


def test_study_over_memory_limit_is_rejected_and_near_limit_runs_serially():
    class Small(InProcess):
        workers, memory, largest_memory = 8, 1e9, 1e9

    dataset = dxlab.load(make_clinic_table(2_000))
    plain, large = (design_study(dataset, recipe=dxlab.TableRecipe(polynomial=n, augment=4 * n)) for n in (1, 5))
    assert estimate_training_cost(dataset, plain.settings, Small()).workers == 2
    with pytest.raises(dxlab.InputError, match=r"needs about [\d.]+ GB of memory, and a worker can have 1.0 GB"):
        estimate_training_cost(dataset, large.settings, Small())
    assert [get_max_concurrency(Resources(memory=need), Small()) for need in (1e7, 9e8)] == [16, 1]
