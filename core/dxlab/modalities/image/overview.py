"""Per-class histograms and mean images, and the thumbnails that projections use."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from dxlab.datasets.dataset import Dataset
from dxlab.datasets.schema import narrow_type
from dxlab.io.images.image_set import ImageSchema, ImageSet
from dxlab.modalities.image.recipe import ImageRecipe

MAX_IMAGES = 600
_BINS = 60


@dataclass(frozen=True, eq=False)
class ImageOverview:
    rows: np.ndarray
    histograms: pd.DataFrame  # value, class and fraction of pixels
    means: np.ndarray  # shape (classes, height, width)
    levels: np.ndarray  # each image's mean value
    thumbnails: np.ndarray  # shape (images, pixels)

    @classmethod
    def from_dataset(cls, dataset: Dataset, rows: np.ndarray, *, mask: bool) -> "ImageOverview":
        recipe = ImageRecipe(mask=mask, own_masks=False, normalise=False)
        steps = recipe.resolve_defaults(dataset).build_steps(narrow_type(dataset.schema, ImageSchema).units)
        frames, labels = steps.get_frames(narrow_type(dataset.inputs, ImageSet)[rows]), dataset.labels[rows]
        values, kept = np.stack([f.values.mean(axis=2) for f in frames]), np.stack([f.region for f in frames])
        low, high = np.quantile(values[kept], [0.001, 0.999])
        edges = np.linspace(low, max(high, low + 1e-6), _BINS + 1)
        histograms = [
            pd.DataFrame(
                {
                    "value": (edges[1:] + edges[:-1]) / 2,
                    "class": title,
                    "share": np.histogram(pixels, edges)[0] / len(pixels),
                }
            )
            for label, title in enumerate(dataset.class_titles)
            for pixels in [values[labels == label][kept[labels == label]]]
        ]
        means = np.stack([values[labels == label].mean(axis=0) for label in range(len(dataset.classes))])
        levels = (values * kept).sum(axis=(1, 2)) / kept.sum(axis=(1, 2))
        return cls(rows, pd.concat(histograms), means, levels, steps.build_view(frames, "pixels"))
