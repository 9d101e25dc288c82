"""Table preprocessing: imputation, Yeo-Johnson transform, selection, scaling, one-hot encoding, expand, polynomial."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Annotated, Any, ClassVar

import numpy as np

from dxlab.datasets.dataset import Dataset
from dxlab.datasets.preprocessor import PreparedData, Preprocessor
from dxlab.modalities.table.augmentation import augment_rows
from dxlab.modalities.table.feature_selection import rank_columns
from dxlab.modalities.table.power_transform import fit_powers
from dxlab.modalities.table.steps import TableSteps, compute_medians, compute_moments, list_category_codes
from dxlab.utils.errors import InputError, format_count, require_range
from dxlab.utils.serialization import Key

MAX_WIDTH = 100_000
MAX_MATRIX_VALUES = 300_000_000
ROW_STATISTICS = 7
_GRID_AUGMENT = 4  # as in the thesis's experiments


@dataclass(frozen=True, kw_only=True)
class TableRecipe(Preprocessor):
    scale: Annotated[bool, Key("scale")] = True
    unskew: Annotated[bool, Key("unskew")] = True
    select: Annotated[int, Key("select")] = 0  # how many columns to keep; 0 is all
    augment: Annotated[int, Key("augment")] = 1  # 1 is off
    expand: Annotated[bool, Key("expand")] = False
    polynomial: Annotated[int, Key("polynomial")] = 1  # 1 is off
    columns: Annotated[tuple[int, ...], Key("columns", since=5)] = ()  # the only features to read, if any
    kind: ClassVar[str] = "table"
    tag: ClassVar[str] = "table"

    def __post_init__(self) -> None:
        require_range("select", self.select, 0, MAX_WIDTH)
        require_range("augment", self.augment, 1, 20)
        require_range("polynomial", self.polynomial, 1, 5)

    def describe_steps(self) -> str:
        steps = {
            "Yeo-Johnson transform": self.unskew,
            f"best {format_count(self.select, 'feature')}": self.select,
            "scale": self.scale,
            f"augment ×{self.augment}": self.augment > 1,
            "expand": self.expand,
            f"polynomial {self.polynomial}": self.polynomial > 1,
        }
        return ", ".join(step for step, on in steps.items() if on) or "no preprocessing"

    def compute_shape(self, inputs: np.ndarray, is_category: np.ndarray) -> tuple[int, int]:
        """Return the training matrix's shape for all samples; with `select`, its upper bound."""
        widths = np.bincount(list_category_codes(inputs, is_category)[:, 0], minlength=len(is_category)) + ~is_category
        width = int(np.sort(widths)[-self.select :].sum()) + ROW_STATISTICS * self.expand
        return len(inputs) * self.augment, math.comb(width + self.polynomial, self.polynomial) - 1

    def count_values(self, dataset: Dataset) -> int:
        return math.prod(self.compute_shape(dataset.matrix, dataset.schema.is_category))

    def resolve_defaults(self, dataset: Dataset) -> "TableRecipe":
        """Return `self`. Raises `InputError` if the matrix would exceed the size limits."""
        rows, width = self.compute_shape(dataset.matrix, dataset.schema.is_category)
        if width > MAX_WIDTH or rows * width > MAX_MATRIX_VALUES:
            raise InputError(
                f"Preprocessing makes {rows:,} rows by {width:,} columns; the limits are {MAX_WIDTH:,} columns and "
                f"{MAX_MATRIX_VALUES:,} values. Lower the polynomial or augment degree, or ignore some columns."
            )
        return self

    def get_input_shape(self, dataset: Dataset) -> tuple[int, int, int]:
        return 1, 1, self.compute_shape(dataset.matrix, dataset.schema.is_category)[1]

    def get_grid_toggles(self) -> dict[str, tuple[Any, Any]]:
        return {
            "scale": (False, True),
            "augment": (1, self.augment if self.augment > 1 else _GRID_AUGMENT),
            "expand": (False, True),
            "polynomial": (1, max(2, self.polynomial)),
        }

    def normalize_for_trees(self) -> "TableRecipe":
        """Return the canonical recipe for trees, which `scale` affects only if columns are combined."""
        return self if self.expand or self.polynomial > 1 else replace(self, scale=True)

    def drop_transforms(self) -> "TableRecipe":
        return TableRecipe(scale=False, unskew=False, select=self.select, columns=self.columns)

    def select_features(self, columns: tuple[int, ...]) -> "TableRecipe":
        return replace(self, columns=columns, select=0)

    def fit(self, samples: Dataset, labels: np.ndarray, *, seed: int) -> TableSteps:
        return self.fit_rows(TrainingRows(samples.matrix, samples.schema.is_category, labels, seed, samples.groups))[0]

    def prepare_fold(
        self, dataset: Dataset, train: np.ndarray, labels: np.ndarray, seed: int, view: str
    ) -> PreparedData:
        return _prepare_cached(self, dataset, train.tobytes(), labels.astype(int).tobytes(), seed)

    def fit_rows(self, rows: "TrainingRows") -> tuple[TableSteps, np.ndarray, np.ndarray]:
        """Return the steps fitted on `rows`, and the training matrix and labels."""
        steps = rows.power_transform_steps if self.unskew else rows.imputation_steps
        if self.columns:
            steps = steps.select_columns(np.array(self.columns))
        elif self.select:
            steps = steps.select_columns(rows.ranking[: self.select])
        steps = replace(steps, expand=self.expand, polynomial=self.polynomial)
        if self.scale:
            steps = replace(steps, scale=compute_moments(steps.transform_numeric(rows.inputs)))
            if self.expand or self.polynomial > 1:
                steps = replace(steps, rescale=compute_moments(steps.transform(rows.inputs)))
        return steps, *self.augment_rows(steps, rows.inputs, rows.labels, rows.seed)

    def augment_rows(
        self, steps: TableSteps, inputs: np.ndarray, labels: np.ndarray, seed: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the transformed matrix and the labels: the original rows first, then the augmented rows."""
        inputs, labels = augment_rows(inputs, labels, self.augment, np.random.default_rng(seed))
        return steps.transform(inputs), labels


@dataclass(frozen=True, eq=False)
class TrainingRows:
    """Training rows, with cached fits that all recipes share."""

    inputs: np.ndarray
    is_category: np.ndarray
    labels: np.ndarray
    seed: int
    patients: np.ndarray | None = None  # by default each row is one patient

    @cached_property
    def imputation_steps(self) -> TableSteps:
        numeric, off = np.flatnonzero(~self.is_category), np.empty((0, 0))
        fill = compute_medians(self.inputs[:, numeric])
        categories = list_category_codes(self.inputs, self.is_category, self.patients)
        return TableSteps(
            numeric, fill, off, off, categories, expand=False, polynomial=1, rescale=off, rounds_shape=True
        )

    @cached_property
    def power_transform_steps(self) -> TableSteps:
        return replace(self.imputation_steps, powers=fit_powers(self.imputation_steps.transform_numeric(self.inputs)))

    @cached_property
    def ranking(self) -> np.ndarray:
        steps, x, _ = TableRecipe().fit_rows(self)
        return rank_columns(x, np.r_[steps.numeric, steps.categories[:, 0]], self.labels, self.seed)


@lru_cache(maxsize=1)
def _prepare_cached(recipe: TableRecipe, dataset: Dataset, train: bytes, labels: bytes, seed: int) -> PreparedData:
    """On large data each model is a separate task, and a worker's consecutive tasks share a training set."""
    steps, x, y = recipe.fit_rows(_get_training_rows(dataset, train, labels, seed))
    rest = ~np.frombuffer(train, bool)
    return PreparedData(steps, x, y, steps.transform(dataset.matrix[rest]) if rest.any() else x[:0])


@lru_cache(maxsize=2)
def _get_training_rows(dataset: Dataset, train: bytes, labels: bytes, seed: int) -> TrainingRows:
    rows = np.frombuffer(train, bool)
    is_category = dataset.schema.is_category
    return TrainingRows(
        dataset.matrix[rows], is_category, np.frombuffer(labels, int).copy(), seed, dataset.groups[rows]
    )
