"""Pretrained weights, stored in the owner's workspace and fetched only on request."""

import hashlib
import http.client
import os
import shutil
import urllib.request
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import IO

from dxlab.models.neural.backbone_specs import BACKBONE_SPECS, HUB_WEIGHTS_FILE, KERAS_BACKBONES
from dxlab.utils.errors import InputError
from dxlab.utils.files import replace_atomically
from dxlab.utils.workspace import get_owner_workspace

DOWNLOAD = "download"


def get_weights_path(name: str) -> Path:
    return get_owner_workspace() / ".weights" / f"{name}.{'h5' if name in KERAS_BACKBONES else 'safetensors'}"


def list_missing_weights(names: Iterable[str]) -> list[str]:
    return [name for name in dict.fromkeys(names) if not get_weights_path(name).exists()]


def ensure_weights(names: Iterable[str], source: str | Path | None) -> None:
    """`source` is "download", a directory, or None if the weights must be in the workspace already."""
    for name in dict.fromkeys(names):
        path, spec = get_weights_path(name), BACKBONE_SPECS[name]
        if source is not None and source != DOWNLOAD:
            with _find_weights_file(name, Path(source).expanduser()).open("rb") as file:
                _save_weights(name, file)
        elif _contains_weights(path, name):
            continue
        elif source == DOWNLOAD:
            _download_weights(name)
        else:
            problem = f"and '{path}' is damaged" if path.exists() else "which are not on this machine"
            with suppress(OSError):  # so that the Train page offers the download again
                path.unlink()
            raise InputError(
                f"{spec.title} needs pretrained weights ({spec.megabytes} MB), {problem}. Ask for their download "
                "(--weights download), or name a folder that holds them."
            )


def _download_weights(name: str) -> None:
    import httpx2

    spec = BACKBONE_SPECS[name]
    try:
        if name in KERAS_BACKBONES:
            with urllib.request.urlopen(spec.source, timeout=20) as response:
                _save_weights(name, response)
        else:
            with _download_hub_file(name).open("rb") as file:
                _save_weights(name, file)
    except (OSError, http.client.HTTPException, httpx2.HTTPError, RuntimeError) as error:
        raise InputError(
            f"The weights of {spec.title} could not be downloaded; this machine may have no network. Fetch "
            f"{_describe_file(name)} another way and name its folder, or choose models without pretrained weights, "
            "which all work offline."
        ) from error


def _download_hub_file(name: str) -> Path:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download

    spec = BACKBONE_SPECS[name]
    path = Path(hf_hub_download(spec.source, HUB_WEIGHTS_FILE, revision=spec.revision))
    if _contains_weights(path, name):
        return path
    # The library's cache would return the same damaged file for ever.
    return Path(hf_hub_download(spec.source, HUB_WEIGHTS_FILE, revision=spec.revision, force_download=True))


def _describe_file(name: str) -> str:
    spec = BACKBONE_SPECS[name]
    if name in KERAS_BACKBONES:
        return spec.source
    return f"{HUB_WEIGHTS_FILE} from huggingface.co/{spec.source} at revision {spec.revision[:8]}"


def _find_weights_file(name: str, directory: Path) -> Path:
    """Files are identified by their content, since Keras and Hugging Face rename them in their caches."""
    spec = BACKBONE_SPECS[name]
    pattern = f"*{get_weights_path(name).suffix}"
    for path in [directory] if directory.is_file() else sorted(directory.rglob(pattern)):
        if _contains_weights(path, name):
            return path
    raise InputError(
        f"'{directory}' holds no weights of {spec.title} ({_describe_file(name)}). "
        "Check the folder; a file with another hash, such as an incomplete one, is not accepted."
    )


def _contains_weights(path: Path, name: str) -> bool:
    spec = BACKBONE_SPECS[name]
    if not spec.digest:
        return _count_hdf5_values(path) == spec.parameters
    algorithm, _, expected = spec.digest.partition(":")
    with suppress(OSError), path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.new(algorithm, usedforsecurity=False)).hexdigest() == expected
    return False


def _count_hdf5_values(path: Path) -> int:
    import h5py

    sizes: list[int] = []
    with suppress(OSError), h5py.File(path) as file:
        file.visititems(lambda _, item: sizes.append(getattr(item, "size", None) or 0))
    return sum(sizes)


def _save_weights(name: str, content: IO[bytes]) -> None:
    path = get_weights_path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    with replace_atomically(path) as draft:
        with draft.open("wb") as file:
            shutil.copyfileobj(content, file)
        if not _contains_weights(draft, name):
            raise InputError(
                f"The weights of {BACKBONE_SPECS[name].title} arrived damaged: their hash is not the expected one. "
                "Try again."
            )
