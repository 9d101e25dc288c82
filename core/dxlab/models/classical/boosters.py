"""XGBoost, LightGBM and CatBoost, each saved in its own stable file format."""

import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import numpy as np

from dxlab.models.classical.onnx_trees import (
    build_boosted_scores,
    extract_catboost_trees,
    extract_lightgbm_trees,
    extract_xgboost_trees,
    round_to_float32,
)
from dxlab.models.estimator import DRAFT_FACTOR, LOW_PRIOR_WEIGHT, Estimator
from dxlab.models.fitted_estimator import FittedEstimator, split_margin
from dxlab.models.resources import RuntimeModel
from dxlab.models.spaces import (
    L1_PENALTY,
    L2_PENALTY,
    LEARNING_RATE,
    ROUNDS,
    XGBOOST,
    format_hyperparameters,
    make_fraction_range,
    make_integer_range,
    make_log_range,
)
from dxlab.utils.onnx_graph import Tensor
from dxlab.utils.serialization import Key

_LARGE_ROW_COUNT = 3_000  # from this size, deeper trees with regularised leaves score better
_LARGE_L2 = 10.0
_MAX_ORDINAL_LEVELS = 8


@dataclass(frozen=True)
class _FittedBooster(FittedEstimator):
    has_split_points = True

    content: Annotated[np.ndarray, Key("content")]  # the file's bytes

    @classmethod
    def from_native(cls, booster: Any) -> Any:
        """Most fits are scored and discarded, so `content` is serialized lazily."""
        fitted = cls.__new__(cls)
        vars(fitted)["_booster"] = booster
        return fitted

    def __getattr__(self, name: str) -> Any:
        if name != "content":
            raise AttributeError(name)
        return np.frombuffer(self._serialize_booster(), np.uint8)

    @property
    def native(self) -> Any:
        """The library's own object."""
        return self._booster

    def _serialize_booster(self) -> bytes:
        raise NotImplementedError


@dataclass(frozen=True)
class FittedXGBoost(_FittedBooster, tag="xgboost"):
    @cached_property
    def _booster(self) -> Any:
        import xgboost

        return xgboost.Booster({"nthread": 1}, model_file=bytearray(self.content))

    def _serialize_booster(self) -> bytes:
        return self._booster.save_raw("ubj")

    def compute_scores(self, x: np.ndarray) -> np.ndarray:
        return split_margin(self._booster.inplace_predict(np.ascontiguousarray(x, np.float32), predict_type="margin"))

    def to_onnx(self, x: Tensor) -> Tensor:
        return build_boosted_scores(extract_xgboost_trees(self.native), round_to_float32(x))


@dataclass(frozen=True)
class FittedLightGBM(_FittedBooster, tag="lightgbm"):
    @cached_property
    def _booster(self) -> Any:
        import lightgbm

        return lightgbm.Booster(model_str=self.content.tobytes().decode())

    def _serialize_booster(self) -> bytes:
        return self._booster.model_to_string().encode()

    def compute_scores(self, x: np.ndarray) -> np.ndarray:
        return split_margin(self._booster.predict(x, raw_score=True, num_threads=1))

    def to_onnx(self, x: Tensor) -> Tensor:
        return build_boosted_scores(extract_lightgbm_trees(self.native), x)


@dataclass(frozen=True)
class FittedCatBoost(_FittedBooster, tag="catboost"):
    @cached_property
    def _booster(self) -> Any:
        import catboost

        return catboost.CatBoost().load_model(blob=self.content.tobytes())

    def _serialize_booster(self) -> bytes:
        # The metadata holds a description of this machine, and is no part of the model.
        metadata = self._booster.get_metadata()
        for key in set(metadata.keys()) - {"params", "class_params"}:
            del metadata[key]
        with tempfile.TemporaryDirectory() as directory:
            self._booster.save_model(f"{directory}/model.cbm")
            return Path(directory, "model.cbm").read_bytes()

    def compute_scores(self, x: np.ndarray) -> np.ndarray:
        # Column-major single precision is the layout that CatBoost takes without a Python loop.
        matrix = np.asfortranarray(x, dtype=np.float32)
        return split_margin(self._booster.predict(matrix, prediction_type="RawFormulaVal", thread_count=1))

    def to_onnx(self, x: Tensor) -> Tensor:
        return build_boosted_scores(extract_catboost_trees(self.native), round_to_float32(x))


def _get_default_depth(row_count: int) -> int:
    return 3 if row_count < 300 else 4 if row_count < _LARGE_ROW_COUNT else 6


def _get_bin_count(row_count: int) -> int:
    return 32 if row_count < _LARGE_ROW_COUNT else 63


