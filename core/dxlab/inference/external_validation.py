"""An external validation: a frozen model and threshold, scored on another site's labelled samples."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Generic

import numpy as np
import pandas as pd

from dxlab.datasets.dataset import link_groups
from dxlab.datasets.sample_filter import SampleFilter
from dxlab.inference.fitted_model import FittedModel, ModelT
from dxlab.inference.ground_truth import (
    MIN_LABEL_AGREEMENT,
    GroundTruth,
    normalize_ids,
    propose_patient,
    propose_target,
    read_ground_truth,
)
from dxlab.inference.prediction_batch import PredictionBatch
from dxlab.inference.recalibration import Recalibration, recalibrate_model
from dxlab.inference.shift import build_shift_table
from dxlab.metrics.diagnostic_accuracy import compute_binary_statistics
from dxlab.metrics.intervals import MIN_PATIENTS_FOR_VARIANCE, Estimate
from dxlab.metrics.predictions import Predictions
from dxlab.metrics.scores import compute_all_scores, flatten_scores, format_estimate, format_score
from dxlab.metrics.thresholds import decide_classes
from dxlab.modalities.adapters.inference import DIRECTORY_COLUMN
from dxlab.utils.errors import InputError, format_count, format_list
from dxlab.utils.value_parsing import normalize_spelling


@dataclass(frozen=True, eq=False)
class Validation(Generic[ModelT]):
    model: ModelT
    batch: PredictionBatch
    predictions: Predictions  # of the labelled samples that were not in training
    in_training: np.ndarray  # a mask over all samples
    notes: list[str]
    warnings: list[str]

    @classmethod
    def from_batch(
        cls,
        model: ModelT,
        batch: PredictionBatch,
        *,
        target: str | None = None,
        patient: str | None = None,
        positive: tuple[str, ...] = (),
        sample_filter: SampleFilter | None = None,
        patient_pattern: str | None = None,
    ) -> "Validation[ModelT]":
        """`target` and `patient` are inferred if None; an empty name as `patient` makes each sample a patient."""
        if batch.locations is not None:
            raise InputError("A field's class is not that of each cell in it. Validate on labelled thumbnails.")
        target = target or propose_target(batch.extras, model)
        if target is None and positive and batch.extras is not None and batch.extras.find_column(DIRECTORY_COLUMN):
            target = DIRECTORY_COLUMN  # `positive` shows that the directories are classes after all
            patient = patient or ""
        if target is None or batch.extras is None:
            raise InputError(f"No column holds the true classes. Add one named '{model.about['target']}', or name it.")
        patient = propose_patient(batch.extras, target) if patient is None else patient
        truth, size = read_ground_truth(batch.extras, model, target, patient, positive), len(batch)
        if patient_pattern:
            from dxlab.modalities.image.directory_layout import extract_patient_ids

            paths = batch.predictions["sample"].astype(str).tolist()
            truth, patient = (
                replace(truth, patients=np.array(extract_patient_ids(paths, patient_pattern))),
                patient_pattern,
            )
        is_selected = np.ones(size, bool)
        if sample_filter:
            is_selected = sample_filter.compute_mask(partial(read_batch_column, model, batch))
        duplicates = model.adapter.group_duplicates(batch.values, batch.fingerprints)
        groups = link_groups(
            np.where(truth.patients == "", np.char.add(" ", np.arange(size).astype(str)), truth.patients), duplicates
        )
        seen, notes = _find_training_overlap(model, batch, truth)
        seen = np.isin(groups, groups[seen]) & is_selected
        usable = is_selected & (truth.labels >= 0) & np.isfinite(batch.probabilities[:, 0])
        is_withheld = usable & batch.is_withheld
        if is_withheld.any() and is_withheld[usable].all():
            raise InputError(
                "Every labelled sample lacks most of the important features, so there is nothing to validate on. "
                "Fill in the missing values."
            )
        if not len(rows := np.flatnonzero(usable & ~seen & ~is_withheld)):
            raise InputError(
                "Every labelled sample is of a patient who was in training, so there is nothing to validate on. "
                "Use new patients."
            )
        notes = [truth.mapping_note + (f" Patients are told apart by '{patient}'." if patient else ""), *notes]
        if not is_selected.all():
            notes.append(f"Filtered out, as asked: {(~is_selected).sum():,}.")
        if unusable_count := int((is_selected & ~usable).sum()):
            notes.append(f"Left out for having none of the model's classes, or no score: {unusable_count:,}.")
        warnings = [
            f"{format_count(len(set(groups[seen])), 'patient')} here also trained the model, which would flatter "
            "its scores. "
            f"Their samples are left out of them: {format_list(batch.predictions['sample'][seen], 5)}."
        ] * bool(seen.any())
        if is_withheld.any():
            warnings.append(
                f"Left out of the scores for missing most of the important features: "
                f"{format_count(int(is_withheld.sum()), 'sample')} "
                f"({format_list(batch.predictions['sample'][is_withheld], 5)})."
            )
        kept = (truth.labels[rows], groups[rows], batch.probabilities[rows])
        predictions = Predictions(rows, np.zeros(len(rows), int), *kept, is_external=True)
        counts = zip(model.class_titles, predictions.count_class_patients(), strict=True)
        if scarce := [f"{count} of '{title}'" for title, count in counts if count < MIN_PATIENTS_FOR_VARIANCE]:
            warnings.append(f"Too few patients for reliable scores: {', '.join(scarce)}.")
        return cls(model, batch, predictions, seen, notes, warnings)

    @property
    def patients(self) -> int:
        return len(pd.unique(self.predictions.groups))

    @cached_property
    def decisions(self) -> np.ndarray:
        return decide_classes(self.predictions.probabilities, self.model.threshold, self.model.goal.positive)

    @cached_property
    def scores(self) -> dict[str, Estimate]:
        scores = compute_all_scores(self.predictions, self.decisions)
        if self.predictions.n_classes > 2:
            return scores
        return scores | compute_binary_statistics(self.predictions, self.decisions)

    @cached_property
    def shift(self) -> pd.DataFrame | None:
        """None for a bundle from before models kept a summary of their training data."""
        if self.model.reference is None:
            return None
        return build_shift_table(
            self.model, self.batch.columns, self.batch.values[self.predictions.rows], self.patients
        )

    @cached_property
    def recalibration(self) -> Recalibration[ModelT]:
        return recalibrate_model(self.model, self.predictions, self.batch.name)

    def describe_performance(self) -> str:
        scores, about = self.scores, self.model.about
        trained = about.get("adjusted_estimate", {}).get("auc") or about["scores"]["auc"]
        lead = f"On {format_count(self.patients, 'new patient')}"
        if np.isnan(scores["auc"].value):
            return f"{lead}, all of one class, the accuracy is {format_estimate('accuracy', scores['accuracy'])}."
        sensitivity, specificity = (format_score(name, scores[name].value) for name in ("sensitivity", "specificity"))
        return (
            f"{lead} the AUC is {format_estimate('auc', scores['auc'])}, where its study expected "
            f"{format_score('auc', trained)}. With its decision rule unchanged, sensitivity is {sensitivity} and "
            f"specificity {specificity} {self.model.describe_rule()}."
        )

    def describe_calibration(self, positive: int = 1) -> str:
        binary, title = self.predictions.to_one_vs_rest(positive), self.model.class_titles[positive]
        return (
            f"The model expects {binary.probabilities[:, 1].mean():.0%} of these samples to be {title}, "
            f"and {binary.labels.mean():.0%} are."
        )

    def describe_shift(self) -> str:
        if self.shift is None:
            return "This bundle holds no summary of its training data. Download it from its study again to see shifts."
        shifted, rescaled = (self.shift["input"][self.shift[name]] for name in ("shifted", "other_unit"))
        if not len(shifted):
            return "No feature differs clearly from the training data."
        return f"Differs from the training data: {format_list(shifted, 5)}." + (
            f" Check the unit of {format_list(rescaled, 5)}." if len(rescaled) else ""
        )

    def to_json(self) -> dict[str, Any]:
        shift = [] if self.shift is None else self.shift.replace(np.nan, None).to_dict("records")
        return {
            "samples": len(self.predictions.rows),
            "patients": self.patients,
            "threshold": self.model.threshold,
            "scores": flatten_scores(self.scores),
            "in_training": self.batch.predictions["sample"][self.in_training].tolist(),
            "withheld": self.batch.predictions["sample"][self.batch.is_withheld].tolist(),
            "shift": shift,
            "notes": [*self.warnings, *self.notes],
        }


def list_batch_columns(model: FittedModel, batch: PredictionBatch) -> list[str]:
    return list(dict.fromkeys([*(batch.extras.columns if batch.extras else ()), *model.schema.names, "sample"]))


def read_batch_column(model: FittedModel, batch: PredictionBatch, name: str) -> tuple[str, np.ndarray]:
    """Return the spelling of `name`, one of `list_batch_columns`, and each sample's value as text."""
    if column := batch.extras and batch.extras.find_column(name):
        return column.name, column.to_strings()
    for feature, values in zip(model.schema.features, batch.values.T, strict=False):
        if normalize_spelling(feature.name) == normalize_spelling(name):
            bare = replace(feature, unit="", label_unit="")
            return feature.name, np.array(["" if np.isnan(each) else bare.format_value(each) for each in values])
    if normalize_spelling(name) == "sample":
        return "sample", batch.predictions["sample"].to_numpy(str)
    raise InputError(
        f"There is no column '{name}' to filter by. Choose among {format_list(list_batch_columns(model, batch), 30)}."
    )


