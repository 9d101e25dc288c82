"""Creating and removing a study's directory, so that an interruption leaves no patient data behind."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import Timeout

from dxlab.datasets.modality import list_modalities
from dxlab.execution.status import create_job_lock
from dxlab.modalities.adapters.loading import Loader
from dxlab.storage.store import StudyStore
from dxlab.utils.atomic import retry_if_in_use, sync_directory
from dxlab.utils.errors import InputError
from dxlab.utils.faults import raise_if_fault
from dxlab.utils.files import find_enclosing_study
from dxlab.utils.workspace import get_workspace, is_owner

_INCOMPLETE_MARKER = ".incomplete"  # marks a study directory that is being created or deleted
_LOCK = "job.lock"
_INITIAL_ENTRIES = {
    _INCOMPLETE_MARKER,
    _LOCK,
    "fits",
    "searches",
    "status.json",
    "test",
    "assignments.npz",
    "data.json",
    "data.npz",
}


def is_writable(folder: Path) -> bool:
    """On a shared server, a study that the owner has published is read-only to visitors."""
    return folder.parent == get_workspace().resolve() or is_owner()


def require_unused_directory(folder: Path) -> None:
    """Raise `InputError` unless `folder` is absent, empty, or holds only an incompletely created study."""
    if outer := find_enclosing_study(folder):
        raise InputError(f"'{folder}' lies inside the study '{outer}'. Choose a folder outside it.")
    names = {entry.name for entry in folder.iterdir()} if folder.is_dir() else set()
    if _INCOMPLETE_MARKER in names:
        names -= _INITIAL_ENTRIES | {draft.name for draft in folder.glob(".*.draft")}
        for modality in list_modalities().values():
            names -= {*modality.feature_files, *modality.feature_directories}
    if folder.is_file() or names - {_LOCK}:
        raise InputError(f"'{folder}' already exists and is not empty. Choose a new folder for the study.")


@contextmanager
def create_study_directory(folder: Path) -> Iterator[None]:
    """The block must write study.json last. If it raises, the files that it wrote are removed."""
    try:
        require_unused_directory(folder)
        is_created = not folder.exists()
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not is_created:
            folder.chmod(0o700)
        with ExitStack() as cleanup, create_job_lock(folder).acquire(timeout=0):
            require_unused_directory(folder)
            try:
                (folder / _INCOMPLETE_MARKER).touch()
                _clear_directory(folder, keep={_INCOMPLETE_MARKER, _LOCK})
                yield
            except BaseException:
                _clear_directory(folder, keep={_INCOMPLETE_MARKER, _LOCK})
                (folder / _INCOMPLETE_MARKER).unlink(missing_ok=True)
                cleanup.callback(_remove_lock, folder, with_directory=is_created)  # Windows cannot delete a held lock
                raise
            (folder / _INCOMPLETE_MARKER).unlink()
            sync_directory(folder.parent)
    except Timeout:
        raise InputError(f"Another run is making a study in '{folder}'. Choose a new folder.") from None
    except OSError as error:
        raise_if_fault(error)
        raise InputError(f"'{folder}' cannot be written ({error.strerror}). Choose another folder.") from error


def remove_study(folder: Path) -> None:
    """Needs no free disk space."""
    try:
        with ExitStack() as locks:
            for part in StudyStore(folder).list_job_directories():
                locks.enter_context(create_job_lock(part).acquire(timeout=20))
            retry_if_in_use(lambda: StudyStore(folder).description_path.replace(folder / _INCOMPLETE_MARKER))
    except Timeout:
        raise InputError("The study is still running. Try again in a moment.") from None
    with suppress(PermissionError):  # a file is still open on Windows; the marker lets a later cleanup finish
        _remove_with_cache(folder)
    remove_abandoned_files()


def remove_abandoned_files() -> None:
    """Remove the incomplete studies and cached images that killed processes left in the workspace."""
    for marker in get_workspace().glob(f"*/{_INCOMPLETE_MARKER}"):
        with suppress(OSError):
            with create_job_lock(marker.parent).acquire(timeout=0):
                is_abandoned = marker.exists() and not StudyStore(marker.parent).exists()
            if is_abandoned:  # only a deletion's marker has content; an aborted creation's images are still in use
                (_remove_with_cache if marker.stat().st_size else _remove_directory)(marker.parent)
    for loader in _list_loaders():
        loader.sweep_cache()


def _list_loaders() -> set[Loader]:
    return {Loader.get(modality) for modality in list_modalities().values()}


def _remove_with_cache(folder: Path) -> None:
    for loader in _list_loaders():
        loader.remove_cached_files(folder)
    _remove_directory(folder)


def _remove_lock(directory: Path, *, with_directory: bool) -> None:
    with suppress(OSError):  # another run may have claimed the directory
        (directory / _LOCK).unlink(missing_ok=True)
        if with_directory:
            directory.rmdir()


def _remove_directory(folder: Path) -> None:
    with suppress(FileNotFoundError):  # another session removed it first
        retry_if_in_use(lambda: _clear_directory(folder, keep={_INCOMPLETE_MARKER}))
        retry_if_in_use(lambda: shutil.rmtree(folder))


def _clear_directory(folder: Path, keep: set[str]) -> None:
    for entry in folder.iterdir():
        if entry.name not in keep:
            shutil.rmtree(entry) if entry.is_dir() and not entry.is_symlink() else entry.unlink()
