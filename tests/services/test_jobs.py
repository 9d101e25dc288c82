import os
import subprocess
import sys
import time
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import replace

import psutil
import pytest

import dxlab
from dxlab.execution.executor import Executor, LocalPool
from dxlab.model_selection.settings import design_study
from dxlab.models.registry import MODELS
from dxlab.services.study import Study
from dxlab.services.training.job import TrainingJob
from dxlab.utils.faults import WorkerLost
from tests.simulated import make_clinic_table
from tests.waiting import wait_until

pytestmark = pytest.mark.slow


class InProcess(Executor):
    """An executor that sees this process's patches."""

    workers, memory, largest_memory = 1, 1e12, 1e12

    def submit_task(self, task):
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(task.run)

    def abort_tasks(self, futures):
        pass


def create_study(folder, **options):
    return Study.from_design(
        design_study(dxlab.load(make_clinic_table()), **{"models": "logistic,tree", "repeats": 1} | options), folder
    )


def fail_with(error):
    def fit(*arguments):
        raise error

    return fit


def test_failing_model_does_not_abort_other_models(tmp_path, monkeypatch):
    monkeypatch.setitem(MODELS, "tree", replace(MODELS["tree"], fit=fail_with(ValueError("singular"))))
    study = TrainingJob(create_study(tmp_path), InProcess()).run_to_completion()
    assert study.summary["failures"] == {"tree": "ValueError: singular"}
    assert list(study.leaderboard.index) == ["auto", "logistic"]


def test_study_with_all_models_failing_reports_reason_and_can_be_retried(tmp_path, monkeypatch):
    study = create_study(tmp_path, models="tree")
    with monkeypatch.context() as patch, pytest.raises(dxlab.InputError, match="no library"):
        patch.setitem(MODELS, "tree", replace(MODELS["tree"], fit=fail_with(OSError("no library"))))
        TrainingJob(study, InProcess()).run_to_completion()
    assert study.status.state == "failed" and "no library" in study.status.error
    assert TrainingJob(study, InProcess()).run_to_completion().status.state == "done"


def test_cancelled_study_keeps_folds_and_resumes_with_identical_result(tmp_path):
    study = create_study(tmp_path / "stopped", repeats=4)

    def cancel_after_a_fold(status):
        if study.read_held_out():
            (study.folder / "cancel").touch()

    TrainingJob(study).run_to_completion(cancel_after_a_fold)
    assert study.status.state == "cancelled" and 0 < len(study.read_held_out().folds) < 20
    assert (
        TrainingJob(study)
        .run_to_completion()
        .predictions.equals(TrainingJob(create_study(tmp_path / "whole", repeats=4)).run_to_completion().predictions)
    )


def test_study_run_is_exclusive_and_can_be_cancelled_externally(tmp_path):
    study = create_study(tmp_path, models=None, repeats=100)
    TrainingJob(study).start()
    with pytest.raises(dxlab.InputError, match="running already"):
        TrainingJob(study)
    dxlab.open_study(tmp_path).cancel()
    assert study.status.state == "cancelled"


def test_abort_kills_running_task_without_affecting_other_tasks(tmp_path):
    pool = LocalPool(2)
    wait_for_file = (
        f"import os, time; open({str(tmp_path / 'started')!r}, 'ab', buffering=0).write(b'x')\n"
        "while not os.path.exists({!r}): time.sleep(0.01)"
    )
    endless, neighbour = (pool.submit(exec, wait_for_file.format(str(tmp_path / name))) for name in ("never", "go"))
    wait_until(lambda: (tmp_path / "started").exists() and (tmp_path / "started").read_text() == "xx")
    pool.abort_tasks([endless])
    assert isinstance(endless.exception(timeout=60), CancelledError)
    (tmp_path / "go").touch()
    assert neighbour.result(timeout=60) is None
    with pytest.raises(WorkerLost):
        pool.submit(os._exit, 1).result(timeout=60)
    assert pool.submit(time.sleep, 0).result(timeout=60) is None
    pool.close()


def test_killed_run_is_marked_interrupted_and_leaves_no_process(tmp_path):
    make_clinic_table().to_csv(tmp_path / "t.csv", index=False)
    command = [sys.executable, "-m", "dxlab", "train", "t.csv", "--repeats", "100", "--out", "study"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL) as process:
        wait_until(lambda: list(tmp_path.glob("study/folds/*.npz")))
        children = psutil.Process(process.pid).children(recursive=True)
        process.kill()
    assert dxlab.open_study(tmp_path / "study").status.state == "interrupted"
    wait_until(lambda: not any(c.is_running() and c.status() != psutil.STATUS_ZOMBIE for c in children))
