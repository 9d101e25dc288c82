"""A fitted model with all that it needs to score new patients."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, TypeVar

import numpy as np

from dxlab.datasets.classes import index_class_names, infer_value_labels
from dxlab.datasets.dataset import Dataset
from dxlab.datasets.schema import Samples, Schema
from dxlab.inference.decisions import FILTERED, get_class_codes
from dxlab.io.tables.read_options import ReadOptions
from dxlab.metrics.screening import shift_prevalence
from dxlab.metrics.thresholds import Goal, assign_zones
from dxlab.modalities.adapters.inference import InferenceAdapter, NewSamples, Uploads, read_source_table
from dxlab.modalities.adapters.reference import Reference
from dxlab.models.pipeline import Predictor
from dxlab.utils.errors import InputError, prefix_errors

ModelT = TypeVar("ModelT", bound="FittedModel")


@dataclass(frozen=True, repr=False)
class FittedModel:
    """What scoring, validation and export take. The public `Model` adds the methods that call them."""

    name: str
    schema: Schema
    class_names: tuple[str, ...]
    predictor: Predictor
    goal: Goal
    threshold: float | None  # None where the likeliest class decides
    about: dict[str, Any]  # the recipe, the held-out scores and the library versions
    reference: Reference | None = None  # formats 1 and 2 have none
    training: Dataset | None = None  # where it comes from a study; never saved
    rule_in_threshold: float | None = None  # where `goal` has a second one

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r}, classes {self.class_names}, threshold {self.threshold})"

    @property
    def adapter(self) -> InferenceAdapter:
        return InferenceAdapter.get(self.schema.modality)

    @property
    def class_titles(self) -> tuple[str, ...]:
        """The display name of each class, in the order of `class_names`."""
        return tuple(self.about.get("class_titles", self.class_names))

    @property
    def value_labels(self) -> dict[str, int]:
        """The class index of each value that the training target had, or `EXCLUDED` for a dropped one."""
        return self.about.get("value_labels") or infer_value_labels(self.class_names)  # since format 7

    @property
    def class_indices(self) -> dict[str, int]:
        """`value_labels` and the classes' names and titles, keyed by normalized text."""
        return index_class_names(self.value_labels, self.class_names, self.class_titles)

    @property
    def members_with_rows(self) -> list[str]:
        """The names of the ensemble's members that store training rows."""
        return [
            name for name, member in self.predictor.members.items() if member.fitted_estimator.count_training_rows()
        ]

    @property
    def classes_(self) -> np.ndarray:
        """Shape (classes,): 0 and 1 for two classes, and the class names for more."""
        return get_class_codes(self.class_names)

    @property
    def feature_names_in_(self) -> np.ndarray:
        """Shape (features,): the columns that the model reads. Empty for images."""
        return np.array(self.schema.names, dtype=object)

    @cached_property
    def feature_importance(self) -> np.ndarray:
        """Shape (features,), summing to 1 if there are any. It decides which missing values matter."""
        return self.adapter.estimate_importance(self)

    def describe_rule(self) -> str:
        """Return the decision rule as a phrase, with the threshold if there is one."""
        return self.goal.describe_rule(self.threshold, self.class_titles)

    def compute_risk(self, probabilities: np.ndarray, prevalence: float) -> np.ndarray:
        """Return the probability of the class `goal.positive` among people of whom the fraction `prevalence` has it.

        `probabilities` has shape (samples, classes). It assumes that each class looks as it did in training.
        """
        if not (isinstance(prevalence, Real) and 0 < float(prevalence) < 1):
            raise InputError(f"`prevalence` must be a fraction between 0 and 1, as 0.02 for 2%; received {prevalence}.")
        return shift_prevalence(probabilities[:, self.goal.positive], self.get_prevalence(), prevalence)

    def get_prevalence(self) -> float:
        """Return the prevalence of the class `goal.positive` at which the probabilities hold."""
        about = self.about
        if "calibration_fractions" in about:
            return about["calibration_fractions"][self.goal.positive]
        if "counts" not in about or about.keys() & {"recalibrated", "matched_samples"}:  # before format 6
            raise InputError("This bundle does not record its prevalence. Export or recalibrate it again.")
        return about["counts"][self.goal.positive] / sum(about["counts"])

    def build_risk_columns(
        self, probabilities: np.ndarray, is_undecided: np.ndarray, prevalence: float | None
    ) -> dict[str, np.ndarray]:
        """Return `zone` if the model has two thresholds, and `risk` if `prevalence` is given."""
        columns = {}
        if self.rule_in_threshold is not None:
            probability = np.where(is_undecided, np.nan, probabilities[:, self.goal.positive])
            columns["zone"] = assign_zones(probability, self.threshold, self.rule_in_threshold)
        if prevalence is not None:
            columns["risk"] = self.compute_risk(probabilities, prevalence)
        return columns

    @contextmanager
    def read_source(self, source: Any, reading: ReadOptions | None = None, labels: Any = None) -> Iterator[NewSamples]:
        """Encode `source` for this model. Temporary files last as long as the block, so no patient data remains."""
        sheet = None
        if isinstance(source, Uploads):
            reading, sheet = source.reading, source.labels_sheet
            labels = Uploads((source.labels or source.files[0],)) if source.labels or sheet else None
        with prefix_errors(labels):
            label_table = None if labels is None else read_source_table(labels, ReadOptions(sheet=sheet))
        with prefix_errors(source.name if isinstance(source, Uploads) else source):
            if isinstance(source, NewSamples):
                yield source
                return
            with self.adapter.open_samples(source, self.schema, reading or ReadOptions(), label_table) as new:
                yield self.adapter.prepare_samples(self, new)

    @contextmanager
    def open_samples(self, samples: Any) -> Iterator[NewSamples]:
        """Read `samples` as `read_source` does, and check that they have what this model needs, such as masks."""
        with self.read_source(samples) as new:
            if warning := self.adapter.check_samples(self, new):
                warnings.warn(warning, stacklevel=4)  # past contextlib and the calling method
            yield new

    def compute_probabilities(self, inputs: Samples, notes: list[str] | None = None) -> np.ndarray:
        """Return shape (samples, classes) for encoded `inputs`. Filtered samples get NaN, and a line in `notes`."""
        probabilities = self.predictor.predict_probabilities(inputs)
        is_filtered = ~self.predictor.compute_filter_mask(inputs)
        probabilities[is_filtered] = np.nan
        if notes is not None and is_filtered.any():
            notes.append(
                f"The activity filter drops {is_filtered.sum():,} of {len(inputs):,} cells; "
                f"they are marked '{FILTERED}'."
            )
        return probabilities

    def find_withheld(self, inputs: Samples) -> np.ndarray:
        """Return a mask of shape (samples,) over encoded `inputs`, true where too much is missing for a decision."""
        return self.adapter.find_withheld(self, inputs)
