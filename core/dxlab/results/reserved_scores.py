"""A study's test set: scored once with the final model, and decided from those probabilities at the saved goal."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd

from dxlab.confounding.adjustment import find_covariate
from dxlab.execution.executor import get_shared_pool
from dxlab.export.bundle import load_model
from dxlab.inference.decisions import (
    build_decision_columns,
    build_probability_columns,
    describe_undecided,
    get_class_codes,
)
from dxlab.metrics.intervals import UNDEFINED
from dxlab.metrics.predictions import Predictions
from dxlab.metrics.scores import TITLES, compute_all_scores, compute_probability_scores, flatten_scores
from dxlab.metrics.thresholds import Goal, assign_zones, decide_classes
from dxlab.models.neural.devices import get_network_pool
from dxlab.models.registry import AUTO
from dxlab.results.assembly import assemble_model
from dxlab.storage.datasets import load_dataset
from dxlab.storage.store import StudyStore
from dxlab.storage.stored_study import StoredStudy
from dxlab.utils.files import read_npz, to_npz_bytes, write_atomically
from dxlab.utils.serialization import Key, from_record, to_record


@dataclass(frozen=True, eq=False)
class _StoredScores:
    # Shape (samples, classes); NaN for a cell that the activity filter drops.
    probabilities: Annotated[np.ndarray, Key("probabilities")]
    is_withheld: Annotated[np.ndarray, Key("is_withheld")]  # shape (samples,): too many features are missing


def score_test_set(study: StoredStudy) -> None:
    """Score the test set with the final `auto` and store the probabilities, unless they are stored already."""
    ensemble = study.read_ensembles()[AUTO]
    members = sorted(ensemble.weights)
    path = study.store.test_probabilities_path
    # The members differ only if a model was left out after an interrupted run.
    if path.exists() and read_npz(path, "members")["members"].tolist() == members:
        return
    model = assemble_model(study, AUTO, study.require_held_out(), ensemble, study.get_goal())
    write_atomically(study.store.bundle_path, model.to_bytes())
    # In a local worker: the server loads no model library, and a cluster never receives the test set.
    pool = get_network_pool() if study.settings.architectures else get_shared_pool()
    scores = pool.submit(_predict_test_set, study.folder, study.id).result()
    write_atomically(path, to_npz_bytes(to_record(scores) | {"members": np.array(members)}))


def compute_test_estimate(
    study: StoredStudy, goal: Goal, threshold: float | None, adjustment: Mapping[str, Any] | None
) -> dict[str, Any]:
    """Return `test_estimate` at `threshold`. `adjustment` is the summary's `adjusted_estimate`, if it has one."""
    dataset = study.test_dataset
    assert dataset is not None
    stored = _read_scores(study)
    rows = np.flatnonzero(np.isfinite(stored.probabilities[:, 0]) & ~stored.is_withheld)
    probabilities = stored.probabilities[rows]
    predictions = Predictions(
        rows, np.zeros(len(rows), int), dataset.labels[rows], dataset.groups[rows], probabilities, True
    )
    scores = dict.fromkeys(TITLES, UNDEFINED)
    if len(rows):
        scores = compute_all_scores(predictions, decide_classes(probabilities, threshold, goal.positive))
    counts = np.bincount(predictions.labels, minlength=len(dataset.classes))
    estimate: dict[str, Any] = {
        "test_set": study.settings.test_set,
        "samples": len(rows),
        "patients": len(np.unique(dataset.patients[rows])),
        "classes": dict(zip(dataset.classes, counts.tolist(), strict=True)),
        "withheld": int(stored.is_withheld.sum()),
        "threshold": threshold,
        **flatten_scores(scores),
    }
    if adjustment and len(rows) and (covariate := find_covariate(dataset, adjustment["by"])):
        strata = next((each for each in covariate.resolutions if each.unit == adjustment["unit"]), None)
        if strata and len(strata.levels) > 1:
            auc = compute_probability_scores(replace(predictions, strata=strata.codes[rows]))["auc"]
            estimate["adjusted_estimate"] = {
                "by": adjustment["by"],
                "unit": strata.unit,
                **flatten_scores({"auc": auc}),
            }
    return estimate


def build_test_predictions(study: StoredStudy) -> pd.DataFrame:
    """Return the content of `test_predictions.csv` at the saved goal and class names."""
    dataset = study.test_dataset
    assert dataset is not None
    stored = _read_scores(study)
    goal = study.get_goal()
    threshold = study.require_held_out().compute_final_threshold(study.read_ensembles()[AUTO], goal)
    codes = get_class_codes(dataset.classes)
    labels = decide_classes(stored.probabilities, threshold, goal.positive)
    is_filtered = np.isnan(stored.probabilities[:, 0])
    zone_column = {}
    if goal.rule_in:
        rule_in = study.require_held_out().compute_final_rule_in_threshold(study.read_ensembles()[AUTO], goal)
        probability = np.where(stored.is_withheld, np.nan, stored.probabilities[:, goal.positive])
        zone_column["zone"] = assign_zones(probability, threshold, rule_in)
    return pd.DataFrame(
        {
            "sample": dataset.samples,
            "patient": dataset.patients,
            "label": codes[dataset.labels],
            **build_probability_columns(stored.probabilities, dataset.classes),
            **build_decision_columns(labels, codes, dataset.class_titles, is_filtered, stored.is_withheld),
            "threshold": threshold,
            **zone_column,
            "flags": describe_undecided(is_filtered, stored.is_withheld),
        }
    )


def _read_scores(study: StoredStudy) -> _StoredScores:
    path = study.store.test_probabilities_path
    return from_record(_StoredScores, read_npz(path, "probabilities", "is_withheld"))


def _predict_test_set(study_directory: Path, study_id: str) -> _StoredScores:
    store = StudyStore(study_directory)
    model = load_model(store.bundle_path)
    dataset = load_dataset(store.test_data.directory, study_id)
    inputs = model.adapter.encode_dataset(dataset, model.schema)
    return _StoredScores(model.compute_probabilities(inputs), model.find_withheld(inputs))
