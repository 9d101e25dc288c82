"""The external validations that are saved with a study. They hold outcomes and probabilities, and no id."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

import numpy as np

from dxlab.metrics.predictions import Predictions
from dxlab.storage.store import StudyStore
from dxlab.utils.serialization import Key, Serializable


@dataclass(frozen=True, eq=False)
class SavedValidation(Serializable, tag="validation"):
    key: Annotated[str, Key("key")]  # a hash of the model's name and the samples
    name: Annotated[str, Key("name")]
    model: Annotated[str, Key("model")]
    created: Annotated[str, Key("created")]
    labels: Annotated[np.ndarray, Key("labels")]
    groups: Annotated[np.ndarray, Key("groups")]
    probabilities: Annotated[np.ndarray, Key("probabilities")]
    details_json: Annotated[str, Key("details_json")]

    @cached_property
    def details(self) -> dict[str, Any]:
        """`shift`, with a record for each feature, and `notes`."""
        return json.loads(self.details_json)

    @property
    def predictions(self) -> Predictions:
        size = len(self.labels)
        return Predictions(
            np.arange(size), np.zeros(size, int), self.labels, self.groups, self.probabilities, is_external=True
        )


def read_validations(store: StudyStore) -> list[SavedValidation]:
    """Oldest first."""
    return sorted(map(SavedValidation.from_file, store.list_validation_paths()), key=lambda each: each.created)