def _get_column_fraction(column_count: int) -> float:
    """Wide tables are mostly noise, so each tree samples a smaller fraction of their columns."""
    return min(0.7, 4 / column_count**0.5)


def build_xgboost_matrix(x: np.ndarray, y: np.ndarray) -> dict[str, Any]:
    import xgboost

    return {"matrix": xgboost.DMatrix(x, y, nthread=1)}


def _get_xgboost_defaults(row_count: int, column_count: int) -> dict[str, Any]:
    defaults: dict[str, Any] = {
        "rounds": 100,
        "learning_rate": 0.07,
        "max_depth": _get_default_depth(row_count),
        "max_bin": _get_bin_count(row_count),
        "min_child_weight": 1.0 if row_count > 60 else 0.25,
        "subsample": 0.8,
        "colsample_bytree": _get_column_fraction(column_count),
    }
    if row_count >= _LARGE_ROW_COUNT:
        defaults |= {"learning_rate": 0.1, "reg_lambda": _LARGE_L2, "min_child_weight": 5}
    return defaults


def fit_xgboost(
    x: np.ndarray, y: np.ndarray, seed: int, *, rounds: int | None = None, matrix: Any = None, **hyperparameters: Any
) -> FittedEstimator:
    import xgboost

    task: dict[str, Any] = {"objective": "binary:logistic"}
    if y.max() > 1:
        task = {"objective": "multi:softprob", "num_class": y.max() + 1}
    defaults = _get_xgboost_defaults(len(x), x.shape[1])
    default_rounds = defaults.pop("rounds")
    hyperparameters = task | defaults | hyperparameters | {"seed": seed, "nthread": 1, "verbosity": 0}
    matrix = matrix or build_xgboost_matrix(x, y)["matrix"]
    # On small data, `xgboost.train` spends as long on its callbacks and its copy of the model as on the trees.
    booster = xgboost.Booster(hyperparameters, [matrix])
    for iteration in range(rounds or default_rounds):
        booster.update(matrix, iteration)
    return FittedXGBoost.from_native(booster)


