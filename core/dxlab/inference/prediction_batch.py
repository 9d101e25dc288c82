"""A batch of new samples with their probabilities, and flags."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from dxlab.inference.decisions import build_decision_columns, build_probability_columns, describe_undecided
from dxlab.inference.fitted_model import FittedModel
from dxlab.io.tables.column import ID_NOTATION
from dxlab.io.tables.layout import deduplicate_names
from dxlab.io.tables.read_options import ReadOptions
from dxlab.io.tables.table import Table
from dxlab.metrics.thresholds import decide_classes
from dxlab.utils.errors import format_count, format_list
from dxlab.utils.value_parsing import match_pattern

_NOT_PLAIN_NUMBER = rf"[^\d.,eE+-]|\d{{16}}|{ID_NOTATION}"  # or one that may be an id
_MAX_LISTED_COLUMNS = 5


@dataclass(frozen=True, eq=False)
class PredictionBatch:
    name: str
    predictions: pd.DataFrame  # `sample`, the probabilities, `decision` and `predicted_class`
    probabilities: np.ndarray
    columns: list[str]  # the features, or summary statistics of images
    values: np.ndarray  # shape (samples, columns)
    flag_masks: dict[str, np.ndarray]  # by flag kind; shape (samples, columns)
    fingerprints: np.ndarray
    extras: Table | None  # the columns that are not features
    reading_notes: list[str]
    is_withheld: np.ndarray  # by sample: too many features are missing for a decision
    flag_descriptions: dict[str, tuple[str, str]]  # by flag kind: what was found, and its consequence
    warning: str | None  # on what the samples lack; it is also the first of `reading_notes`
    locations: pd.DataFrame | None = None  # `field`, `x` and `y`, if any sample was cut from a field
    empty_patients: Sequence[str] = ()  # whose fields hold no cell
    prevalence: float | None = None  # that of the column `risk`

    def __len__(self) -> int:
        return len(self.predictions)

    def add_risk(self, model: FittedModel, prevalence: float | None) -> "PredictionBatch":
        """Return the batch with the column `risk` at `prevalence`, unless that is None."""
        if prevalence is None:
            return self
        predictions = self.predictions.assign(risk=model.compute_risk(self.probabilities, prevalence))
        return replace(self, predictions=predictions, prevalence=prevalence)

    @cached_property
    def flags(self) -> np.ndarray:
        """Shape (samples,): each sample's flags as text."""
        words = describe_undecided(np.isnan(self.probabilities[:, 0]), self.is_withheld)
        for kind, mask in self.flag_masks.items():
            rows = np.flatnonzero(mask.any(axis=1))
            packed = np.ascontiguousarray(np.packbits(mask[rows], axis=1))
            _, first, pattern = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), True, True)
            phrases = np.array([f"{kind}: {self._format_columns(mask[row])}" for row in rows[first]], object)
            words[rows] += np.where(words[rows] == "", "", "; ").astype(object) + phrases[pattern]
        return words

    @property
    def notes(self) -> list[str]:
        """How the data was read, and the count of each flag."""
        notes = list(self.reading_notes)
        if self.is_withheld.any():
            notes.append(
                f"No decision for {self.is_withheld.sum():,} of {format_count(len(self), 'sample')}: "
                "all or most of the "
                "important features are missing, so the probability rests on imputed values."
            )
        for kind, mask in self.flag_masks.items():
            if mask.any():
                counts = mask.sum(axis=0)
                worst = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
                where = ", ".join(
                    f"{format_list([self.columns[c]])} ({counts[c]:,})" for c in worst[:_MAX_LISTED_COLUMNS]
                )
                more = f" and {len(worst) - _MAX_LISTED_COLUMNS:,} more" if len(worst) > _MAX_LISTED_COLUMNS else ""
                proportion = f"{mask.any(axis=1).sum():,} of {format_count(len(self), 'sample')}"
                finding, consequence = self.flag_descriptions[kind]
                notes.append(f"{finding}, in {proportion}: {where}{more}. {consequence}")
        return notes

    @cached_property
    def table(self) -> pd.DataFrame:
        """The predictions, each sample's flags, and the file's other columns."""
        own = self.predictions.assign(flags=self.flags)
        if self.extras is None:
            return own
        extras = self.extras.to_frame()
        for name, column in self.extras.columns.items():
            # Remarks and free text are passed on as typed, and not as training would take them.
            if column.cells is not None and (
                column.kind != "number"
                or len(column.non_numeric_rows)
                or match_pattern(column.cells, _NOT_PLAIN_NUMBER).any()
            ):
                extras[name] = column.cells.to_pandas()
            elif (
                extras[name].dtype.kind == "f"
                and (np.nan_to_num(column.numbers).clip(-1e15 - 0.5, 1e15 + 0.5) % 1 == 0).all()
            ):
                extras[name] = extras[name].astype("Int64")
        return pd.concat([own, extras], axis=1).set_axis(deduplicate_names([*own, *extras]), axis=1)

    def _format_columns(self, mask: np.ndarray) -> str:
        indices = np.flatnonzero(mask)
        more = f" and {len(indices) - _MAX_LISTED_COLUMNS:,} more" if len(indices) > _MAX_LISTED_COLUMNS else ""
        return ", ".join(self.columns[index] for index in indices[:_MAX_LISTED_COLUMNS]) + more


def score_samples(
    model: FittedModel, source: Any, reading: ReadOptions | None = None, labels: Any = None
) -> PredictionBatch:
    """Read `source` as `FittedModel.read_source` does, and return its probabilities, decisions and flags."""
    with model.read_source(source, reading, labels) as new:
        if warning := model.adapter.check_samples(model, new):
            new.notes.insert(0, warning)  # first, since pages show only the first few notes
        probabilities = model.compute_probabilities(new.inputs, new.notes)
        is_withheld = model.find_withheld(new.inputs)
        decisions = decide_classes(probabilities, model.threshold, model.goal.positive)
        is_filtered = np.isnan(probabilities[:, 0])
        predictions = {
            "sample": new.names,
            **build_probability_columns(probabilities, model.class_names),
            **build_decision_columns(decisions, model.classes_, model.class_titles, is_filtered, is_withheld),
            **model.build_risk_columns(probabilities, is_withheld, None),
        }
        measurements = model.adapter.measure_samples(model, new)
        return PredictionBatch(
            name=new.name,
            predictions=pd.DataFrame(predictions),
            probabilities=probabilities,
            columns=measurements.columns,
            values=measurements.values,
            flag_masks=measurements.flags,
            fingerprints=model.adapter.compute_fingerprints(model.schema, new.inputs),
            extras=measurements.extras,
            reading_notes=new.notes,
            is_withheld=is_withheld,
            flag_descriptions=model.adapter.flag_descriptions,
            warning=warning,
            locations=measurements.locations,
            empty_patients=measurements.empty_patients,
        )
