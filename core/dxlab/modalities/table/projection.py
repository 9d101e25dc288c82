"""Two-dimensional projections of a raw feature matrix."""

import numpy as np

from dxlab.explore.projections import project_samples
from dxlab.modalities.table.recipe import TableRecipe, TrainingRows


def project_features(
    method: str, inputs: np.ndarray, is_category: np.ndarray, labels: np.ndarray, groups: np.ndarray
) -> tuple[np.ndarray, tuple[str, str]]:
    """As `project_samples`, after default table preprocessing."""
    return project_samples(
        method, TableRecipe().fit_rows(TrainingRows(inputs, is_category, labels, 0))[1], labels, groups
    )
