"""Classes with too few patients for a reliable score."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from dxlab.datasets.classes import join_class_names
from dxlab.datasets.finding import Finding
from dxlab.utils.errors import format_count

_MIN_PATIENTS = 10
_MIN_PATIENTS_PER_FEATURE = 1.5  # the usual 10 applies to unpenalised regression


def count_patients_per_class(labels: np.ndarray, patients: np.ndarray, n_classes: int) -> np.ndarray:
    return np.array([len(pd.unique(patients[labels == label])) for label in range(n_classes)])


def check_few_events(
    values: pd.Categorical, patients: np.ndarray, classes: Sequence[Sequence[str]], inputs: int
) -> Iterator[Finding]:
    counts = {join_class_names(members): len(pd.unique(patients[values.isin(members)])) for members in classes}
    for name, count in counts.items():
        if count < _MIN_PATIENTS:
            message = f"Class '{name}' has only {format_count(count, 'patient')}, so its scores will be very uncertain."
            yield Finding("few-events", message, name)
    name = min(counts, key=counts.__getitem__, default="")
    if _MIN_PATIENTS <= counts.get(name, 0) < _MIN_PATIENTS_PER_FEATURE * inputs:
        yield Finding(
            "few-events",
            f"Class '{name}' has {counts[name]:,} patients for {inputs:,} features, which is too few to tell the "
            "useful features from the rest. The held-out score stays honest, but the model and its explanation are "
            "unstable.",
        )


def suggest_feature_count(labels: np.ndarray, patients: np.ndarray) -> int:
    return max(2, int(count_patients_per_class(labels, patients, labels.max() + 1).min()) // 5)
