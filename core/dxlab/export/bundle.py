"""Reading `model.zip`: a model as a file, with no pickle."""

import io
import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

from dxlab.datasets.dataset import EXCLUDED
from dxlab.datasets.schema import parse_schema
from dxlab.export.bundle_writer import FORMAT
from dxlab.export.card import build_model_card
from dxlab.export.model import Model
from dxlab.metrics.calibration import EnsembleWeights
from dxlab.metrics.thresholds import Goal
from dxlab.modalities.adapters.reference import Reference
from dxlab.models.pipeline import FittedPipeline, Predictor
from dxlab.utils.errors import InputError, prefix_errors
from dxlab.utils.serialization import Serializable, from_record
from dxlab.utils.versions import read_versions

DAMAGED_MESSAGE = "This is not a dxlab model, or it is damaged. Download model.zip from its study again."
_MAX_UNPACKED_BYTES = 2_000_000_000


def load_model(path: str | Path | IO[bytes]) -> Model:
    """Open a bundle. It holds numbers and the boosters' own model files; no code from it is run."""
    with prefix_errors(path):
        try:
            with zipfile.ZipFile(path) as archive:
                return _read_bundle(archive)
        except InputError:
            raise
        except Exception as error:  # an untrusted file can raise any exception
            if isinstance(error, FileNotFoundError | IsADirectoryError | PermissionError):
                raise InputError(f"The file cannot be opened ({error.strerror}). Check the path.") from error
            raise InputError(DAMAGED_MESSAGE) from error


def _read_bundle(archive: zipfile.ZipFile) -> Model:
    if sum(entry.file_size for entry in archive.infolist()) > _MAX_UNPACKED_BYTES:
        raise ValueError("too large to be a model")
    with _wrap_entry_errors("model.json"):
        manifest = json.loads(archive.read("model.json"))
    if manifest["format"] > FORMAT:
        raise InputError("This model was saved by a newer dxlab. Upgrade dxlab to open it.")
    ensemble = from_record(EnsembleWeights, manifest["blend"])
    has_reference = "reference.npz" in archive.namelist()
    model = Model(
        name=manifest["model"],
        schema=parse_schema(manifest["schema"]),
        class_names=tuple(manifest["classes"]),
        predictor=Predictor(
            {name: _load_entry(archive, f"members/{name}.npz", FittedPipeline) for name in ensemble.weights}, ensemble
        ),
        goal=from_record(Goal, manifest["goal"]),
        threshold=manifest["threshold"],
        rule_in_threshold=manifest.get("rule_in_threshold"),  # since format 6
        about=manifest["about"],
        reference=_load_entry(archive, "reference.npz", Reference) if has_reference else None,
    )
    sizes = {
        len(model.class_titles),
        len(ensemble.bias),
        *(len(each.is_class_seen) for each in model.predictor.members.values()),
    }
    is_finite = np.isfinite([*ensemble.bias, *ensemble.weights.values()]).all()
    if not (ensemble.weights and sizes == {len(model.class_names)} and is_finite and 0 <= (model.threshold or 0) <= 1):
        raise ValueError("its parts do not fit together")
    if not set(model.class_indices.values()) <= set(range(EXCLUDED, len(model.class_names))):
        raise ValueError("`value_labels` names a class that the model lacks")
    build_model_card(model)  # reads every field that a page shows
    return model


@contextmanager
def _wrap_entry_errors(name: str) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        raise InputError(f"{DAMAGED_MESSAGE} Its file '{name}' cannot be read.") from error


def _load_entry(archive: zipfile.ZipFile, name: str, kind: type[Serializable]) -> Any:
    with _wrap_entry_errors(name):
        return _deserialize_entry(archive, name, kind)


def _deserialize_entry(archive: zipfile.ZipFile, name: str, kind: type[Serializable]) -> Any:
    content = archive.read(name)
    with zipfile.ZipFile(io.BytesIO(content)) as arrays:
        if sum(entry.file_size for entry in arrays.infolist()) > len(content):
            raise ValueError("dxlab never compresses twice, which would get round the limit on size")
    if not isinstance(part := Serializable.from_bytes(content), kind):
        raise TypeError(name)
    return part


def get_library_versions() -> dict[str, str]:
    return read_versions(["dxlab", "numpy", "scikit-learn", "xgboost", "lightgbm", "catboost", "keras"])
