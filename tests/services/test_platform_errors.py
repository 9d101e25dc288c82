"""Errors of Windows and of NVIDIA's driver, injected."""

import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from filelock import Timeout

import dxlab
from dxlab.execution.status import create_job_lock
from dxlab.io.tables.formats import converted
from dxlab.model_selection.settings import design_study
from dxlab.services import study as study_module
from dxlab.services.study import Study
from dxlab.services.study_list import list_studies
from dxlab.services.training.job import TrainingJob
from dxlab.utils.faults import DiskFull
from tests.services.test_faults import FULL
from tests.services.test_jobs import InProcess, create_study, fail_with
from tests.waiting import wait_until


def deny_deletion(monkeypatch, is_in_use):
    unlink = os.unlink

    def unlink_unless_in_use(path, **options):
        if is_in_use(Path(path)):
            raise PermissionError(13, "The file is being used by another process", str(path))
        unlink(path, **options)

    monkeypatch.setattr(os, "unlink", unlink_unless_in_use)


def test_job_finishes_while_a_reader_blocks_replacing_its_status(tmp_path, monkeypatch):
    study = create_study(tmp_path, models="logistic")
    attempts = []
    replace = Path.replace

    def deny_alternately(source, target):
        if target.name == "status.json":
            attempts.append(source)
            if len(attempts) % 2:
                raise PermissionError(13, "Access is denied")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", deny_alternately)
    monkeypatch.setattr(TrainingJob, "_run_post_processing", lambda job: None)
    assert TrainingJob(study, InProcess()).run_to_completion().status.state == "done" and len(attempts) >= 4


def test_failed_creation_releases_lock_before_deleting_it(tmp_path, monkeypatch):
    def is_held(path):
        if path.name != "job.lock":
            return False
        try:
            with create_job_lock(tmp_path / "study").acquire(timeout=0):
                return False
        except Timeout:
            return True

    deny_deletion(monkeypatch, is_held)
    monkeypatch.setattr(study_module, "write_json", fail_with(FULL))
    with pytest.raises(DiskFull):
        create_study(tmp_path / "study")
    assert not (tmp_path / "study").exists()


def test_deletion_waits_for_another_tab_to_release_lock(workspace, monkeypatch):
    study = create_study(workspace / "study")
    denials = [True, True]
    deny_deletion(monkeypatch, lambda path: path.name == "job.lock" and denials and denials.pop())
    study.delete()
    assert not study.folder.exists() and not denials


def test_memory_mapped_images_are_deleted_by_a_later_sweep(workspace, thermogram_zip, monkeypatch):
    study = Study.from_design(design_study(dxlab.load(thermogram_zip), models="logistic"), workspace / "study")
    mapped_path = workspace / ".images" / f"{study.dataset.inputs.cache_prefix}.mapped"
    mapped_path.write_bytes(b"pixels")
    mapped_path.with_suffix(".idle").write_bytes(b"pixels")
    with monkeypatch.context() as patch:
        deny_deletion(patch, lambda path: path == mapped_path)
        study.delete()
    assert [path for path in workspace.rglob("*") if path.is_file() and path.stat().st_size] == [mapped_path]
    assert not list_studies() and not [path for path in workspace.rglob("*") if path.is_file()]


def test_truncated_cache_entry_is_decoded_again(workspace, thermogram_zip):
    expected = dxlab.load(thermogram_zip).fingerprint
    next((workspace / ".images").glob("*.npz")).write_bytes(b"")
    assert dxlab.load(thermogram_zip).fingerprint == expected


def test_converter_limit_covers_interpreter_behind_launcher(tmp_path, monkeypatch):
    pid_path = tmp_path / "pid"
    interpreter = f"import os, time; open({str(pid_path)!r}, 'w').write(str(os.getpid())); "
    interpreter += "data = b'x' * 200_000_000; time.sleep(60)"
    launcher = f"import subprocess, sys; subprocess.call([sys.executable, '-c', {interpreter!r}])"
    popen = subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", lambda _, **options: popen([sys.executable, "-c", launcher], **options))
    assert converted._run_converter(b"", [], 100e6) is None
    pid = int(pid_path.read_text())
    assert wait_until(lambda: not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE, 30)
