"""The corrections that a user is preparing for a dataset, kept in the workspace so that a reload loses none."""

import hashlib
from contextlib import suppress

from filelock import FileLock

from dxlab.datasets.corrections import Correction, Corrections, drop_unchanged, list_corrections
from dxlab.datasets.dataset import Dataset
from dxlab.utils.files import read_json, write_json
from dxlab.utils.workspace import get_workspace


class CorrectionDraft:
    """Starts as the dataset's own corrections. The file holds row indices and class indices, and no name or id."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset, self.initial = dataset, list_corrections(dataset)
        digest = hashlib.sha256(f"{dataset.fingerprint} {self.initial}".encode()).hexdigest()[:32]
        self.path = get_workspace() / ".corrections" / f"{digest}.json"

    def read(self) -> dict[int, Correction]:
        with suppress(FileNotFoundError):
            return {row: Correction(label, tuple(box)) for row, label, box in read_json(self.path)["rows"]}
        return self.initial

    def get_correction(self, corrections: Corrections, row: int) -> Correction:
        return corrections.get(row, Correction(int(self.dataset.labels[row])))

    def update(self, changes: Corrections) -> None:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(self.path.with_suffix(".lock")):  # another tab may hold the same draft
            corrections = drop_unchanged(self.dataset, self.read() | dict(changes))
            write_json(self.path, {"rows": [[int(row), *correction] for row, correction in corrections.items()]})

    def clear(self) -> None:
        self.update({row: self.get_correction({}, row) for row in self.read()})
