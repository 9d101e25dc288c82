"""The result of one outer fold, and the out-of-fold predictions of all of them."""

import json
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Annotated

import numpy as np
import pandas as pd

from dxlab.datasets.dataset import EXCLUDED, Dataset
from dxlab.metrics.calibration import EnsembleWeights, Procedures, fit_ensembles
from dxlab.metrics.predictions import Predictions
from dxlab.metrics.thresholds import Goal, assign_zones, compute_rule_in_threshold, decide_classes
from dxlab.model_selection.fitting import Fit
from dxlab.model_selection.plan import Split, TrainingSet
from dxlab.utils.serialization import Key, Serializable, from_record, to_record


@dataclass(frozen=True, eq=False)
class FoldResult(Serializable, tag="fold"):
    repeat: Annotated[int, Key("repeat")]
    fold: Annotated[int, Key("fold")]
    models: Annotated[np.ndarray, Key("models")]
    rows: Annotated[np.ndarray, Key("rows")]
    scores: Annotated[np.ndarray, Key("scores")]  # shape (models, rows, classes)
    inner_rows: Annotated[np.ndarray, Key("inner_rows")]
    inner_scores: Annotated[np.ndarray, Key("inner_scores")]
    seconds: Annotated[np.ndarray, Key("seconds")]
    ensembles_json: Annotated[str, Key("blends_json")]
    selected_json: Annotated[str, Key("selected_json")]

    @classmethod
    def from_fits(
        cls,
        split: Split,
        fits: Mapping[str, Mapping[str, Fit]],
        labels: np.ndarray,
        groups: np.ndarray,
        procedures: Procedures,
    ) -> "FoldResult":
        """`fits` holds each model's fit by training set. Only the inner rows' labels are read."""
        inner_rows = np.concatenate([rows for _, rows in split.outer.inner])

        def get_scores(by_key: Mapping[str, Fit], training: TrainingSet, rows: np.ndarray) -> np.ndarray:
            return by_key[training.key].scores[training.get_held_out_indices(rows)]

        def get_inner_scores(by_key: Mapping[str, Fit]) -> np.ndarray:
            if (validation := by_key[split.outer.key].validation) is not None:
                return validation[inner_rows]
            return np.concatenate([get_scores(by_key, *part) for part in split.outer.inner])

        inner_scores = np.stack([get_inner_scores(by_key) for by_key in fits.values()])
        scored_by_all = np.isfinite(inner_scores).all(axis=(0, 2))  # a network may skip some inner folds
        inner_rows, inner_scores = inner_rows[scored_by_all], inner_scores[:, scored_by_all]
        by_model = dict(zip(fits, inner_scores, strict=True))
        ensembles = fit_ensembles(by_model, labels[inner_rows], len(np.unique(groups[inner_rows])), procedures)
        outer = {name: by_key[split.outer.key] for name, by_key in fits.items()}
        return cls(
            repeat=split.repeat,
            fold=split.fold,
            models=np.array(list(fits)),
            rows=split.test,
            scores=np.stack([get_scores(by_key, split.outer, split.test) for by_key in fits.values()]),
            inner_rows=inner_rows,
            inner_scores=inner_scores,
            seconds=np.array([fit.seconds for fit in outer.values()]),
            ensembles_json=json.dumps({name: to_record(ensemble) for name, ensemble in ensembles.items()}),
            selected_json=json.dumps({name: fit.selected for name, fit in outer.items() if fit.selected is not None}),
        )

    @cached_property
    def selected(self) -> dict[str, list[int]]:
        """The selected column indices of each model that uses feature selection."""
        return json.loads(self.selected_json)

    @cached_property
    def ensembles(self) -> dict[str, EnsembleWeights]:
        return {name: from_record(EnsembleWeights, fields) for name, fields in json.loads(self.ensembles_json).items()}

    def index_by_model(self, values: np.ndarray) -> dict[str, np.ndarray]:
        return dict(zip(self.models.tolist(), values, strict=True))


