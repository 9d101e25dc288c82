"""The acquisition covariates of images: file format, size, mask and emissivity."""

import numpy as np
import pandas as pd

from dxlab.confounding.covariates import (
    FORMAT_TITLE,
    Covariate,
    DerivedCovariates,
    build_column_covariate,
    get_file_suffixes,
    group_frequent,
)
from dxlab.datasets.confounder import Strata
from dxlab.datasets.dataset import Dataset
from dxlab.datasets.schema import narrow_type
from dxlab.io.images.image_set import ImageSchema, ImageSet
from dxlab.io.images.pixels import EMISSIVITY


class ImageCovariates(DerivedCovariates):
    def build_covariates(self, dataset: Dataset) -> list[Covariate | None]:
        emissivity = build_column_covariate(dataset, EMISSIVITY) if EMISSIVITY in dataset.metadata else None
        return [_build_file_format(dataset), _build_image_size(dataset), _build_mask_presence(dataset), emissivity]


def _build_file_format(dataset: Dataset) -> Covariate:
    codes, levels = pd.factorize(get_file_suffixes(dataset), sort=True)
    return Covariate("file format", FORMAT_TITLE, "format", (Strata("file format", codes, tuple(levels.tolist())),))


def _build_image_size(dataset: Dataset) -> Covariate | None:
    if (
        dataset.image_sizes is None or narrow_type(dataset.schema, ImageSchema).is_cells
    ):  # a crop's size is that of its cell
        return None
    heights, widths = dataset.image_sizes.astype(np.int64).T
    keys = heights * (widths.max() + 1) + widths
    strata = group_frequent(keys, heights * widths, lambda row: f"{heights[row]} × {widths[row]}", "pixels")
    return Covariate("image size", "the image size", "size", (Strata("image size", *strata),))


def _build_mask_presence(dataset: Dataset) -> Covariate | None:
    has_mask = narrow_type(dataset.inputs, ImageSet).has_mask
    if has_mask.all() or not has_mask.any():
        return None
    strata = Strata("mask status", has_mask.astype(int), ("without a mask", "with a mask"))
    return Covariate("mask", "whether an image has a mask", "mask", (strata,))


ADAPTER = ImageCovariates()
