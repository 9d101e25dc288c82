"""Saving an external validation with its study."""

import hashlib
import json
from datetime import UTC, datetime
from typing import Any

import numpy as np

from dxlab.inference.external_validation import Validation
from dxlab.plots.blocks import MIN_GROUP_SIZE
from dxlab.results.scored_study import ScoredStudy
from dxlab.services.derived_files import change_source
from dxlab.storage.validations import SavedValidation
from dxlab.utils.errors import InputError, format_count
from dxlab.utils.files import write_atomically


def compute_validation_key(validation: Validation) -> str:
    """Equal for the same samples and model, so that correcting a validation's roles replaces it."""
    samples = np.sort(validation.batch.fingerprints[validation.predictions.rows])
    return hashlib.sha256(validation.model.name.encode() + samples.tobytes()).hexdigest()[:16]


def save_validation(study: ScoredStudy, validation: Validation) -> None:
    """Raises `InputError` unless `validation` is of one of the study's own models."""
    model, batch, predictions = validation.model, validation.batch, validation.predictions
    if model.training is None or model.predictor.ensemble != study.ensembles.get(model.name):
        raise InputError("This validation is of another model. Use `study.model().validate`.")
    _require_no_test_sample(study, validation)
    counts = {
        "of patients who trained the model": int(validation.in_training.sum()),
        "without most of the important features": int(batch.is_withheld.sum()),
    }
    notes = [f"Left out: {format_count(count, 'sample')} {reason}." for reason, count in counts.items() if count]
    details = {
        "shift": _withhold_sparse_features(validation),
        "notes": [f"The data held {format_count(len(batch), 'sample')}.", *notes, *validation.notes],
    }
    saved = SavedValidation(
        compute_validation_key(validation),
        batch.name,
        model.name,
        datetime.now(UTC).isoformat(),
        predictions.labels,
        predictions.groups,
        predictions.probabilities,
        json.dumps(details),
    )
    with change_source(study):
        study.store.validations_directory.mkdir(exist_ok=True)
        write_atomically(study.store.get_validation_path(saved.key), saved.to_bytes())


def _require_no_test_sample(study: ScoredStudy, validation: Validation) -> None:
    """Where the features are too coarse for fingerprints, some samples match by chance."""
    model, test = validation.model, study.test_dataset
    if test is None:
        return
    known = model.adapter.compute_fingerprints(model.schema, model.adapter.encode_dataset(test, model.schema))
    is_known = np.isin(validation.batch.fingerprints[validation.predictions.rows], known)
    is_exact = model.reference is not None and len(model.reference.fingerprints) > 0
    if is_known.any() if is_exact else is_known.all():
        raise InputError(
            f"The study's own test set holds {is_known.sum():,} of these samples, so they are no "
            "external validation. Leave them out."
        )


def _withhold_sparse_features(validation: Validation) -> list[dict[str, Any]]:
    """Return the shift's records. The median of a feature that few patients have would be one patient's value."""
    records = validation.to_json()["shift"]
    rows, groups = validation.predictions.rows, validation.predictions.groups
    values = dict(zip(validation.batch.columns, validation.batch.values[rows].T, strict=True))
    for record in records:
        if len(np.unique(groups[~np.isnan(values[record["input"]])])) < MIN_GROUP_SIZE:
            record |= {"median": None, "shift": None, "outside": None, "shifted": False, "other_unit": False}
        if (1 - record["training_gaps"]) * validation.model.about["patients"] < MIN_GROUP_SIZE:
            record |= {"training_median": None, "other_unit": False}
    return records


def remove_validation(study: ScoredStudy, key: str) -> None:
    with change_source(study):
        study.store.get_validation_path(key).unlink(missing_ok=True)