class CrossValidationResult:
    """The out-of-fold results of each model, and of each procedure such as `auto`."""

    def __init__(
        self,
        folds: Sequence[FoldResult],
        labels: np.ndarray,
        groups: np.ndarray,
        strata: np.ndarray | None = None,
        matched: np.ndarray | None = None,
        training_labels: np.ndarray | None = None,
    ) -> None:
        """Each AUC compares samples within `strata`, and the mask `matched` calibrates the final model.

        Scores use `labels`. Calibration and thresholds use `training_labels`, which are the same by default.
        """
        self.training_labels = labels if training_labels is None else training_labels
        self.folds = folds
        self.labels = labels
        self.groups = groups
        self.strata = strata
        self.matched = matched
        self.trained = [name for name in folds[0].models.tolist() if all(name in f.models for f in folds)]
        self.models = [name for name in folds[0].ensembles if all(name in fold.ensembles for fold in folds)]
        self.rows = np.concatenate([fold.rows for fold in folds])
        self.fold = np.concatenate([np.full(len(fold.rows), fold.fold) for fold in folds])
        self.repeat = np.concatenate([np.full(len(fold.rows), fold.repeat) for fold in folds])
        self._predictions: dict[str, Predictions] = {}
        self._fold_thresholds: dict[tuple[str, Goal], list[float | None]] = {}

    @classmethod
    def from_dataset(
        cls,
        folds: Sequence[FoldResult],
        dataset: Dataset,
        strata: np.ndarray | None = None,
        matched: np.ndarray | None = None,
    ) -> "CrossValidationResult":
        return cls(folds, dataset.labels, dataset.groups, strata, matched, dataset.training_labels)

    def _replace_parts(self, folds: Sequence[FoldResult], strata: np.ndarray | None) -> "CrossValidationResult":
        return CrossValidationResult(folds, self.labels, self.groups, strata, self.matched, self.training_labels)

    def replace_folds(self, folds: Sequence[FoldResult]) -> "CrossValidationResult":
        return self._replace_parts(folds, self.strata)

    def stratify_by(self, codes: np.ndarray) -> "CrossValidationResult":
        """Return these results with each stratum divided further by `codes`, of shape (samples,)."""
        strata = codes if self.strata is None else self.strata.astype(np.int64) * (codes.max() + 1) + codes
        return self._replace_parts(self.folds, strata)

    def drop_strata(self) -> "CrossValidationResult":
        return self._replace_parts(self.folds, None)

    def get_predictions(self, model: str) -> Predictions:
        if model not in self._predictions:
            parts = [
                fold.ensembles[model].compute_probabilities(fold.index_by_model(fold.scores)) for fold in self.folds
            ]
            self._predictions[model] = Predictions(
                self.rows,
                self.repeat,
                self.labels[self.rows],
                self.groups[self.rows],
                np.concatenate(parts),
                strata=None if self.strata is None else self.strata[self.rows],
            )
        return self._predictions[model]

    def compute_decisions(self, model: str, goal: Goal) -> np.ndarray:
        return decide_classes(
            self.get_predictions(model).probabilities, self.compute_thresholds(model, goal), goal.positive
        )

    def sort_by_sample(self, values: np.ndarray) -> np.ndarray:
        """Return the first repeat's `values` in sample order, with NaN for samples that were not tested."""
        ordered = np.full((len(self.labels), *values.shape[1:]), np.nan)
        ordered[self.rows[self.repeat == 0]] = values[self.repeat == 0]
        return ordered

    def rank_samples(self, model: str, positive: int) -> np.ndarray:
        """Return the indices of the tested samples, by descending probability of class `positive`."""
        probability = self.sort_by_sample(self.get_predictions(model).probabilities[:, positive])
        return np.argsort(-probability, kind="stable")[: np.isfinite(probability).sum()]

    def average_by_patient(self, model: str, goal: Goal, patients: np.ndarray) -> tuple[Predictions, np.ndarray]:
        """Return each patient's mean probability and decision. A patient with several classes counts once in each."""
        each = self.get_predictions(model)
        thresholds = self.compute_thresholds(model, goal)
        patient_codes = pd.factorize(pd.factorize(patients)[0] * each.n_classes + self.labels)[0][self.rows]
        _, first, entry = np.unique(self.repeat * len(patients) + patient_codes, return_index=True, return_inverse=True)

        def average_entries(values: np.ndarray) -> np.ndarray:
            return np.bincount(entry, values) / np.bincount(entry)

        probabilities = np.column_stack([average_entries(column) for column in each.probabilities.T])
        pooled = Predictions(
            patient_codes[first],
            self.repeat[first],
            each.labels[first],
            each.groups[first],
            probabilities,
            strata=each.get_strata(first),
        )
        return pooled, decide_classes(
            probabilities, None if thresholds is None else average_entries(thresholds), goal.positive
        )

    def compute_thresholds(self, model: str, goal: Goal) -> np.ndarray | None:
        """Return, for each prediction, the threshold that met `goal` on its fold's inner predictions."""
        if goal.kind in ("fixed", "likeliest"):
            return np.full(len(self.rows), goal.value) if goal.kind == "fixed" else None
        if (model, goal) not in self._fold_thresholds:
            self._fold_thresholds[model, goal] = [
                goal.choose_threshold(
                    fold.ensembles[model].compute_probabilities(fold.index_by_model(fold.inner_scores)),
                    self.training_labels[fold.inner_rows],
                )
                for fold in self.folds
            ]
        return np.repeat(np.array(self._fold_thresholds[model, goal]), [len(fold.rows) for fold in self.folds])

    def compute_zones(self, model: str, goal: Goal) -> np.ndarray:
        """Return each prediction's entry of `ZONES` at its fold's thresholds, or None where `goal` has one only."""
        if goal.rule_in is None:
            return np.full(len(self.rows), None)
        rule_in = compute_rule_in_threshold(goal, partial(self.compute_thresholds, model))
        probability = self.get_predictions(model).probabilities[:, goal.positive]
        return assign_zones(probability, self.compute_thresholds(model, goal), rule_in)

    def compute_mean_seconds(self, model: str) -> float:
        """Return the time to fit and predict one fold. For a procedure, sum over the models that it selected."""
        names = list({name for fold in self.folds for name in fold.ensembles[model].weights})
        return float(np.mean([fold.seconds[np.isin(fold.models, names)].sum() for fold in self.folds]))

    @cached_property
    def _scores(self) -> dict[str, np.ndarray]:
        return {name: np.concatenate([f.index_by_model(f.scores)[name] for f in self.folds]) for name in self.trained}

    @cached_property
    def _calibration_entries(self) -> np.ndarray | slice:
        """Unmatched samples would reintroduce the confounder through the final ensemble and threshold."""
        labels = self.training_labels[self.rows]
        is_included = labels != EXCLUDED
        # The tested tenth of a single split may hold no matched sample of some class.
        if self.matched is not None and len(np.unique(labels[self.matched[self.rows]])) > 1:
            return self.matched[self.rows]
        return slice(None) if is_included.all() else is_included

    def compute_calibration_fractions(self, class_count: int) -> list[float]:
        """Return the prevalence of each class at which the final model's probabilities hold."""
        labels = self.training_labels[self.rows[self._calibration_entries]]
        return (np.bincount(labels, minlength=class_count) / len(labels)).tolist()

    def fit_final_ensembles(self, without: Container[str], procedures: Procedures) -> dict[str, EnsembleWeights]:
        """Weight the models refitted on all samples, for which the outer folds serve as inner folds."""
        entries = self._calibration_entries
        rows = self.rows[entries]
        scores = {name: values[entries] for name, values in self._scores.items() if name not in without}
        return fit_ensembles(scores, self.training_labels[rows], len(np.unique(self.groups[rows])), procedures)

    def compute_final_threshold(self, ensemble: EnsembleWeights, goal: Goal) -> float | None:
        if goal.kind == "fixed":  # avoids a pass over the data on each slider change
            return goal.value
        if goal.kind == "likeliest":
            return None
        entries = self._calibration_entries
        repeats = self.repeat.max() + 1
        return goal.choose_threshold(
            ensemble.compute_probabilities(self._scores)[entries], self.training_labels[self.rows[entries]], repeats
        )

    def compute_final_rule_in_threshold(self, ensemble: EnsembleWeights, goal: Goal) -> float | None:
        return compute_rule_in_threshold(goal, partial(self.compute_final_threshold, ensemble))
