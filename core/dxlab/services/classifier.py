"""`Classifier`: the procedure `auto` for tables, as a scikit-learn estimator."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_consistent_length
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted, check_X_y, validate_data

from dxlab.datasets.dataset import Dataset
from dxlab.datasets.schema import Feature
from dxlab.grouping.folds import DEFAULT_FOLDS, assign_folds
from dxlab.io.tables.column import Column
from dxlab.io.tables.formats.source import Content
from dxlab.io.tables.frames import parse_frame_columns
from dxlab.io.tables.read_options import ReadOptions
from dxlab.metrics.calibration import fit_ensembles
from dxlab.modalities.table.recipe import TableRecipe
from dxlab.modalities.table.schema import TableSchema, create_feature, encode_column
from dxlab.model_selection.fitting import fit_models
from dxlab.model_selection.folds import choose_repeat_count
from dxlab.model_selection.plan import FINAL, TrainingSet, draw_inner_folds, format_split_key
from dxlab.model_selection.settings import Settings
from dxlab.models.pipeline import FittedPipeline, Predictor
from dxlab.models.registry import AUTO, choose_models, get_estimator
from dxlab.utils.errors import InputError, format_count, format_list, require_range


class Classifier(ClassifierMixin, BaseEstimator):
    """Fits the models in folds by patient, and weights and calibrates them on their held-out predictions.

    It runs no data checks and computes no score of its own; `dxlab.train` does both.

    Args:
        models: Names of table models; by default, those of `dxlab.train`.
        recipe: The preprocessing; by default, `TableRecipe()`.
        folds, repeats, seed: As in `dxlab.train`.
        n_jobs: The number of processes, as in joblib.

    Attributes:
        classes_: The labels of `y`, sorted.
        weights_: Each model's fraction of the ensemble.
    """

    def __init__(
        self,
        models: str | Sequence[str] | None = None,
        *,
        recipe: TableRecipe | None = None,
        folds: int = DEFAULT_FOLDS,
        repeats: int | None = None,
        seed: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.models = models
        self.recipe = recipe
        self.folds = folds
        self.repeats = repeats
        self.seed = seed
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: Any, y: Any, groups: Any = None) -> "Classifier":
        """`X` has shape (samples, features); a data frame may have text columns. `groups` names the patients."""
        if isinstance(X, pd.DataFrame):
            validate_data(self, X, skip_check_array=True)
            self.schema_, matrix = _infer_schema(X)
            matrix, y = check_X_y(matrix, y, ensure_all_finite="allow-nan")
        else:
            matrix, y = validate_data(self, X, y, dtype=float, ensure_all_finite="allow-nan")
            self.schema_ = TableSchema(tuple(Feature(str(index), None) for index in range(matrix.shape[1])))
        check_classification_targets(y)
        check_consistent_length(y, groups)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if groups is not None and pd.isna(np.asarray(groups)).any():
            raise InputError("`groups` must name a patient for every sample; received a missing value.")
        titles = tuple(map(str, self.classes_))
        rows = np.arange(len(y))
        patients = rows if groups is None else pd.factorize(np.asarray(groups))[0]
        self.predictor_ = self._fit_ensemble(
            Dataset("X", self.schema_, matrix, labels, titles, titles, "y", rows, patients)
        )
        self.weights_ = self.predictor_.ensemble.fractions
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return calibrated probabilities of shape (samples, classes), in the order of `classes_`."""
        check_is_fitted(self, "predictor_")
        if isinstance(X, pd.DataFrame):
            validate_data(self, X, reset=False, skip_check_array=True)
            matrix = _encode_frame(self.schema_, X)
        elif self.schema_.is_category.any():
            raise InputError(f"`X` must be a data frame, since it has text columns; received {type(X).__name__}.")
        else:
            matrix = validate_data(self, X, reset=False, dtype=float, ensure_all_finite="allow-nan")
        return self.predictor_.predict_probabilities(matrix)

    def predict(self, X: Any) -> np.ndarray:
        """Return the most probable of `classes_` for each sample."""
        probabilities = self.predict_proba(X)
        return self.classes_[probabilities.argmax(axis=1)]

    def _fit_ensemble(self, dataset: Dataset) -> Predictor:
        labels, groups = dataset.labels, dataset.groups
        patient_count = len(np.unique(groups))
        if len(dataset.classes) < 2 or patient_count < 2:
            found = f"{len(dataset.classes)} class(es) in {format_count(patient_count, 'sample')} or patients"
            raise InputError(f"Fitting needs two classes and two patients; received {found}.")
        repeats = choose_repeat_count(dataset) if self.repeats is None else self.repeats
        require_range("`folds`", self.folds, 2, 100)
        require_range("`repeats`", repeats, 1, 100)
        names = self.models if isinstance(self.models, Iterable) else [self.models]
        if self.models is not None and not all(isinstance(each, str) for each in names):
            raise InputError("`models` must hold names. `dxlab.train` also takes scikit-learn classifiers.")
        models = choose_models(self.models, dataset.kind)
        settings = Settings(
            recipe=(self.recipe or TableRecipe()).resolve_defaults(dataset),
            models=models,
            folds=min(self.folds, patient_count),
            repeats=repeats,
            seed=self.seed,
            split_by=None,
            networks={name: each for name in models if (each := get_estimator(name, dataset.kind).architecture)},
            grid=False,
            selection_sizes=(),
            search=None,
            spaces={},
            is_row_free=True,
        )
        masks: dict[str, np.ndarray] = {}
        for repeat, rng in enumerate(np.random.default_rng(self.seed).spawn(repeats)):
            folds = assign_folds(labels, groups, settings.folds, rng)
            masks |= {format_split_key(repeat, fold): folds != fold for fold in np.unique(folds)}
        candidates = [each for name, each in settings.candidates.items() if name not in settings.compared_only]
        # A study's inner fits serve only its score, so they are left out here.
        *fits, final = Parallel(self.n_jobs)(
            delayed(fit_models)(
                dataset,
                TrainingSet(
                    key,
                    train,
                    tuple(draw_inner_folds(key, train, labels, groups, [self.seed]) if settings.networks else ()),
                ),
                candidates,
                seed=self.seed,
                keep=key == FINAL,
            )
            for key, train in (masks | {FINAL: np.ones(len(labels), bool)}).items()
        )
        failures = {name: fit for each in (*fits, final) for name, fit in each.items() if isinstance(fit, str)}
        if len(failures) == len(final):
            raise InputError(f"No model could be fitted. {next(iter(failures.values()))}")
        for name, reason in failures.items():
            warnings.warn(f"The model '{name}' failed and is left out. {reason}", stacklevel=3)
        scores = {name: np.concatenate([each[name].scores for each in fits]) for name in final if name not in failures}
        held_out_labels = np.concatenate([labels[~train] for train in masks.values()])
        ensemble = fit_ensembles(scores, held_out_labels, patient_count, settings.procedures)[AUTO]
        return Predictor({name: FittedPipeline.from_bytes(final[name].member) for name in ensemble.weights}, ensemble)


