"""`ScoredStudy`: a stored study with its scores and models at the saved goals and class names."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import pandas as pd

from dxlab.export.model import Model
from dxlab.metrics.thresholds import Goal
from dxlab.models.registry import AUTO
from dxlab.results.assembly import assemble_model
from dxlab.results.current_summary import is_summary_current, update_summary
from dxlab.results.subgroups import score_default_subgroups
from dxlab.results.summary import build_predictions_table
from dxlab.storage.datasets import load_dataset
from dxlab.storage.revision import Revision
from dxlab.storage.stored_study import StoredStudy
from dxlab.utils.files import read_json
from dxlab.utils.serialization import from_record, to_record


class ScoredStudy(StoredStudy):
    _summary: tuple[Revision, dict[str, Any]] | None = None

    @property
    def summary(self) -> dict[str, Any]:
        """`summary.json`, brought up to date in memory where it predates the saved goals or class names."""
        revision = self.revision
        cached = self._summary
        if cached is None or cached[0] != revision:
            self._require_done()
            summary = read_json(self.store.summary_path)
            if not is_summary_current(summary, revision):
                summary = _compute_summary(self.folder, self.id, revision)
            cached = self._summary = (revision, summary)
        return cached[1]

    @property
    def estimate(self) -> dict[str, Any]:
        """The held-out scores of the `auto` procedure."""
        return self.summary["estimate"]

    @property
    def leaderboard(self) -> pd.DataFrame:
        return pd.DataFrame(self.summary["models"]).set_index("name")

    @property
    def predictions(self) -> pd.DataFrame:
        return build_predictions_table(self.require_finished(), self.dataset, dict(self.revision.goals))

    def get_model_version(self, model: str = AUTO) -> tuple[object, ...]:
        """Return a cache key that changes whenever the bundle of `model` does."""
        audit = self.audit
        return (
            self.id,
            self.get_goal(model),
            self.dataset.class_titles,
            self.revision.feature_labels,
            audit and audit["verdict"],
        )

    def model(self, name: str = AUTO, *, goal: Goal | None = None) -> Model:
        """Return the model `name` refitted on all samples, with the threshold for `goal` (default: the saved goal)."""
        self.require_model(name)
        return assemble_model(self, name, self.require_finished(), self.ensembles[name], goal or self.get_goal(name))

    @property
    def audit(self) -> dict[str, Any] | None:
        """The results of `dxlab.audit`, or None until it finishes. Subgroups are scored at the saved goal."""
        audit = self.read_audit()
        if audit is None:
            return None
        goal = self.get_goal()
        if "goal" in audit and from_record(Goal, audit["goal"]) == goal:
            return audit
        return audit | {"goal": to_record(goal), "subgroups": _compute_subgroups(self.folder, self.id, goal)}


def clear_caches() -> None:
    """Drop the cached data and scores of every study, as a deletion requires."""
    for cached in (load_dataset, _compute_summary, _compute_subgroups):
        cached.cache_clear()


# Cached across objects, since the files of an older study stay out of date until its next save.
@lru_cache(maxsize=64)
def _compute_summary(study_directory: Path, study_id: str, revision: Revision) -> dict[str, Any]:
    study = StoredStudy(study_directory)
    return update_summary(read_json(study.store.summary_path), study, revision)


@lru_cache(maxsize=16)
def _compute_subgroups(study_directory: Path, study_id: str, goal: Goal) -> dict[str, list[dict[str, Any]]]:
    return score_default_subgroups(StoredStudy(study_directory), goal)
