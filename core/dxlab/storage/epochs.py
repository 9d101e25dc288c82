"""Per-network epoch logs in JSON Lines, which the live training curves read."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from dxlab.models.neural.epoch import Epoch
from dxlab.storage.store import StudyStore
from dxlab.utils.serialization import to_record


def log_epoch(folder: Path, key: str, model: str, training: int, epoch: Epoch) -> None:
    path = StudyStore(folder).get_epochs_path(key, model)
    path.parent.mkdir(exist_ok=True)
    with path.open("w" if (training, epoch.epoch) == (0, 1) else "a") as log:  # a resumed fit starts again
        log.write(json.dumps({"fit": key, "model": model, "training": training, **to_record(epoch)}) + "\n")


def read_epochs(path: Path) -> list[dict[str, Any]]:
    """Skips incomplete lines: the log is appended to without a flush, and no result depends on it."""
    epochs = []
    with suppress(FileNotFoundError):
        for line in path.read_bytes().splitlines():
            with suppress(ValueError):
                epochs.append(json.loads(line))
    return epochs


def read_all_epochs(folder: Path) -> list[dict[str, Any]]:
    """The most recently active fit comes last."""
    paths = sorted(StudyStore(folder).epochs_directory.glob("*.jsonl"), key=lambda path: path.stat().st_mtime)
    return [epoch for path in paths for epoch in read_epochs(path)]
