"""The covariates of series: those of images, their length and their views."""

import pandas as pd

from dxlab.confounding.covariates import Covariate
from dxlab.datasets.confounder import Strata
from dxlab.datasets.dataset import Dataset
from dxlab.datasets.schema import narrow_type
from dxlab.io.images.image_set import ImageSet
from dxlab.modalities.image.confounders import ImageCovariates


class SeriesCovariates(ImageCovariates):
    def build_covariates(self, dataset: Dataset) -> list[Covariate | None]:
        records = narrow_type(dataset.inputs, ImageSet).records
        counts = pd.Series([len(record.members) for record in records])
        # A few distinct lengths are strata of their own, and many are cut at their quartiles.
        lengths = (
            counts if counts.nunique() <= 4 else counts.groupby(pd.qcut(counts, 4, duplicates="drop")).transform("max")
        )
        views = pd.Series([" + ".join(sorted({member.view for member in record.members})) for record in records])
        return [
            *super().build_covariates(dataset),
            _build_covariate("series length", "the number of frames", lengths.map("up to {} frames".format)),
            _build_covariate("set of views", "which views were taken", views),
        ]


def _build_covariate(name: str, title: str, values: pd.Series) -> Covariate:
    codes, levels = pd.factorize(values, sort=True)
    return Covariate(name, title, "size", (Strata(name, codes, tuple(levels.tolist())),))


ADAPTER = SeriesCovariates()
