"""Listing the studies in a user's workspace."""

import secrets
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from dxlab.services.study import Study, open_study
from dxlab.storage.directories import is_writable, remove_abandoned_files
from dxlab.storage.store import StudyStore
from dxlab.storage.stored_study import StoredStudy
from dxlab.utils.errors import InputError
from dxlab.utils.files import STUDY_FILE, DamagedFileError, MissingFileError
from dxlab.utils.workspace import get_workspace


def generate_study_path() -> Path:
    remove_abandoned_files()
    return get_workspace() / f"{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"


def is_own(study: StoredStudy) -> bool:
    return is_writable(study.folder)


def list_study_directories() -> dict[str, Path]:
    """Return directories by name. URLs identify a study by that name, so they never contain paths."""
    return {path.parent.name: path.parent for path in get_workspace().glob(f"*/{STUDY_FILE}")}


def list_damaged_studies() -> list[str]:
    """The error of each of this user's studies whose `study.json` cannot be read, which `list_studies` omits."""
    errors = []
    for directory in list_study_directories().values():
        with suppress(MissingFileError):
            try:
                StudyStore(directory).read_description()
            except DamagedFileError as error:
                errors.append(str(error))
    return errors


def list_studies(directories: dict[str, Path] | None = None) -> list[Study]:
    """Newest first."""
    remove_abandoned_files()
    studies = []
    for folder in (list_study_directories() if directories is None else directories).values():
        with suppress(InputError):
            studies.append(open_study(folder))
    return sorted(studies, key=lambda study: study.description["created"], reverse=True)
