"""SHAP values for a study: each sample is explained by the model of the fold that held it out."""

from concurrent.futures import Future
from pathlib import Path

import numpy as np

from dxlab.execution.executor import get_shared_pool
from dxlab.explain.background import select_balanced_rows, select_quantile_rows
from dxlab.explain.explanation import Explanation
from dxlab.explain.shapley import (
    MAX_COLUMNS,
    assign_players,
    compute_column_influence,
    compute_exact_values,
    compute_shapley_values,
    format_pooled_name,
    select_top_columns,
)
from dxlab.model_selection.folds import exclude_held_out_groups
from dxlab.model_selection.plan import FINAL, format_split_key
from dxlab.storage.stored_study import StoredStudy
from dxlab.utils.errors import InputError, require_range
from dxlab.utils.files import write_atomically

MAX_SAMPLES = 200
_EVALUATION_BUDGET = 150_000  # for a whole study
_WIDE_TABLE_COLUMNS = 200  # with more columns, evaluations are slower and the budget shrinks
_SCREENED_ROWS = 16
_BRIEF_SAMPLES = 30
_MAX_EXACT_FEATURES = 12


def explain_study(study: StoredStudy, model: str, *, brief: bool = False, exact: bool = False) -> Explanation:
    """Explain a random sample of the first repeat. The result is cached in the study.

    `brief` uses only enough samples to rank the features, unless the full explanation is cached already.
    `exact` enumerates every subset of the features.
    """
    if not study.dataset.schema.names:
        raise InputError("SHAP is for tables. For images, use the model's grad_cam and feature_maps.")
    if exact:
        require_range("With `exact`, the number of features", len(study.dataset.schema.names), 1, _MAX_EXACT_FEATURES)
    study.require_model(model)
    path = study.store.get_explanation_path(model, "exact" if exact else None)
    if brief and not path.exists():
        path = study.store.get_explanation_path(model, "brief")
    if path.exists():
        return Explanation.from_file(path)
    size, width = study.dataset.matrix.shape
    columns = np.arange(width)
    if width > MAX_COLUMNS:
        influence = get_shared_pool().submit(_compute_influence, study.folder, model).result()
        columns = select_top_columns(influence)
    max_samples = _BRIEF_SAMPLES if brief else MAX_SAMPLES if width <= _WIDE_TABLE_COLUMNS else MAX_SAMPLES // 2
    rows = np.sort(np.random.default_rng(study.settings.seed).permutation(size)[:max_samples])
    evaluations = _EVALUATION_BUDGET * min(1, _WIDE_TABLE_COLUMNS / width)
    background = 4 if brief else int(np.clip(evaluations / (2 * len(rows) * len(columns)), 6, 40))
    explanation = _explain_rows(study, model, rows, columns, background, exact)
    write_atomically(path, explanation.to_bytes())
    return explanation


def explain_sample(study: StoredStudy, model: str, row: int) -> Explanation:
    """Explain the sample at index `row`, whether or not `explain_study` sampled it."""
    explanation = explain_study(study, model)
    if row not in explanation.rows:
        return _explain_rows(study, model, np.array([row]), explanation.columns, background_size=64)
    is_selected = explanation.rows == row
    return Explanation(
        explanation.rows[is_selected],
        explanation.columns,
        explanation.names,
        explanation.inputs[is_selected],
        explanation.values[is_selected],
        explanation.base[is_selected],
    )


def _explain_rows(
    study: StoredStudy, model: str, rows: np.ndarray, columns: np.ndarray, background_size: int, exact: bool = False
) -> Explanation:
    dataset, folds = study.dataset, study.assignments[0][rows]
    tasks: dict[int, Future] = {
        fold: get_shared_pool().submit(
            _explain_fold, study.folder, model, fold, rows[folds == fold], columns, background_size, exact
        )
        for fold in np.unique(folds).tolist()
    }
    values = np.empty((len(rows), len(columns), len(dataset.classes)))
    base = np.empty((len(rows), len(dataset.classes)))
    for fold, task in tasks.items():
        values[folds == fold], base[folds == fold] = task.result()
    pooled = format_pooled_name(dataset.matrix.shape[1])
    names = np.array([dataset.schema.features[column].name if column >= 0 else pooled for column in columns])
    inputs = np.where(columns >= 0, dataset.matrix[rows][:, columns], np.nan)
    return Explanation(rows, columns, names, inputs, values, base)


def _explain_fold(
    study_directory: Path, model: str, fold: int, rows: np.ndarray, columns: np.ndarray, size: int, exact: bool
) -> tuple[np.ndarray, np.ndarray]:
    study = StoredStudy(study_directory)
    dataset, rng = study.dataset, np.random.default_rng([study.settings.seed, fold])
    predictor = study.load_predictor(format_split_key(0, fold), study.require_finished().folds[fold].ensembles[model])
    training = np.flatnonzero(exclude_held_out_groups(study.assignments[0] == fold, dataset.groups))
    training_sample = dataset.matrix[rng.permutation(training)[:2_000]]
    background = training_sample[
        select_balanced_rows(
            training_sample[:, columns[columns >= 0]], predictor.predict_probabilities(training_sample), size
        )
    ]
    if exact:
        return compute_exact_values(predictor.predict_probabilities, dataset.matrix[rows], background)
    players = assign_players(columns, training_sample.shape[1])
    return compute_shapley_values(predictor.predict_probabilities, dataset.matrix[rows], background, players, rng)


def _compute_influence(study_directory: Path, model: str) -> np.ndarray:
    study = StoredStudy(study_directory)
    predictor, rng = study.load_predictor(FINAL, study.ensembles[model]), np.random.default_rng(study.settings.seed)
    rows = study.dataset.matrix[rng.permutation(len(study.dataset))[:2_000]]
    screened = rows[select_quantile_rows(predictor.predict_probabilities(rows), _SCREENED_ROWS)]
    return compute_column_influence(predictor.predict_probabilities, screened, rng)
