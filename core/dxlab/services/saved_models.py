"""The models that a workspace can predict with: its studies', and uploaded bundles. They run in workers only."""

import hashlib
import io
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from dxlab.export.bundle import DAMAGED_MESSAGE, load_model
from dxlab.export.model import Model
from dxlab.models.pipeline import use_all_cores
from dxlab.models.registry import AUTO
from dxlab.services.study import open_study
from dxlab.utils.errors import InputError, prefix_errors
from dxlab.utils.files import write_atomically
from dxlab.utils.workspace import get_workspace


@dataclass(frozen=True)
class SavedModel:
    path: Path  # of a bundle, or of a study
    name: str = AUTO  # among a study's models
    version: object = None  # a cache key that changes with the model

    def open_model(self) -> Model:
        return _load_cached_model(self)

    def run(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Call `function(model, *arguments)` in a worker, since a library's parser may crash on an untrusted file."""
        pool = self.open_model().adapter.get_pool()
        return pool.submit(_call_with_model, self, function, *arguments).result()


@lru_cache(maxsize=3)
def _load_cached_model(saved: SavedModel) -> Model:
    return open_study(saved.path).model(saved.name) if saved.path.is_dir() else load_model(saved.path)


def _call_with_model(saved: SavedModel, function: Callable[..., Any], *arguments: Any) -> Any:
    with use_all_cores():  # a user waits for the result
        return function(saved.open_model(), *arguments)


def list_uploaded_models() -> list[SavedModel]:
    """Newest first."""
    return [
        SavedModel(path)
        for path in sorted(_get_upload_directory().glob("*.zip"), key=lambda path: -path.stat().st_mtime)
    ]


def get_upload_title(saved: SavedModel) -> str:
    return saved.path.stem.rpartition(".")[0]


def save_upload(name: str, content: bytes) -> SavedModel:
    """Save the bundle `content`, provided that it can score a synthetic sample."""
    with prefix_errors(name):
        load_model(io.BytesIO(content))
        stem = "".join(c if c.isalnum() or c in " -_" else "_" for c in Path(name).stem)[:50]
        saved = SavedModel(_get_upload_directory() / f"{stem}.{hashlib.sha256(content).hexdigest()[:12]}.zip")
        _get_upload_directory().mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(saved.path, content)
        try:
            saved.run(_check_prediction)
        except Exception as error:
            saved.path.unlink()
            raise InputError(DAMAGED_MESSAGE) from error
    return saved


def _check_prediction(model: Model) -> None:
    probe = model.adapter.build_probe(model.schema)
    if probe is not None and not np.isfinite(model.predictor.predict_probabilities(probe)).all():
        raise ValueError("its probabilities are not numbers")


def _get_upload_directory() -> Path:
    return get_workspace() / ".models"
