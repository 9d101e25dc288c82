"""What scikit-learn's tools need of a fitted model. It imports scikit-learn only when one of them asks."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np

from dxlab.datasets.dataset import EXCLUDED
from dxlab.inference.fitted_model import FittedModel
from dxlab.utils.errors import InputError, format_list
from dxlab.utils.value_parsing import normalize_value

if TYPE_CHECKING:
    from sklearn.utils import Tags


class FrozenClassifier(FittedModel):
    """As scikit-learn's `FrozenEstimator`: cloning and fitting leave it as it is."""

    def __sklearn_tags__(self) -> "Tags":
        from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags

        inputs = InputTags(allow_nan=True, string=True, categorical=True)
        return Tags("classifier", TargetTags(required=True), classifier_tags=ClassifierTags(), input_tags=inputs)

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_clone__(self) -> Self:
        return self

    @property
    def n_features_in_(self) -> int:
        return len(self.schema.names)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {}

    def fit(self, samples: Any, labels: Any = None) -> Self:
        """Return the model unchanged. `dxlab.Classifier` is the estimator that learns."""
        return self

    def predict(self, samples: Any) -> np.ndarray:
        raise NotImplementedError

    @property
    def _label_codes(self) -> np.ndarray:
        """Scorers match the columns of `predict_proba` to the labels in sorted order, whatever `classes_` says."""
        classes = self.classes_
        return classes if (np.sort(classes) == classes).all() else np.arange(len(classes))

    def encode_labels(self, labels: Any) -> np.ndarray:
        """Return `labels` as scikit-learn's scorers require: entries of `classes_`, or indices if that is not sorted.

        `labels` holds the classes as the training data spelled them, their display names, or encoded labels.
        """
        return self._label_codes[self._find_class_indices(labels)]

    def score(self, samples: Any, labels: Any, sample_weight: Any = None) -> float:
        """Return the accuracy of `predict`. `labels` are as for `encode_labels`; no decision counts as wrong."""
        indices, given = self._find_class_indices(labels), np.asarray(labels).ravel()
        if set(given.tolist()) <= set(self._label_codes.tolist()) and (self._label_codes[indices] != given).any():
            raise InputError(
                "`labels` could be the data's own classes or encoded labels. "
                f"Pass them as text, among {format_list(self.class_titles)}, "
                "or pass encoded labels to a scorer such as `scoring='neg_log_loss'`."
            )
        decisions = self.predict(samples)
        if len(decisions) != len(indices):
            raise InputError(
                f"`labels` must have {len(decisions)} entries, one for each sample; received {len(indices)}."
            )
        return float(np.average(decisions == self.classes_[indices], weights=sample_weight))

    def _find_class_indices(self, labels: Any) -> list[int]:
        texts = [str(each) for each in np.asarray(labels).ravel().tolist()]
        keys = {text: normalize_value(text) for text in dict.fromkeys(texts)}
        indices = self.class_indices
        codes = {normalize_value(str(code)): index for index, code in enumerate(self._label_codes.tolist())}
        # The data's own spelling comes first, since its "1" may be the negative class.
        if not set(keys.values()) <= indices.keys() and set(keys.values()) <= codes.keys():
            indices = codes
        if invalid := [text for text, key in keys.items() if indices.get(key, EXCLUDED) == EXCLUDED]:
            raise InputError(
                f"`labels` must be among {format_list(self.class_names)}; received {format_list(invalid)}."
            )
        return [indices[keys[text]] for text in texts]
