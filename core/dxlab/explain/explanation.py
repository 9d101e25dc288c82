"""`Explanation`: SHAP values with their samples, features and base values."""

from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np
import pandas as pd

from dxlab.datasets.dataset import Dataset
from dxlab.utils.serialization import Key, Serializable


@dataclass(frozen=True, eq=False)
class Explanation(Serializable, tag="explanation"):
    """For each explained sample, base + the sum of its values = its held-out probability."""

    rows: Annotated[np.ndarray, Key("rows")]  # indices into the dataset
    # each name's feature index; -1 for the pooled minor columns
    columns: Annotated[np.ndarray, Key("columns")]
    names: Annotated[np.ndarray, Key("names")]
    inputs: Annotated[np.ndarray, Key("inputs")]  # shape (samples, names), in the data's own units
    values: Annotated[np.ndarray, Key("values")]  # shape (samples, names, classes)
    base: Annotated[np.ndarray, Key("base")]  # shape (samples, classes)

    @property
    def probabilities(self) -> np.ndarray:
        return self.base + self.values.sum(axis=1)

    def with_labels(self, dataset: Dataset) -> "Explanation":
        """Return the explanation with the features' display names as `names`."""
        labels = dataset.schema.display_names
        return replace(self, names=np.array([labels.get(name, name) for name in self.names.tolist()]))

    def compute_importance(self, positive: int = 1) -> pd.Series:
        """Return each column's mean absolute SHAP value for the class `positive`, in descending order."""
        return pd.Series(np.abs(self.values[..., positive]).mean(axis=0), self.names).sort_values(ascending=False)

    def to_frame(self, dataset: Dataset, positive: int = 1) -> pd.DataFrame:
        """Return one row per sample and column. `value` is formatted text, and `number` is NaN for a category."""
        features, width = dataset.schema.features, len(self.names)
        shown = [
            features[column].format_value(number) if column >= 0 else ""
            for numbers in self.inputs
            for column, number in zip(self.columns, numbers, strict=True)
        ]
        is_number = (self.columns >= 0) & ~dataset.schema.is_category[self.columns]
        return pd.DataFrame(
            {
                "sample": dataset.samples[self.rows].repeat(width),
                "class": np.array(dataset.class_titles)[dataset.labels[self.rows]].repeat(width),
                "column": np.tile(self.names, len(self.rows)),
                "value": shown,
                "number": np.where(is_number, self.inputs, np.nan).ravel(),
                "shap": self.values[..., positive].ravel(),
            }
        )

    def to_shap(self, positive: int = 1) -> Any:
        """Convert to a `shap.Explanation` of the class `positive`, for that library's plots."""
        import shap

        return shap.Explanation(
            self.values[..., positive], self.base[:, positive], self.inputs, feature_names=self.names.tolist()
        )
