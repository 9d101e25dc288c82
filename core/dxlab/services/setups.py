"""The dashboard's saved set-ups: a data source and the choices made for it, with the uploaded files."""

import hashlib
import json
import re
import secrets
import time
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from dxlab.utils.atomic import replace_atomically
from dxlab.utils.errors import InputError
from dxlab.utils.files import STUDY_FILE, read_json, translate_read_errors, write_json
from dxlab.utils.workspace import get_workspace

# A set-up's name starts with its kind. The last two are followed by the name of a study's directory.
DRAFT = "draft-"  # data that has not been trained on
ORIGIN = "origin-"  # what a study was trained from; it never changes
VIEW = "view-"  # the controls' values while that study is open
RETENTION_DAYS = 7  # of a draft or a view, from its last change
_UPLOAD_PATTERN = r"upload-[0-9a-f]{64}"
_MIN_UPLOAD_AGE_SECONDS = 600  # an upload is written before the set-up that refers to it


def _get_directory() -> Path:
    return get_workspace() / ".setups"


def _create_path(file_name: str) -> Path:
    _get_directory().mkdir(mode=0o700, parents=True, exist_ok=True)
    return _get_directory() / file_name


def generate_draft_name() -> str:
    return DRAFT + secrets.token_hex(6)


def read_setup(name: str) -> dict[str, Any] | None:
    """Return None if the set-up is missing or damaged."""
    with suppress(InputError):
        return read_json(_get_directory() / f"{name}.json")
    return None


def write_setup(name: str, setup: dict[str, Any]) -> None:
    write_json(_create_path(f"{name}.json"), setup, durable=name.startswith(ORIGIN))


def list_drafts() -> dict[str, dict[str, Any]]:
    """Newest first."""
    names = (path.stem for path in _get_directory().glob(f"{DRAFT}*.json"))
    drafts = [(name, setup) for name in names if (setup := read_setup(name))]
    return dict(sorted(drafts, key=lambda item: -item[1]["saved"]))


def save_uploads(uploads: Sequence[tuple[str, bytes]]) -> str:
    """Keep `uploads`, which are pairs of a name and a content, and return the argument of `read_uploads`."""
    names = json.dumps([(name, len(content)) for name, content in uploads])
    digest = hashlib.sha256(names.encode())
    for _, content in uploads:
        digest.update(content)
    path = _create_path(f"upload-{digest.hexdigest()}")
    if not path.exists():
        with replace_atomically(path, durable=True) as draft, zipfile.ZipFile(draft, "w") as archive:
            archive.writestr("names.json", names)
            for index, (_, content) in enumerate(uploads):
                archive.writestr(str(index), content)
    path.touch()
    return path.name


def read_uploads(key: str) -> list[tuple[str, bytes]]:
    path = _get_directory() / key
    with translate_read_errors(path), zipfile.ZipFile(path) as archive:
        return [
            (name, archive.read(str(index))) for index, (name, _) in enumerate(json.loads(archive.read("names.json")))
        ]


def _list_upload_keys(setup: dict[str, Any]) -> set[str]:
    return set(re.findall(_UPLOAD_PATTERN, json.dumps(setup)))


def remove_setup(name: str) -> None:
    """Also removes its uploads, unless another set-up uses them."""
    sweep_setups({name})


def sweep_setups(names: set[str] | None = None) -> None:
    """Remove the set-ups `names`, the expired ones and those of deleted studies, and the uploads left unused."""
    setups = {path.stem: read_setup(path.stem) or {"saved": 0} for path in _get_directory().glob("[!.]*.json")}
    removed = (names or set()) & setups.keys()
    origins = {name for name in setups if name.startswith(ORIGIN)}
    deleted = {name for name in origins if not (get_workspace() / name.removeprefix(ORIGIN) / STUDY_FILE).exists()}
    trained = set().union(*(_list_upload_keys(setups[name]) for name in origins - deleted))
    for name in deleted:
        removed |= {name, VIEW + name.removeprefix(ORIGIN)} & setups.keys()
        # An upload's drafts go with its last study, except those changed since that study began.
        abandoned = _list_upload_keys(setups[name]) - trained
        drafts = (other for other in setups if other.startswith(DRAFT) and _list_upload_keys(setups[other]) & abandoned)
        removed |= {other for other in drafts if setups[other]["saved"] <= setups[name]["saved"]}
    expiry = time.time() - RETENTION_DAYS * 86_400
    removed |= {name for name in setups.keys() - origins if setups[name]["saved"] < expiry}
    released = set().union(*(_list_upload_keys(setups[name]) for name in removed))
    used = set().union(*(_list_upload_keys(setup) for name, setup in setups.items() if name not in removed))
    for path in _get_directory().glob("*upload-*"):
        with suppress(OSError):
            is_settled = path.name in released or path.stat().st_mtime < time.time() - _MIN_UPLOAD_AGE_SECONDS
            if is_settled and path.name not in used:
                path.unlink()
    for name in removed:
        (_get_directory() / f"{name}.json").unlink(missing_ok=True)
