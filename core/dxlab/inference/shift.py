"""Per-feature distribution shift between new samples and the training data."""

import numpy as np
import pandas as pd

from dxlab.inference.fitted_model import FittedModel
from dxlab.modalities.adapters.reference import MEDIAN_INDEX, compute_cumulative_fractions

_FAMILYWISE_ALPHA = 0.05  # Bonferroni-corrected over the features
_MIN_SHIFT = 0.15  # with many patients, any difference is significant
_UNIT_MISMATCH_RATIO = 5


def build_shift_table(model: FittedModel, columns: list[str], values: np.ndarray, patient_count: int) -> pd.DataFrame:
    """Return one row per feature, by descending `shift`: the Kolmogorov-Smirnov distance, from 0 to 1."""
    reference = model.reference
    assert reference is not None
    present = np.isfinite(values).mean(axis=0)
    shift = np.abs(compute_cumulative_fractions(values, reference.quantiles) - reference.cumulative_fractions).max(
        axis=0
    )
    shift = np.where((present > 0) & (reference.missing_fractions < 1), shift, np.nan)
    trained = min(reference.summarised_count, model.about.get("patients", reference.summarised_count))
    sizes = (np.maximum(1, count) for count in (patient_count * present, trained * (1 - reference.missing_fractions)))
    critical_value = np.sqrt(np.log(2 * len(columns) / _FAMILYWISE_ALPHA) / 2 * sum(1 / size for size in sizes))
    before = reference.quantiles[MEDIAN_INDEX]
    after = pd.DataFrame(values).quantile(0.5, interpolation="lower").to_numpy()
    is_number = ~model.schema.is_category if model.schema.features else np.ones(len(columns), bool)
    with np.errstate(invalid="ignore", divide="ignore"):
        is_rescaled = is_number & (shift > 0.8) & (np.abs(np.log(after / before)) > np.log(_UNIT_MISMATCH_RATIO))
    table = {
        "input": columns,
        "shift": shift,
        "shifted": shift > np.maximum(critical_value, _MIN_SHIFT),
        "other_unit": is_rescaled & np.isfinite(before * after) & (before * after != 0),
        "training_median": np.where(is_number, before, np.nan),
        "median": np.where(is_number, after, np.nan),
        "outside": np.where(is_number, reference.find_out_of_range(values).mean(axis=0), np.nan),
        "training_gaps": reference.missing_fractions,
        "gaps": 1 - present,
    }
    return pd.DataFrame(table).sort_values("shift", ascending=False, kind="stable", ignore_index=True)
