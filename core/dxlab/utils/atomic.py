"""Replacing a file atomically, with its permissions and, on request, durably."""

import os
import stat
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

_Result = TypeVar("_Result")
_RETRY_DELAYS = (0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.4, 0.8)  # seconds


def retry_if_in_use(operation: Callable[[], _Result]) -> _Result:
    """Windows raises `PermissionError` on replacing or deleting a file that is open, and on opening it meanwhile."""
    for delay in _RETRY_DELAYS:
        try:
            return operation()
        except PermissionError:
            time.sleep(delay)
    return operation()


@contextmanager
def replace_atomically(path: Path, *, durable: bool = False) -> Iterator[Path]:
    """Yield a temporary file, which replaces `path` if the block succeeds and gets its permissions.

    With `durable`, the content reaches the disk before the rename, and the rename before this returns.
    """
    temporary_path = path.with_name(f".{uuid.uuid4().hex}.draft")
    try:
        replaced = path.stat()
    except FileNotFoundError:
        replaced = None
    try:
        temporary_path.touch(0o666 if replaced is None else 0o600, exist_ok=False)
        yield temporary_path
        if durable:
            with temporary_path.open("r+b") as file:  # Windows flushes only a file that is open for writing
                os.fsync(file.fileno())
        if replaced is not None:
            _copy_permissions(replaced, temporary_path)
        retry_if_in_use(lambda: temporary_path.replace(path))
        if durable:
            sync_directory(path.parent)
    finally:
        temporary_path.unlink(missing_ok=True)


def sync_directory(directory: Path) -> None:
    with suppress(OSError):  # Windows and some network file systems cannot flush a directory
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _copy_permissions(source: os.stat_result, temporary_path: Path) -> None:
    mode = stat.S_IMODE(source.st_mode)
    current = temporary_path.stat()
    if current.st_gid != source.st_gid:
        try:
            os.chown(temporary_path, -1, source.st_gid)
        except OSError:  # the group's rights must not pass to another group
            mode &= ~stat.S_IRWXG
    with suppress(OSError):  # some file systems have no modes
        temporary_path.chmod(mode)
    if current.st_uid != source.st_uid:
        with suppress(OSError):  # only root can change the owner
            os.chown(temporary_path, source.st_uid, -1)
