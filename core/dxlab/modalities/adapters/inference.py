"""What scoring new samples needs from a modality."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, Protocol, TypeVar

import numpy as np
import pandas as pd

from dxlab.datasets.dataset import Dataset
from dxlab.datasets.modality import Adapter
from dxlab.datasets.schema import Samples, SamplesT, Schema
from dxlab.execution.executor import LocalPool, get_shared_pool
from dxlab.io.tables.read_options import ReadOptions
from dxlab.io.tables.reading import parse_table, read_table
from dxlab.io.tables.reshaping import Reshaping
from dxlab.io.tables.table import Table
from dxlab.modalities.adapters.reference import Reference
from dxlab.models.pipeline import Predictor
from dxlab.utils.errors import InputError

# The flags that pages show. A modality may add its own.
MISSING_FLAG = "missing"
UNSEEN_CATEGORY_FLAG = "unseen category"
OUT_OF_RANGE_FLAG = "outside the training range"
ATYPICAL_IMAGE_FLAG = "unlike the training images"
DIRECTORY_COLUMN = "directory"  # of new images whose directories are not named like classes

SchemaT = TypeVar("SchemaT", bound=Schema)


class ModelState(Protocol):
    """The part of a fitted model that adapters read."""

    @property
    def schema(self) -> Schema: ...
    @property
    def class_indices(self) -> dict[str, int]: ...
    @property
    def predictor(self) -> Predictor: ...
    @property
    def reference(self) -> Reference | None: ...
    @property
    def about(self) -> Mapping[str, Any]: ...
    @property
    def feature_importance(self) -> np.ndarray: ...


@dataclass(frozen=True, eq=False)
class Uploads:
    files: tuple[tuple[str, bytes], ...]
    reading: ReadOptions | None = None
    labels: tuple[str, bytes] | None = None
    labels_sheet: str | None = None  # of `labels`, or else of the one file

    @property
    def name(self) -> str:
        return self.files[0][0] if len(self.files) == 1 else f"{len(self.files):,} uploaded files"


@dataclass(frozen=True, eq=False)
class NewSamples(Generic[SamplesT]):
    name: str
    names: np.ndarray
    inputs: SamplesT
    notes: list[str]
    # All columns of the file. Lazy, because predicting alone does not need them.
    table: Callable[[], Table | None] = lambda: None


@dataclass(frozen=True, eq=False)
class Measurements:
    """What is compared with a model's `Reference`, for flags and for the shift."""

    columns: list[str]
    values: np.ndarray  # shape (samples, columns)
    extras: Table | None  # the source's columns that are not features
    flags: dict[str, np.ndarray] = field(default_factory=dict)  # by flag: a mask of the shape of `values`
    locations: pd.DataFrame | None = None  # of the samples that were cut from larger images
    empty_patients: Sequence[str] = ()  # whose images hold no sample


class InferenceAdapter(Adapter, Generic[SchemaT, SamplesT]):
    """A modality must implement `read_samples`. By default there is no reference, flag or withheld decision."""

    module_name = "inference"
    flag_descriptions: ClassVar[dict[str, tuple[str, str]]] = {}  # by flag: what was found, and its consequence

    def read_samples(
        self, source: Any, schema: SchemaT, reading: ReadOptions, labels: Table | None
    ) -> NewSamples[SamplesT]:
        """Encode `source`, which is a path, `Uploads` or an object in memory. `labels` is a second table, if any."""
        raise InputError(f"The modality '{schema.modality.name}' has no reader for new samples.")

    @contextmanager
    def open_samples(
        self, source: Any, schema: SchemaT, reading: ReadOptions, labels: Table | None
    ) -> Iterator[NewSamples[SamplesT]]:
        """Override this if the samples need temporary files."""
        yield self.read_samples(source, schema, reading, labels)

    def prepare_samples(self, model: ModelState, samples: NewSamples[SamplesT]) -> NewSamples[SamplesT]:
        """Return the samples as `model` takes them, where that depends on more than its schema."""
        return samples

    def check_samples(self, model: ModelState, samples: NewSamples[SamplesT]) -> str | None:
        """Return a warning, or raise `InputError`, if `samples` lack something that the model was trained with."""
        return None

    def encode_dataset(self, dataset: Dataset, schema: SchemaT) -> Samples:
        """Return the inputs of a study's test set, encoded for its model's `schema`."""
        return dataset.inputs

    def build_probe(self, schema: SchemaT) -> SamplesT | None:
        """Return one synthetic sample, which tests an uploaded bundle."""
        return None

    def get_pool(self) -> LocalPool:
        """Return the workers that score new samples."""
        return get_shared_pool()

    def build_reference(self, dataset: Dataset) -> Reference | None:
        return None

    def measure_samples(self, model: ModelState, samples: NewSamples[SamplesT]) -> Measurements:
        return Measurements([], np.empty((len(samples.names), 0)), samples.table())

    def compute_fingerprints(self, schema: SchemaT, inputs: SamplesT) -> np.ndarray:
        """Return a uint64 for each sample, equal for duplicates. A reference stores them, so they must not change."""
        return schema.find_duplicates(inputs).astype(np.uint64)

    def group_duplicates(self, values: np.ndarray, fingerprints: np.ndarray) -> np.ndarray:
        """Return an integer for each sample, equal for duplicates. `values` are those of `measure_samples`."""
        return fingerprints

    def find_training_duplicates(self, training: Dataset, columns: list[str], values: np.ndarray) -> np.ndarray | None:
        """Return which samples are in `training`, or None if unknown. Called if the reference has no fingerprints."""
        return None

    def estimate_importance(self, model: ModelState) -> np.ndarray:
        """Return a weight for each of the schema's features."""
        return np.ones(len(model.schema.features)) / max(1, len(model.schema.features))

    def find_withheld(self, model: ModelState, inputs: SamplesT) -> np.ndarray:
        """Return a mask of shape (samples,), true where too much is missing for a decision."""
        return np.zeros(len(inputs), bool)


def read_source_table(
    source: Any, reading: ReadOptions, expected: Sequence[str] = (), reshaping: Reshaping | None = None
) -> Table:
    if isinstance(source, Table):
        return source
    if not isinstance(source, Uploads):
        return read_table(source, options=reading, expected=expected, reshaping=reshaping)
    if len(source.files) > 1:
        raise InputError("This model takes one table. Upload a single file.")
    return parse_table(source.files[0][1], source.name, options=reading, expected=expected, reshaping=reshaping)