def _find_training_overlap(
    model: FittedModel, batch: PredictionBatch, truth: GroundTruth
) -> tuple[np.ndarray, list[str]]:
    """Return a mask of the samples seen in training, and notes. Ids are compared too if `model.training` is set."""
    reference, training = model.reference, model.training
    seen = None
    notes = []
    if reference and len(reference.fingerprints):
        seen = reference.match_fingerprints(batch.fingerprints)
    elif training is not None:
        seen = model.adapter.find_training_duplicates(training, batch.columns, batch.values)
    if seen is None:
        seen = np.zeros(len(batch), bool)
        notes.append("This bundle cannot tell whether any of these samples were in its training data. Check that.")
    if not (truth.patients != "").any():
        return seen, notes
    if training is None or not training.has_patients:
        return seen, [*notes, "The model knows no patient ids, so a new visit of a training patient goes unnoticed."]
    keys, trained = normalize_ids(truth.patients), normalize_ids(training.patients)
    shared = np.isin(keys, trained) & (truth.patients != "")
    comparable = shared & (truth.labels >= 0) & ~seen
    agrees = pd.MultiIndex.from_arrays([keys, truth.labels]).isin(list(zip(trained, training.labels, strict=True)))
    if comparable.sum() < 10 or agrees[comparable].mean() >= MIN_LABEL_AGREEMENT:
        return seen | shared, notes
    notes.append(
        f"{format_count(len(set(keys[comparable])), 'id')} also occur in training, "
        "but often with another class, so they "
        "are taken as other people."
    )
    return seen, notes
