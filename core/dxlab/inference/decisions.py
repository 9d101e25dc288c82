"""The `decision` and `predicted_class` columns, which are empty for a sample that cannot be decided."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

FILTERED = "filtered"
FILTERED_FLAG = "no decision: dropped by the activity filter"
WITHHELD_FLAG = "no decision: important features are missing"


def encode_decisions(
    labels: np.ndarray, codes: np.ndarray, is_filtered: np.ndarray, is_withheld: np.ndarray
) -> np.ndarray:
    """Return `codes[labels]`, with FILTERED for a filtered cell and None for a withheld decision."""
    if not (is_filtered.any() or is_withheld.any()):
        return codes[labels]
    decisions = codes.astype(object)[labels]
    decisions[is_filtered] = FILTERED
    decisions[is_withheld] = None
    return decisions


def build_decision_columns(
    labels: np.ndarray, codes: np.ndarray, titles: Sequence[str], is_filtered: np.ndarray, is_withheld: np.ndarray
) -> dict[str, Any]:
    """`labels` index `codes` and `titles`; it and the masks have shape (samples,)."""
    decisions: Any = encode_decisions(labels, codes, is_filtered, is_withheld)
    if is_withheld.any() and codes.dtype.kind == "i":
        decisions = pd.array(decisions, "Int64")
    names = np.array(titles, object)[labels]
    names[is_filtered | is_withheld] = None
    return {"decision": decisions, "predicted_class": names}


def describe_undecided(is_filtered: np.ndarray, is_withheld: np.ndarray) -> np.ndarray:
    """Return each sample's flag; empty if it has a decision."""
    flags = np.full(len(is_filtered), "", object)
    flags[is_filtered] = FILTERED_FLAG
    flags[is_withheld] = WITHHELD_FLAG
    return flags


def get_class_codes(classes: tuple[str, ...]) -> np.ndarray:
    """Return each class's code in output files: 0 and 1 for two classes, and the names for more."""
    return np.arange(2) if len(classes) == 2 else np.array(classes)


def build_probability_columns(probabilities: np.ndarray, classes: tuple[str, ...]) -> dict[str, np.ndarray]:
    if len(classes) == 2:
        return {"probability": probabilities[:, 1]}
    return {f"probability_{name}": column for name, column in zip(classes, probabilities.T, strict=True)}
