"""The activity filter, applied to a dataset."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
import pandas as pd

from dxlab.datasets.dataset import Dataset
from dxlab.datasets.finding import Finding
from dxlab.modalities.cell.recipe import CellRecipe
from dxlab.utils.errors import InputError, format_count

_BATCH_SIZE = 2_000
_MAX_DROPPED_FRACTION = 0.5  # of all cells


def compute_activities(dataset: Dataset, recipe: CellRecipe, level: float) -> np.ndarray:
    return _compute_activities_cached(dataset, replace(recipe, filter=False, activity=None), level)


@lru_cache(maxsize=4)
def _compute_activities_cached(dataset: Dataset, recipe: CellRecipe, level: float) -> np.ndarray:
    from dxlab.modalities.cell.steps import compute_activity

    frames = recipe.get_frames(dataset)
    return np.concatenate(
        [compute_activity(frames[s : s + _BATCH_SIZE], level) for s in range(0, len(frames), _BATCH_SIZE)]
    )


def suggest_limits(dataset: Dataset, recipe: CellRecipe) -> tuple[float, float]:
    """Return (level, cut-off) for non-CellSearch data: the 90th pixel percentile and the 2nd activity percentile."""
    sample = recipe.get_frames(dataset)[:: -(-len(dataset) // 200)]
    level = float(f"{np.quantile(sample, 0.9):.2g}")
    return level, float(f"{np.quantile(compute_activities(dataset, recipe, level), 0.02):.3g}")


def count_dropped_by_class(dataset: Dataset, kept: np.ndarray) -> pd.DataFrame:
    dropped = np.bincount(dataset.labels[~kept], minlength=len(dataset.classes))
    return pd.DataFrame(
        {"class": dataset.class_titles, "cells": dataset.get_class_counts().to_numpy(), "dropped": dropped}
    )


@lru_cache(maxsize=2)
def apply_activity_filter(dataset: Dataset, recipe: CellRecipe) -> Dataset:
    """Each cell is evaluated independently and without its label, so filtering before the folds leaks nothing."""
    assert recipe.activity is not None
    kept = compute_activities(dataset, recipe, recipe.activity[0]) > recipe.activity[1]
    if kept.all():
        return dataset
    counts = count_dropped_by_class(dataset, kept)
    by_class = ", ".join(f"{row.dropped:,} of {row.cells:,} {row[1]}" for row in counts.itertuples())
    if (~kept).mean() > _MAX_DROPPED_FRACTION or (counts["dropped"] == counts["cells"]).any():
        raise InputError(
            f"The activity filter would drop {by_class}, so its limits do not suit these cells. "
            "Lower them (--activity), or turn the filter off (--no-filter)."
        )
    message = (
        f"The activity filter drops {format_count((~kept).sum(), 'cell')}: {by_class}. "
        "The scores are those of the rest."
    )
    donors = pd.Series(dataset.patients[~kept]).value_counts().add(pd.Series(dataset.filtered, dtype=int), fill_value=0)
    return replace(
        dataset.select_rows(kept),
        findings=(*dataset.findings, Finding("skipped-samples", message, brief=message)),
        filtered={str(donor): int(count) for donor, count in donors.items()},
    )
