"""Atomic writes: durability, permissions, and files that Windows holds open."""

import os
import stat
import sys
from pathlib import Path

import pytest

from dxlab.execution.status import Status, write_progress
from dxlab.utils import atomic
from dxlab.utils.files import DamagedFileError, read_json, replace_atomically, write_atomically, write_json

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX modes and directory descriptors")


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.fixture
def disk_events(monkeypatch):
    events = []
    replace = Path.replace

    def record_flush(descriptor):
        events.append("flush directory" if stat.S_ISDIR(os.fstat(descriptor).st_mode) else "flush file")

    monkeypatch.setattr(os, "fsync", record_flush)
    monkeypatch.setattr(Path, "replace", lambda source, target: events.append("replace") or replace(source, target))
    return events


@posix_only
def test_result_is_flushed_before_and_after_it_replaces_a_file(tmp_path, disk_events):
    write_json(tmp_path / "summary.json", {})
    assert disk_events == ["flush file", "replace", "flush directory"]


def test_progress_and_cache_entries_are_not_flushed(tmp_path, disk_events):
    write_progress(tmp_path, Status("running"))
    with replace_atomically(tmp_path / "cached.npz") as draft:
        draft.write_bytes(b"pixels")
    assert disk_events == ["replace", "replace"]


@posix_only
@pytest.mark.parametrize("mode", [0o600, 0o640, 0o664, 0o400])
def test_replacing_keeps_permissions_and_draft_is_private(tmp_path, mode):
    path = tmp_path / "model.zip"
    path.write_bytes(b"old")
    path.chmod(mode)
    with replace_atomically(path) as draft:
        assert get_mode(draft) == 0o600
        draft.write_bytes(b"new")
    assert (get_mode(path), path.read_bytes()) == (mode, b"new")


@posix_only
def test_new_file_follows_umask(tmp_path):
    (tmp_path / "reference").touch()
    write_atomically(tmp_path / "new", b"content")
    assert get_mode(tmp_path / "new") == get_mode(tmp_path / "reference")


@pytest.mark.parametrize("method", ["replace", "read_bytes"])
def test_sharing_violation_is_retried(tmp_path, monkeypatch, method):
    errors = [PermissionError(13, "Access is denied")] * 3
    original = getattr(Path, method)

    def fail_then_call(*arguments):
        if errors:
            raise errors.pop()
        return original(*arguments)

    monkeypatch.setattr(Path, method, fail_then_call)
    write_json(tmp_path / "status.json", {"state": "done"})
    assert read_json(tmp_path / "status.json") == {"state": "done"} and not errors


def test_retries_are_bounded_and_blocked_progress_is_dropped(tmp_path, monkeypatch):
    def raise_permission_error(*arguments):
        raise PermissionError(13, "Access is denied")

    write_json(tmp_path / "status.json", "old")
    monkeypatch.setattr(atomic, "_RETRY_DELAYS", (0, 0))
    monkeypatch.setattr(Path, "replace", raise_permission_error)
    write_progress(tmp_path, Status("running"))
    with pytest.raises(PermissionError):
        write_json(tmp_path / "status.json", "new")
    assert [read_json(path) for path in tmp_path.iterdir()] == ["old"]


def test_damaged_file_outside_a_study_is_named_without_advice_to_resume(tmp_path):
    (tmp_path / "settings.json").touch()
    with pytest.raises(DamagedFileError, match=r"settings\.json.*backup") as raised:
        read_json(tmp_path / "settings.json")
    assert "resume" not in str(raised.value)
