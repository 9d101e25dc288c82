"""A user's scikit-learn classifiers, which are scored on a study's folds and never stored."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from dxlab.datasets.classes import index_class_names
from dxlab.datasets.dataset import EXCLUDED, Dataset
from dxlab.models.estimator import Estimator
from dxlab.models.fitted_estimator import FittedEstimator, compute_smoothed_log, split_margin
from dxlab.utils.errors import InputError, format_list
from dxlab.utils.value_parsing import normalize_value

PREFIX = "sklearn_"  # of such a model's name
_SMOOTHING = 1e-4


@dataclass(frozen=True)
class FittedExternalModel(FittedEstimator):
    classifier: Any

    def compute_scores(self, x: np.ndarray) -> np.ndarray:
        if hasattr(self.classifier, "predict_proba"):
            return compute_smoothed_log(self.classifier.predict_proba(x), _SMOOTHING)
        return split_margin(self.classifier.decision_function(x))


def _fit_classifier(x: np.ndarray, y: np.ndarray, seed: int, *, classifier: Any = None) -> FittedEstimator:
    from sklearn.base import clone

    if classifier is None:
        raise InputError("It is not stored, so a resumed study cannot fit it. Train again to score it")
    classifier = clone(classifier)
    parameters = classifier.get_params()
    overrides: dict[str, Any] = {
        key: seed for key in parameters if key.endswith("random_state") and parameters[key] is None
    }
    # "ovo" gives a score for each pair of classes, and does not change the fit.
    overrides |= {key: "ovr" for key in parameters if key.endswith("decision_function_shape")}
    # A copy, since the other models share `x` and a classifier may overwrite it.
    return FittedExternalModel(classifier.set_params(**overrides).fit(x.copy(), y))


def build_external_estimator(name: str) -> Estimator:
    return Estimator(
        title=name.removeprefix(PREFIX).replace("_", " "), colour="#999999", fit=_fit_classifier, is_external=True
    )


def _encode_weights(key: str, weights: dict[Any, float], dataset: Dataset) -> dict[int, float]:
    indices = index_class_names(dataset.value_labels, dataset.classes, dataset.class_titles)
    encoded: dict[int, float] = {}
    for label, weight in weights.items():
        if (index := indices.get(normalize_value(str(label)), EXCLUDED)) == EXCLUDED:
            raise InputError(f"`{key}` must have keys among {format_list(dataset.classes)}; received {weights}.")
        if encoded.setdefault(index, weight) != weight:
            raise InputError(f"`{key}` must give the class '{dataset.classes[index]}' one weight; received {weights}.")
    return encoded


def _encode_class_weights(key: str, value: Any, dataset: Dataset) -> Any:
    """Return the parameter `value`, with every `class_weight` in it keyed by class index, as the labels are.

    It descends into estimators and containers, such as a pipeline's steps or a search's grid.
    """
    from sklearn.base import clone

    if isinstance(value, dict):
        if key.endswith("class_weight"):
            return _encode_weights(key, value, dataset)
        return {name: _encode_class_weights(str(name), each, dataset) for name, each in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_encode_class_weights(key, each, dataset) for each in value)
    if isinstance(value, type) or not hasattr(value, "get_params"):
        return value
    parameters = value.get_params(deep=False)
    encoded = _encode_class_weights("", parameters, dataset)
    changed = {name: each for name, each in encoded.items() if each is not parameters[name]}
    return clone(value).set_params(**changed) if changed else value


def name_classifiers(classifiers: Iterable[Any], dataset: Dataset) -> dict[str, Any]:
    """Return `classifiers` by model name. Raises `InputError` for an object that is not one."""
    named, counts = {}, Counter[str]()
    for each in classifiers:
        has_scores = hasattr(each, "predict_proba") or hasattr(each, "decision_function")
        if isinstance(each, type) or not (has_scores and hasattr(each, "get_params")):
            raise InputError(
                "`models` must hold names, or instances of scikit-learn classifiers with `predict_proba` or "
                f"`decision_function`; received {each!r:.80}."
            )
        counts[title := type(each).__name__] += 1
        named[PREFIX + title + (f"_{counts[title]}" if counts[title] > 1 else "")] = _encode_class_weights(
            "", each, dataset
        )
    return named


def describe_external_models(names: Iterable[str]) -> str:
    titles = format_list(build_external_estimator(name).title for name in names)
    return f"{titles} cannot be stored without pickle: it is scored on the same folds, and is not in auto or a bundle."
