"""One row for each new patient, from the predictions of that patient's samples."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from dxlab.inference.decisions import build_decision_columns, build_probability_columns
from dxlab.inference.fitted_model import FittedModel
from dxlab.inference.ground_truth import normalize_ids
from dxlab.inference.prediction_batch import PredictionBatch
from dxlab.io.tables.headings import is_person_header
from dxlab.metrics.thresholds import decide_classes
from dxlab.utils.errors import InputError, format_count

_Z = 1.959964  # for 95% intervals


@dataclass(frozen=True, eq=False)
class PatientPredictions:
    table: pd.DataFrame
    note: str  # where the patients come from, and how they are decided


def propose_patient_column(batch: PredictionBatch) -> str | None:
    """Return the column named `patient`, or else the first with a person's header that has repeats."""
    if batch.extras is None:
        return None
    if column := batch.extras.find_column("patient"):
        return column.name
    columns = [each for each in batch.extras.columns.values() if is_person_header(each.name) and each.distinct_count]
    # A column such as "patient sex" has fewer values than the id.
    return max(columns, key=lambda each: each.distinct_count).name if columns else None


def aggregate_by_patient(model: FittedModel, batch: PredictionBatch, patient: str | None = None) -> PatientPredictions:
    """`patient` is a column of the batch; None proposes one, and "" or "none" makes each sample a patient."""
    patient = propose_patient_column(batch) if patient is None else patient
    ids = batch.predictions["sample"].astype(str).to_numpy(object)
    keys = np.array([f" {index}" for index in range(len(batch))], object)
    note = f"No {model.schema.modality.terms.patient} is named, so each sample counts as one."
    empty_patients: list[str] = []
    if patient and patient.casefold() != "none":
        if batch.extras is None:
            raise InputError(f"The data has no column '{patient}' that names the patients.")
        named = batch.extras[patient].to_strings()
        ids, keys = (
            np.where(named == "", "(no id) sample " + ids, named),
            np.where(named == "", keys, normalize_ids(named)),
        )
        note = f"Grouped by '{batch.extras[patient].name}'."
        if blank_count := int((named == "").sum()):
            note += f" Without an id, and each counted as one: {format_count(blank_count, 'sample')}."
        empty_patients = list(batch.empty_patients) if batch.extras[patient].name == "patient" else []
    _, first_rows, codes = np.unique(pd.factorize(keys)[0], return_index=True, return_inverse=True)
    count_by_patient = partial(np.bincount, codes, minlength=len(first_rows) + len(empty_patients))

    is_scored = np.isfinite(batch.probabilities[:, 0]) & ~batch.is_withheld
    probabilities = np.where(is_scored[:, None], batch.probabilities, 0)
    decisions = np.where(is_scored, decide_classes(probabilities, model.threshold, model.goal.positive), -1)
    sample_counts = count_by_patient(is_scored).astype(int)
    positive_counts = count_by_patient(decisions == model.goal.positive).astype(int)
    with np.errstate(invalid="ignore", divide="ignore"):
        means = np.column_stack([count_by_patient(column) / sample_counts for column in probabilities.T])
        low, high = _compute_wilson_interval(positive_counts, sample_counts)
        fractions = positive_counts / sample_counts
    has_patient_classes = model.about.get("has_patient_classes", model.schema.modality.has_patient_classes)
    is_undecided = (sample_counts == 0) | (not has_patient_classes)
    patient_decisions = decide_classes(np.nan_to_num(means), model.threshold, model.goal.positive)
    columns = {
        "patient": [*ids[first_rows], *empty_patients],
        "sample_count": sample_counts,
        "positive_count": positive_counts,
        **build_probability_columns(means, model.class_names),
        **build_decision_columns(
            patient_decisions, model.classes_, model.class_titles, np.zeros_like(is_undecided), is_undecided
        ),
        **model.build_risk_columns(means, is_undecided, batch.prevalence if has_patient_classes else None),
        "positive_fraction": fractions,
        "positive_fraction_low": low,
        "positive_fraction_high": high,
        "unscored_count": count_by_patient() - sample_counts,
        "flagged_count": count_by_patient(is_scored & (batch.flags != "")).astype(int),
    }
    if len(model.class_names) > 2:
        for label, name in enumerate(model.class_names):
            columns[f"count_{name}"] = count_by_patient(decisions == label).astype(int)
    if has_patient_classes:
        note += f" Each is decided from its mean probability, {model.describe_rule()}."
    else:
        note += " The classes belong to single samples, so there are counts and no decision."
    return PatientPredictions(pd.DataFrame(columns), note)


def _compute_wilson_interval(successes: np.ndarray, trials: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    centre = (successes + _Z**2 / 2) / (trials + _Z**2)
    half_width = _Z * np.sqrt(successes * (trials - successes) / trials + _Z**2 / 4) / (trials + _Z**2)
    return (centre - half_width).clip(0, 1), (centre + half_width).clip(0, 1)
