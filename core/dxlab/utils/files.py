"""Atomic file writes, and reads whose errors name the damaged or missing file."""

import csv
import io
import json
import threading
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from dxlab.utils.atomic import replace_atomically as replace_atomically
from dxlab.utils.atomic import retry_if_in_use, sync_directory
from dxlab.utils.errors import InputError
from dxlab.utils.workspace import is_owner

# numpy reads an array's header with `ast`, which in early Python 3.11 and 3.12 can fail when two threads use it.
HEADER_LOCK = threading.Lock()
STUDY_FILE = "study.json"  # marks a directory as a study
_PARSE_ERRORS = (ValueError, EOFError, KeyError, zipfile.BadZipFile, zlib.error, csv.Error)


class DamagedFileError(InputError):
    """A file that dxlab saved is empty, truncated or otherwise unreadable."""


class MissingFileError(InputError, FileNotFoundError):
    """A file that dxlab saved does not exist."""


def format_path(path: Path) -> str:
    """Quote `path` for a message. Visitors of a shared server see only the file name."""
    return f"'{path if is_owner() else path.name}'"


def describe_file_problem(path: Path, problem: str) -> str:
    remedy = "`dxlab resume` rebuilds a study's derived files; restore any other from a backup."
    if find_enclosing_study(path) is None or path.name == STUDY_FILE:
        remedy = "Restore it from a backup."
    return f"{format_path(path)} is {problem}. {remedy}"


@contextmanager
def translate_read_errors(path: Path) -> Iterator[None]:
    """Turn a failure to find or parse `path` within the block into an `InputError` that names it."""
    try:
        yield
    except InputError:
        raise
    except FileNotFoundError as error:
        raise MissingFileError(describe_file_problem(path, "missing")) from error
    except _PARSE_ERRORS as error:
        raise DamagedFileError(describe_file_problem(path, "empty, truncated or damaged")) from error


def write_atomically(path: Path, content: bytes, *, durable: bool = True) -> None:
    """`durable=False` skips the flush to disk, for a file that is rewritten often and cheap to lose."""
    if not path.parent.is_dir():
        path.parent.mkdir(exist_ok=True)
        if durable:
            sync_directory(path.parent.parent)
    with replace_atomically(path, durable=durable) as temporary_path:
        temporary_path.write_bytes(content)


def find_enclosing_study(path: Path) -> Path | None:
    return next((parent for parent in path.resolve().parents if (parent / STUDY_FILE).is_file()), None)


def require_no_study_file(path: Path, *inputs: str | None) -> None:
    """Reject an output `path` that would overwrite a study's file, except the report of a study in `inputs`."""
    if path.exists() and (study := find_enclosing_study(path)):
        own_reports = [Path(each).resolve() / "report.html" for each in inputs if each]
        if path.resolve() not in own_reports:
            raise InputError(f"'{path}' belongs to the study '{study}'. Choose another output path.")


def to_json_bytes(value: Any) -> bytes:
    return json.dumps(value, indent=1, ensure_ascii=False, allow_nan=False).encode()


def write_json(path: Path, value: Any, *, durable: bool = True) -> None:
    write_atomically(path, to_json_bytes(value), durable=durable)


def read_json(path: Path) -> Any:
    with translate_read_errors(path):
        return json.loads(retry_if_in_use(path.read_bytes))


def with_tuples(saved: Mapping[str, Any]) -> dict[str, Any]:
    """Return `saved` with its JSON lists converted to tuples, for the fields of a frozen dataclass."""
    return {name: tuple(value) if isinstance(value, list) else value for name, value in saved.items()}


def to_npz_bytes(arrays: Mapping[str, Any]) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def read_npz(source: bytes | Path, *names: str) -> dict[str, np.ndarray]:
    """Return the arrays `names`, or all arrays. If `source` is a path, errors name the file."""
    if isinstance(source, bytes):
        return _load_arrays(io.BytesIO(source), names)
    with translate_read_errors(source), source.open("rb") as stream:
        return _load_arrays(stream, names)


def _load_arrays(stream: BinaryIO, names: tuple[str, ...]) -> dict[str, np.ndarray]:
    with HEADER_LOCK, np.load(stream, allow_pickle=False) as archive:
        return {name: archive[name] for name in names or archive}