def _get_lightgbm_defaults(row_count: int, column_count: int) -> dict[str, Any]:
    defaults: dict[str, Any] = {
        "rounds": 100 if row_count < _LARGE_ROW_COUNT else 200,
        "learning_rate": 0.07,
        "num_leaves": 2 ** _get_default_depth(row_count) // 2,
        "max_bin": _get_bin_count(row_count),
        # The library's 20 allows no split at all on a few dozen patients.
        "min_data_in_leaf": int(np.clip(row_count // 15, 2, 20)),
        "min_data_in_bin": 1,
        "lambda_l2": 1.0,
        "feature_fraction": _get_column_fraction(column_count),
        "extra_trees": True,
    }
    if row_count >= _LARGE_ROW_COUNT:
        defaults |= {"learning_rate": 0.1, "lambda_l2": _LARGE_L2}
    return defaults


def fit_lightgbm(
    x: np.ndarray, y: np.ndarray, seed: int, *, rounds: int | None = None, **hyperparameters: Any
) -> FittedEstimator:
    import lightgbm

    task: dict[str, Any] = {"objective": "binary"}
    if y.max() > 1:
        task = {"objective": "multiclass", "num_class": y.max() + 1}
    defaults = _get_lightgbm_defaults(len(x), x.shape[1])
    default_rounds = defaults.pop("rounds")
    fixed = {"seed": seed, "num_threads": 1, "verbosity": -1, "deterministic": True, "force_col_wise": True}
    hyperparameters = task | defaults | hyperparameters | fixed
    rounds = rounds or default_rounds
    booster = lightgbm.train(
        hyperparameters, lightgbm.Dataset(**_append_sentinel_row(x, y)), rounds, keep_training_booster=True
    )
    return FittedLightGBM.from_native(booster)


def _append_sentinel_row(x: np.ndarray, y: np.ndarray) -> dict[str, Any]:
    """LightGBM's extra trees never split just below a column's maximum, which for an ordinal feature may be the
    informative split. A zero-weight row supplies a higher maximum."""
    levels = 1 + (np.diff(np.sort(x, axis=0), axis=0) > 0).sum(axis=0)
    if not (is_ordinal := (levels > 2) & (levels <= _MAX_ORDINAL_LEVELS)).any():
        return {"data": x, "label": y}
    sentinel = np.where(is_ordinal, x.max(axis=0) + np.ptp(x, axis=0), x[0])
    return {"data": np.vstack([x, sentinel]), "label": np.r_[y, 0], "weight": np.r_[np.ones(len(y)), 0]}


def _get_catboost_defaults(row_count: int, column_count: int, is_binary: bool = True) -> dict[str, Any]:
    defaults: dict[str, Any] = {
        "rounds": 150 if row_count < _LARGE_ROW_COUNT else 250,
        "learning_rate": 0.06,
        "depth": max(4, _get_default_depth(row_count)),
        "border_count": _get_bin_count(row_count),
        "rsm": _get_column_fraction(column_count),
        "leaf_estimation_iterations": 1,
        "boosting_type": "Plain",
    }
    if row_count >= _LARGE_ROW_COUNT:
        defaults |= {"learning_rate": 0.1, "l2_leaf_reg": _LARGE_L2, "bootstrap_type": "MVS", "subsample": 0.5}
        defaults["depth"] = 8 if row_count >= 10_000 and is_binary else 6  # each class has leaves of its own
    return defaults


def fit_catboost(
    x: np.ndarray, y: np.ndarray, seed: int, *, rounds: int | None = None, **hyperparameters: Any
) -> FittedEstimator:
    import catboost

    defaults = _get_catboost_defaults(len(x), x.shape[1], is_binary=y.max() == 1)
    default_rounds = defaults.pop("rounds")
    defaults["loss_function"] = "Logloss" if y.max() == 1 else "MultiClass"
    fixed = {"random_seed": seed, "thread_count": 1, "logging_level": "Silent", "allow_writing_files": False}
    booster = catboost.CatBoost(defaults | hyperparameters | fixed | {"iterations": rounds or default_rounds})
    booster.fit(np.asfortranarray(x, dtype=np.float32), y)
    return FittedCatBoost.from_native(booster)


def _shorten_boosting(defaults: dict[str, Any]) -> dict[str, Any]:
    """Fewer and larger steps reach about the same fit."""
    return {"rounds": defaults["rounds"] // DRAFT_FACTOR, "learning_rate": defaults["learning_rate"] * DRAFT_FACTOR}


def _describe_booster(citation: str, defaults: dict[str, Any]) -> str:
    return f"gradient-boosted trees ({citation}) with {format_hyperparameters(defaults)}"


ESTIMATORS = {
    "xgboost": Estimator(
        title="XGBoost",
        describe_method=lambda row_count, column_count: _describe_booster(
            "Chen and Guestrin 2016", _get_xgboost_defaults(row_count, column_count)
        ),
        colour="#EE7733",
        fit=fit_xgboost,
        get_draft_hyperparameters=lambda *shape: _shorten_boosting(_get_xgboost_defaults(*shape)),
        space=XGBOOST,
        runtime=RuntimeModel(0.029, 0.006, 0.5, 0.6, 1.3),
        prior_weight=LOW_PRIOR_WEIGHT,
        ignores_scale=True,
        build_shared_arguments=build_xgboost_matrix,
        library="xgboost",
    ),
    "lightgbm": Estimator(
        title="LightGBM",
        describe_method=lambda row_count, column_count: _describe_booster(
            "Ke et al. 2017", _get_lightgbm_defaults(row_count, column_count)
        ),
        colour="#CCBB44",
        fit=fit_lightgbm,
        get_draft_hyperparameters=lambda *shape: _shorten_boosting(_get_lightgbm_defaults(*shape)),
        space={
            "rounds": ROUNDS,
            "learning_rate": LEARNING_RATE,
            "lambda_l1": L1_PENALTY,
            "lambda_l2": L2_PENALTY,
            "num_leaves": make_integer_range(2, 64, 4_096, 2),
            "bin_construct_sample_cnt": make_integer_range(100, 200_000, 10**7, 10),
            "bagging_fraction": make_fraction_range(0.4),
            "bagging_freq": make_integer_range(1, 8, 1_000),
            "feature_fraction": make_fraction_range(0.2),
            "min_data_in_leaf": make_integer_range(2, 40, 10_000),
        },
        runtime=RuntimeModel(0.025, 0.001, 0.8, 0.8, 1.3),
        prior_weight=LOW_PRIOR_WEIGHT,
        ignores_scale=True,
        library="lightgbm",
    ),
    "catboost": Estimator(
        title="CatBoost",
        describe_method=lambda row_count, column_count: _describe_booster(
            "Prokhorenkova et al. 2018", _get_catboost_defaults(row_count, column_count)
        ),
        colour="#7766CC",
        fit=fit_catboost,
        get_draft_hyperparameters=lambda *shape: _shorten_boosting(_get_catboost_defaults(*shape)),
        space={
            "rounds": ROUNDS,
            "learning_rate": LEARNING_RATE,
            "depth": make_integer_range(1, 6, 12),
            "l2_leaf_reg": L2_PENALTY,
            "rsm": make_fraction_range(0.2),
            "random_strength": make_log_range(0.1, 10),
        },
        runtime=RuntimeModel(0.049, 0.015, 0.2, 0.6, 1.3),
        ignores_scale=True,
        library="catboost",
    ),
}
