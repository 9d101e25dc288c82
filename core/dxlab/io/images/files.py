"""A zip, a directory or a set of uploads as one list of files. Nothing is extracted to disk."""

import hashlib
import io
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, NoReturn

from dxlab.io.archives import is_archive, iter_members, open_member, open_zip
from dxlab.io.limits import require_total_limits
from dxlab.utils.errors import InputError

SYSTEM_FILE = "a system file"  # a skip reason that raises no warning


@dataclass(frozen=True, eq=False)
class File:
    path: str  # relative to the source, with forward slashes
    size: int
    identity: str  # changes when the content does, and is known without reading it
    open: Callable[[], IO[bytes]]
    channels: tuple[tuple[str, "File"], ...] = ()  # by name, for an image that is saved as several files


def is_numpy(name: str) -> bool:
    return name.lower().endswith((".npy", ".npz"))


def list_files(path: Path) -> list[File]:
    if not path.exists():
        raise InputError("There is no such file or folder. Check the path.")
    if path.is_dir():
        return _sort_files(_walk_directory(path.resolve()))
    return _sort_files(
        _iter_zip_files(path) if _contains_files(path, path.name) else [_make_disk_file(path.resolve(), path.name)]
    )


def list_uploaded_files(uploads: Iterable[tuple[str, bytes]]) -> list[File]:
    """Each of several zips counts as a directory: healthy.zip and sick.zip are two classes."""
    uploads = list(uploads)
    files: list[File] = []
    archives = {name for name, content in uploads if _contains_files(io.BytesIO(content), name)}
    for name, content in uploads:
        if name in archives:
            files += _iter_zip_files(io.BytesIO(content), f"{Path(name).stem}/" if len(archives) > 1 else "")
        else:
            files.append(
                File(
                    _normalize_name(name),
                    len(content),
                    hashlib.sha256(content).hexdigest(),
                    partial(io.BytesIO, content),
                )
            )
    return _sort_files(files)


def _contains_files(source: Path | IO[bytes], name: str) -> bool:
    if is_numpy(name):
        return False
    if not (holds := is_archive(source)) and name.lower().endswith(".zip"):
        raise InputError(f"'{name}' is damaged or cut short. Copy or download it again.")
    return holds


def _iter_zip_files(source: Path | IO[bytes], prefix: str = "") -> Iterator[File]:
    archive = open_zip(source)
    for path, entry in iter_members(archive):
        identity = f"{path!r} {entry.file_size} {entry.compress_size} {entry.CRC}"
        yield File(_normalize_name(prefix + path), entry.file_size, identity, partial(open_member, archive, entry))


def _walk_directory(directory: Path, prefix: str = "", ancestors: tuple[Path, ...] = ()) -> Iterator[File]:
    """Follow symbolic links, except those that lead to an ancestor directory."""
    try:
        entries = {entry: entry.is_dir() for entry in directory.iterdir()}
    except OSError as error:
        yield File(
            _normalize_name(prefix),
            0,
            "",
            partial(_raise_input_error, f"a folder that cannot be opened ({error.strerror})"),
        )
        return
    for entry, is_directory in entries.items():
        if not is_directory:
            yield _make_disk_file(entry, prefix + entry.name)
        elif not any(each.is_relative_to(entry.resolve()) for each in (*ancestors, directory)):
            yield from _walk_directory(entry.resolve(), f"{prefix}{entry.name}/", (*ancestors, directory))


def _make_disk_file(path: Path, name: str) -> File:
    if not path.is_file():
        return File(_normalize_name(name), 0, "", partial(_raise_input_error, "a broken link, or no ordinary file"))
    status = path.stat()
    identity = f"{str(path)!r} {status.st_size} {status.st_mtime_ns} {status.st_ino}"
    return File(_normalize_name(name), status.st_size, identity, partial(_open_binary, path))


def _open_binary(path: Path) -> IO[bytes]:
    return path.open("rb")


def _raise_input_error(reason: str) -> NoReturn:
    raise InputError(reason)


def _normalize_name(name: str) -> str:
    """Convert macOS's decomposed accents to NFC, and escape undecodable bytes, which JSON and CSV cannot hold."""
    return unicodedata.normalize("NFC", name.encode(errors="surrogateescape").decode(errors="backslashreplace"))


def _sort_files(files: Iterable[File]) -> list[File]:
    return sorted(collect_within_limits(files), key=lambda file: file.path)


def collect_within_limits(files: Iterable[File]) -> list[File]:
    kept, total = [], 0
    for file in files:
        kept.append(file)
        total += file.size
        require_total_limits(len(kept), total)
    return kept
