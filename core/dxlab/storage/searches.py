"""A study's searches on disk: one for each tuned model in each outer training set, and one on all samples."""

from dxlab.model_selection.search.trials import Trials
from dxlab.storage.store import StudyStore
from dxlab.utils.files import read_json, write_atomically, write_json


class SearchStore:
    def __init__(self, store: StudyStore) -> None:
        self._store = store

    def read_trials(self, key: str, model: str) -> Trials | None:
        """Return the trials up to the model's final count, which a time budget equalizes across its searches."""
        path = self._store.get_trials_path(key, model)
        return Trials.from_file(path).take_first(self.read_final_counts().get(model)) if path.exists() else None

    def write_trials(self, key: str, model: str, trials: Trials) -> None:
        write_atomically(self._store.get_trials_path(key, model), trials.to_bytes())

    def read_final_counts(self) -> dict[str, int]:
        """Return the trial count by model; empty until the searches have ended."""
        return read_json(self._store.trial_counts_path) if self._store.trial_counts_path.exists() else {}

    def write_final_counts(self, counts: dict[str, int]) -> None:
        write_json(self._store.trial_counts_path, counts)

    def copy_to(self, other: "SearchStore") -> None:
        for path in self._store.searches_directory.glob("*.npz"):
            Trials.from_file(path)  # raises if it is damaged
            write_atomically(other._store.searches_directory / path.name, path.read_bytes())
