"""The audit of a table: its pattern of missing values, and augmentation of its rows."""

from dataclasses import replace

import numpy as np

from dxlab.confounding.covariates import MISSINGNESS_TITLE
from dxlab.datasets.dataset import Dataset
from dxlab.datasets.preprocessor import Preprocessor
from dxlab.datasets.schema import Samples, narrow_type
from dxlab.modalities.adapters.audit import AuditAdapter, AuditCovariate, Covariates
from dxlab.modalities.table.augmentation import augment_rows
from dxlab.modalities.table.recipe import TableRecipe


class TableAuditAdapter(AuditAdapter):
    def list_covariates(self, dataset: Dataset, recipe: Preprocessor) -> Covariates:
        return {"gaps": lambda: _build_missingness(dataset.matrix)}

    def augment_samples(self, dataset: Dataset, degree: int, rng: np.random.Generator) -> tuple[Samples, np.ndarray]:
        return augment_rows(dataset.matrix, dataset.labels, degree, rng)

    def adapt_recipe_to_augmented(self, recipe: Preprocessor) -> Preprocessor:
        return replace(narrow_type(recipe, TableRecipe), augment=1)


def _build_missingness(matrix: np.ndarray) -> AuditCovariate | None:
    missing_mask = np.isnan(matrix)
    missing_mask = missing_mask[:, missing_mask.any(axis=0) & ~missing_mask.all(axis=0)]
    return (
        AuditCovariate(MISSINGNESS_TITLE, missing_mask.astype(float), alike="with similar missing values")
        if missing_mask.size
        else None
    )


ADAPTER = TableAuditAdapter()
