"""Logistic regression on the embeddings of a frozen pretrained backbone."""

from dataclasses import dataclass, replace
from typing import Protocol, cast

import numpy as np

from dxlab.datasets.dataset import Dataset
from dxlab.datasets.preprocessor import FittedPreprocessor, PreparedData, Preprocessor
from dxlab.models.classical import linear
from dxlab.models.estimator import Estimator, TrainingData, get_palette_colour
from dxlab.models.fitted_estimator import FittedEstimator, FittedLinearModel, subsample_rows
from dxlab.models.networks.network_estimator import KERAS_BYTES
from dxlab.models.neural import presets
from dxlab.models.neural.architecture import Architecture
from dxlab.models.neural.backbone_specs import BACKBONES
from dxlab.models.neural.embedding import Embedder
from dxlab.models.resources import FITS_PER_FOLD, FITS_PER_TRIAL, ResourceEstimate, Workload

MAX_HEAD_ROWS = 20_000
_TOTAL_PRIOR_VARIANCE = 20.0  # of a logit, shared equally among the standardised features
_BACKBONE_LOAD_SECONDS = 6.0
_SECONDS_PER_MULTIPLICATION = 3e-11
_BYTES_PER_PARAMETER = 5 * 4  # Keras, the ONNX graph and its session hold copies
_BYTES_PER_VALUE = 4 * 4
_LOGISTIC = linear.ESTIMATORS["logistic"]


class _BackbonePreprocessor(Protocol):
    backbone_size: tuple[int, int] | None

    def build_backbone_steps(self, dataset: Dataset) -> tuple[FittedPreprocessor, tuple[int, int, int]]:
        """Return steps that depend on no sample, and the shape of one image after them."""


@dataclass(frozen=True, kw_only=True)
class FrozenBackboneEstimator(Estimator):
    backbone: Architecture
    view: str = "image"

    def build_embedder(self, dataset: Dataset, preprocessor: Preprocessor) -> Embedder:
        recipe = cast(_BackbonePreprocessor, preprocessor)
        steps, shape = recipe.build_backbone_steps(dataset)
        least_side = min(recipe.backbone_size) if recipe.backbone_size else self.backbone.least_side
        return Embedder(steps, replace(self.backbone, least_side=least_side), shape)

    def prepare_data(self, data: TrainingData, preprocessor: Preprocessor) -> PreparedData:
        def embed_dataset() -> PreparedData:
            embedder = self.build_embedder(data.dataset, preprocessor)
            matrix = embedder.compute_embeddings(data.dataset.inputs)
            return PreparedData(embedder.steps, matrix[data.train], data.labels, matrix[~data.train])

        return data.get_cached((preprocessor, self.backbone), embed_dataset)

    def finalize_estimator(
        self, fitted: FittedEstimator, data: TrainingData, preprocessor: Preprocessor
    ) -> FittedEstimator:
        assert isinstance(fitted, FittedLinearModel)
        return self.build_embedder(data.dataset, preprocessor).attach_head(fitted)

    def estimate_resources(self, workload: Workload) -> ResourceEstimate:
        backbone = replace(self.backbone, least_side=min(workload.backbone_shape[:2]))
        layers = backbone.describe_layers(workload.backbone_shape, workload.class_count)
        width = int(layers["values"].iloc[-2])
        seconds = self.runtime.estimate_seconds(workload.sample_count, width, 2)
        return ResourceEstimate(
            fit_seconds=FITS_PER_FOLD * seconds,
            trial_seconds=FITS_PER_TRIAL * seconds,
            setup_seconds=_BACKBONE_LOAD_SECONDS,
            shared_seconds=_SECONDS_PER_MULTIPLICATION * float(layers["multiplications"].sum()) * workload.sample_count,
            memory=KERAS_BYTES
            + _BYTES_PER_PARAMETER * float(layers["parameters"].sum())
            + _BYTES_PER_VALUE * workload.sample_count * width,
        )


def fit_head(x: np.ndarray, y: np.ndarray, seed: int, *, c: float | None = None) -> FittedLinearModel:
    """Logistic regression on standardised features, with the standardising folded into its weights."""
    x, y = subsample_rows(x, y, MAX_HEAD_ROWS, seed)
    mean, std = x.mean(axis=0), x.std(axis=0)
    std += 0.1 * std.mean() + 1e-12  # avoids amplifying a near-constant feature
    fitted = linear.fit_logistic((x - mean) / std, y, seed, c=c or _TOTAL_PRIOR_VARIANCE / x.shape[1])
    weights = fitted.weights / std[:, None].astype(float)
    return FittedLinearModel(weights, fitted.bias - mean @ weights)


ESTIMATORS = {
    f"{name}_frozen": FrozenBackboneEstimator(
        title=f"{backbone.title}, frozen",
        colour=get_palette_colour(index),
        fit=fit_head,
        space=_LOGISTIC.space,
        runtime=_LOGISTIC.runtime,
        max_rows=MAX_HEAD_ROWS,
        library=_LOGISTIC.library,
        backbone=replace(presets.PRETRAINED[name], multilevel=True),
    )
    for index, (name, backbone) in enumerate(BACKBONES.items(), 7)
}