def _convert_booleans(frame: pd.DataFrame, is_category: np.ndarray) -> pd.DataFrame:
    """Return `frame` with True as 1 and False as 0, as in scikit-learn, except in the columns of `is_category`."""
    frame = frame.copy(deep=False)
    for index in np.flatnonzero(~is_category):
        if pd.api.types.infer_dtype(values := frame.iloc[:, index]) == "boolean":
            frame.isetitem(index, values.astype("boolean").astype(float))
    return frame


def _encode_frame(schema: TableSchema, frame: pd.DataFrame) -> np.ndarray:
    """Return shape (samples, features), and warn of the categories that `schema` lacks."""
    encoded = []
    for feature, column in zip(
        schema.features, _parse_columns(_convert_booleans(frame, schema.is_category)), strict=True
    ):
        encoded.append(encode_column(feature, column))
        if feature.categories is not None and len(unseen := column.categories[np.isnan(encoded[-1])].dropna().unique()):
            message = (
                f"Column '{feature.name}' of `X` has categories that count as missing, since `fit` did not see them"
            )
            warnings.warn(f"{message}: {format_list(unseen)}.", stacklevel=3)
    return np.column_stack(encoded)


def _parse_columns(frame: pd.DataFrame) -> list[Column]:
    """Read each column as `dxlab.load` does, without reshaping the table."""
    content = Content(frame, "a data frame", has_native_numbers=True)
    return parse_frame_columns(frame, content, ReadOptions(), ())[1]


def _infer_schema(frame: pd.DataFrame) -> tuple[TableSchema, np.ndarray]:
    """Return the schema and the matrix. The dtype decides where it can, and otherwise the text."""
    frame = _convert_booleans(frame, np.zeros(frame.shape[1], bool))
    rows, features, values = np.arange(len(frame)), [], []
    for dtype, column in zip(frame.dtypes, _parse_columns(frame), strict=True):
        if isinstance(dtype, pd.CategoricalDtype):
            column = replace(column, declared="category")
        elif dtype.kind in "iuf":
            column = replace(column, declared="number")
        if dtype.kind in "mM" or column.kind == "date":
            raise InputError(f"Column '{column.name}' of `X` holds dates or durations. Convert it to numbers.")
        features.append(create_feature(column, rows, rows))
        values.append(encode_column(features[-1], column))
    return TableSchema(tuple(features)), np.column_stack(values)
