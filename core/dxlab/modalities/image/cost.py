"""The size of fits on images, and the cost of framing them."""

import math

from dxlab.datasets.dataset import Dataset
from dxlab.datasets.preprocessor import Preprocessor
from dxlab.datasets.schema import narrow_type
from dxlab.modalities.image.pixel_recipe import PixelRecipe
from dxlab.model_selection.cost_adapter import CostAdapter
from dxlab.models.resources import ResourceEstimate, Workload

_SECONDS_PER_FRAME = 3e-3
_BYTES_PER_PIXEL = 4 * 4  # four copies in single precision


class ImageCostAdapter(CostAdapter):
    def describe_workload(self, dataset: Dataset, preprocessor: Preprocessor) -> Workload:
        return Workload(
            sample_count=len(dataset),
            class_count=len(dataset.classes),
            row_count=len(dataset),
            column_counts={"pixels": 400, "asymmetry": 60, "intensity": 60, "clinical": 10},
            input_shape=preprocessor.get_input_shape(dataset),
            augmentation_factor=preprocessor.augment,
            backbone_shape=narrow_type(preprocessor, PixelRecipe).get_backbone_shape(dataset),
        )

    def estimate_preprocessing(self, workload: Workload) -> ResourceEstimate:
        return ResourceEstimate(
            setup_seconds=_SECONDS_PER_FRAME * workload.sample_count,
            memory=_BYTES_PER_PIXEL * workload.sample_count * math.prod(workload.input_shape),
        )


ADAPTER = ImageCostAdapter()
