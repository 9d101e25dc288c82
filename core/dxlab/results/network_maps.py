"""Evidence and feature maps for a study: each image through the model of the fold that held it out."""

from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import numpy as np

from dxlab.datasets.schema import narrow_type
from dxlab.execution.executor import get_shared_pool
from dxlab.io.images.image_set import ImageSet
from dxlab.modalities.image import evidence, network_explainer
from dxlab.model_selection.plan import format_split_key
from dxlab.models.neural.devices import get_network_pool
from dxlab.models.pipeline import FittedPipeline
from dxlab.models.registry import VARIANT_SEPARATOR
from dxlab.storage.stored_study import StoredStudy
from dxlab.utils.files import DamagedFileError, MissingFileError, read_json, read_npz, to_npz_bytes, write_atomically

MAX_IMAGES = 80  # for the mean maps


@lru_cache(maxsize=1)
def _read_pipeline(study_directory: Path, study_id: str, key: str, model: str) -> FittedPipeline:
    return StoredStudy(study_directory).load_pipeline(key, model)


def get_held_out_pipeline(study: StoredStudy, model: str, row: int) -> FittedPipeline:
    return _read_pipeline(study.folder, study.id, format_split_key(0, study.assignments[0][row]), model)


def _is_network(study: StoredStudy, model: str) -> bool:
    return model.partition(VARIANT_SEPARATOR)[0] in study.settings.architectures


def list_explained_models(study: StoredStudy) -> list[str]:
    """Return the models that have evidence maps: the networks first, then the others, each by their score."""
    candidates = study.settings.candidates
    names = [each["name"] for each in read_json(study.store.summary_path)["models"]]
    row = study.require_finished().rows[0]
    names = [name for name in names if name in candidates and name in study.ensembles]
    others = [name for name in names if not _is_network(study, name)]
    return [name for name in names if name not in others] + [
        name for name in others if evidence.has_map(get_held_out_pipeline(study, name, row))
    ]


def cache_overview_maps(study: StoredStudy) -> None:
    """Compute every map of the leading model, so that the Explain page need not start TensorFlow."""
    model, rows = list_explained_models(study)[0], np.arange(len(study.dataset))
    channels = network_explainer.list_used_channels(get_held_out_pipeline(study, model, 0), study.dataset.schema)
    for channel in (None, *(range(len(channels)) if len(channels) > 1 else ())):
        get_evidence_maps(study, model, rows, channel)


def get_evidence_maps(study: StoredStudy, model: str, rows: np.ndarray, channel: int | None = None) -> np.ndarray:
    """Return coarse maps of shape (rows, classes, height, width). Each is cached in the study."""
    study.require_model(model)
    path = study.store.get_explanation_path(model, "maps" if channel is None else f"maps-{channel}")
    with suppress(MissingFileError, DamagedFileError):  # the latter also where a row is absent
        requested = read_npz(path, *map(str, rows))
        return np.array([requested[str(row)] for row in rows])
    cached = read_npz(path) if path.exists() else {}
    uncached_rows = np.array([row for row in np.unique(rows) if str(row) not in cached], dtype=int)
    parts = [
        uncached_rows[study.assignments[0][uncached_rows] == fold]
        for fold in np.unique(study.assignments[0][uncached_rows])
    ]
    pool = get_network_pool() if _is_network(study, model) else get_shared_pool()
    for part, task in [(part, pool.submit(_run_evidence_task, study.folder, model, part, channel)) for part in parts]:
        cached |= dict(zip(map(str, part), task.result(), strict=True))
    if parts:
        write_atomically(path, to_npz_bytes(cached))
    return np.array([cached[str(row)] for row in rows])


def sample_mean_map_rows(study: StoredStudy) -> list[np.ndarray]:
    """Return random row indices for each class, at most `MAX_IMAGES` in total."""
    order = np.random.default_rng(study.settings.seed).permutation(np.unique(study.require_finished().rows))
    classes = len(study.dataset.classes)
    return [order[study.dataset.labels[order] == label][: MAX_IMAGES // classes] for label in range(classes)]


def compute_feature_maps(
    study: StoredStudy, model: str, row: int, layer: str, filters: int, channel: int | None = None
) -> np.ndarray:
    return get_network_pool().submit(_run_feature_map_task, study.folder, model, row, layer, filters, channel).result()


def _run_evidence_task(study_directory: Path, model: str, rows: np.ndarray, channel: int | None) -> np.ndarray:
    study = StoredStudy(study_directory)
    return evidence.compute_evidence_maps(
        get_held_out_pipeline(study, model, rows[0]), narrow_type(study.dataset.inputs, ImageSet)[rows], channel
    )


def _run_feature_map_task(
    study_directory: Path, model: str, row: int, layer: str, filters: int, channel: int | None
) -> np.ndarray:
    study = StoredStudy(study_directory)
    member = get_held_out_pipeline(study, model, row)
    return network_explainer.compute_feature_maps(
        member, narrow_type(study.dataset.inputs, ImageSet)[[row]], layer, filters, channel
    )[0]
