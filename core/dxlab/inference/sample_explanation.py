"""The prediction and explanation for one new patient or image."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dxlab.datasets.schema import Schema
from dxlab.explain.shapley import (
    MAX_COLUMNS,
    assign_players,
    compute_column_influence,
    compute_shapley_values,
    format_pooled_name,
    select_top_columns,
)
from dxlab.inference.fitted_model import FittedModel
from dxlab.inference.prediction_batch import PredictionBatch, score_samples
from dxlab.utils.errors import InputError

_MAX_BACKGROUND_VALUES = 10_000
_CURVE_POINTS = 60


@dataclass(frozen=True, eq=False)
class ExplainedRow:
    batch: PredictionBatch
    base: np.ndarray  # by class
    columns: np.ndarray  # feature indices; -1 for the pooled minor ones
    values: np.ndarray  # shape (columns, classes); with `base`, they sum to the probabilities

    def to_frame(self, schema: Schema, positive: int = 1) -> pd.DataFrame:
        rows = []
        for column, shap in zip(self.columns, self.values[:, positive], strict=True):
            feature, value = schema.features[column], self.batch.values[0, column]
            if column < 0:
                rows.append((format_pooled_name(len(schema.features)), "", np.nan, shap))
            else:
                rows.append(
                    (feature.name, feature.format_value(value), value if feature.kind == "number" else np.nan, shap)
                )
        return pd.DataFrame(rows, columns=["column", "value", "number", "shap"])


@dataclass(frozen=True, eq=False)
class ExplainedImage:
    batch: PredictionBatch
    image: np.ndarray
    evidence: np.ndarray | None  # classes by height by width, where the model has a map
    method: str  # that of `evidence`


def explain_row(model: FittedModel, patient: dict[str, Any]) -> ExplainedRow:
    """Return SHAP values against a synthetic background, since a bundle holds no training rows."""
    batch = score_samples(model, patient)
    predict = model.predictor.predict_probabilities
    rng = np.random.default_rng(0)
    row, width = batch.values, batch.values.shape[1]
    background = model.reference.generate_synthetic_rows() if model.reference else np.full((1, width), np.nan)
    background = background[: max(4, _MAX_BACKGROUND_VALUES // width)]
    columns = np.arange(width)
    if width > MAX_COLUMNS:
        columns = select_top_columns(compute_column_influence(predict, row, rng, background[:1]))
    values, base = compute_shapley_values(predict, row, background, assign_players(columns, width), rng)
    return ExplainedRow(batch, base, columns, values[0])


def explain_image(model: FittedModel, source: Any) -> ExplainedImage:
    """Explain the first image in `source`."""
    from dxlab.modalities.image import evidence

    with model.read_source(source) as new:
        first, maps, method = new.inputs[:1], None, ""
        if member := evidence.get_explained_member(model.predictor):
            steps, method = evidence.get_pixel_steps(member), evidence.get_method_name(member)
            coarse_maps = evidence.compute_evidence_maps(member, first)[0]
            maps = np.stack([steps.project_map(each, first.records[0], first.channels) for each in coarse_maps])
        return ExplainedImage(score_samples(model, new), first.records[0].read_values(first.channels), maps, method)


def compute_feature_curve(model: FittedModel, row: np.ndarray, column: int) -> tuple[np.ndarray, np.ndarray]:
    """Return values of the feature `column`, and the encoded `row`'s probabilities with each in place of its own.

    The values span the training range, or are the indices of the categories.
    """
    feature, own = model.schema.features[column], row[column]
    if feature.categories is not None:
        values = np.arange(len(feature.categories), dtype=float)
    elif model.reference is None or not np.isfinite(quantiles := model.reference.quantiles[:, column]).all():
        raise InputError("This bundle does not record the feature's range. Export it again from its study.")
    else:
        values = np.linspace(quantiles[0], quantiles[-1], _CURVE_POINTS)
        values = np.r_[values.round() if (quantiles % 1 == 0).all() else values, quantiles, own]
        values = np.unique(values[np.isfinite(values)])
    rows = row[None].repeat(len(values), axis=0)
    rows[:, column] = values
    return values, model.predictor.predict_probabilities(rows)
