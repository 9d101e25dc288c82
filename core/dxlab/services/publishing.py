"""The owner's studies that every visitor of a shared server may read."""

from pathlib import Path
from typing import Any

from dxlab.services.study import Study
from dxlab.services.study_list import list_study_directories
from dxlab.storage.store import StudyStore
from dxlab.utils.atomic import sync_directory
from dxlab.utils.errors import InputError
from dxlab.utils.files import STUDY_FILE
from dxlab.utils.workspace import get_owner_workspace, is_owner


def is_published(study: Study) -> bool:
    return has_published_marker(study.folder)


def has_published_marker(directory: Path) -> bool:
    return StudyStore(directory).published_marker_path.exists()


def require_published(directory: Path) -> None:
    if not has_published_marker(directory):
        raise InputError("This study is no longer published. Ask the server's owner for access.")


class PublishedStudy(Study):
    """A visitor's view of a study, which raises `InputError` on any use once the study is unpublished.

    Fragments and callbacks keep a study from an earlier run of the page, along with all that it has cached.
    """

    def __getattribute__(self, name: str) -> Any:
        if not name.startswith("_"):
            require_published(super().__getattribute__("folder"))
        return super().__getattribute__(name)


def set_published(study: Study, is_public: bool = True) -> None:
    if not is_owner():
        raise InputError("Only the server's owner can publish a study.")
    if not is_public:
        study.store.published_marker_path.unlink(missing_ok=True)
        sync_directory(study.folder)
    elif study.folder.parent != get_owner_workspace().resolve():
        raise InputError(f"'{study.folder}' is not in the workspace, {get_owner_workspace()}. Move it there first.")
    elif study.status.state != "done":
        raise InputError("Only a finished study can be published. Let it finish, or resume it.")
    else:
        study.store.published_marker_path.touch()


def list_visible_directories() -> dict[str, Path]:
    """By name: this user's own studies, and the published ones."""
    shared = () if is_owner() else (path.parent for path in get_owner_workspace().glob(f"*/{STUDY_FILE}"))
    return {directory.name: directory for directory in filter(has_published_marker, shared)} | list_study_directories()
