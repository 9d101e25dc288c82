"""The choices that can change after training: each model's goal, the class names and the features' labels."""

from dataclasses import dataclass
from typing import Any

from dxlab.metrics.thresholds import Goal
from dxlab.storage.store import StudyStore
from dxlab.utils.files import read_json, write_json
from dxlab.utils.serialization import read_record, to_record


@dataclass(frozen=True)
class Revision:
    """A snapshot of those choices. It is hashable, so that it can key a cache."""

    goals: tuple[tuple[str, Goal], ...]  # by model, the saved ones only
    class_titles: tuple[str, ...] | None  # None until the classes are renamed
    feature_labels: tuple[tuple[str, str], ...] | None  # likewise; all of them, by column

    def serialize_goals(self) -> dict[str, dict[str, Any]]:
        return {model: to_record(goal) for model, goal in self.goals}


def read_revision(store: StudyStore) -> Revision:
    goals = tuple((path.stem, read_record(Goal, path)) for path in store.list_goal_paths())
    return Revision(goals, read_class_titles(store), read_feature_labels(store))


def read_goal(store: StudyStore, model: str) -> Goal | None:
    path = store.get_goal_path(model)
    return read_record(Goal, path) if path.exists() else None


def write_goal(store: StudyStore, model: str, goal: Goal) -> None:
    write_json(store.get_goal_path(model), to_record(goal))


def read_class_titles(store: StudyStore) -> tuple[str, ...] | None:
    path = store.class_names_path
    return tuple(read_json(path).values()) if path.exists() else None


def write_class_titles(store: StudyStore, classes: tuple[str, ...], titles: tuple[str, ...]) -> None:
    write_json(store.class_names_path, dict(zip(classes, titles, strict=True)))


def read_feature_labels(store: StudyStore) -> tuple[tuple[str, str], ...] | None:
    path = store.feature_labels_path
    return tuple(read_json(path).items()) if path.exists() else None
