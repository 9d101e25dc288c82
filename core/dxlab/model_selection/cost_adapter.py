"""What the cost estimate needs from a modality."""

from dxlab.datasets.dataset import Dataset
from dxlab.datasets.modality import Adapter
from dxlab.datasets.preprocessor import Preprocessor
from dxlab.models.resources import FITS_PER_FOLD, ResourceEstimate, RuntimeModel, Workload

_DEFAULT_COLUMN_COUNT = 30
_PREPROCESSING = RuntimeModel(0, 0.0037, 1, 1.1, 0)


class CostAdapter(Adapter):
    """The defaults describe samples that stay on disk and are preprocessed into a narrow feature matrix."""

    module_name = "cost"
    memory_remedy = "Choose a smaller size or model"

    def get_resident_bytes(self, dataset: Dataset) -> int:
        """Return the size of the samples that every process holds in memory."""
        return 0

    def describe_workload(self, dataset: Dataset, preprocessor: Preprocessor) -> Workload:
        return Workload(
            sample_count=len(dataset),
            class_count=len(dataset.classes),
            row_count=len(dataset),
            column_counts={"table": _DEFAULT_COLUMN_COUNT},
            input_shape=(1, 1, _DEFAULT_COLUMN_COUNT),
        )

    def estimate_preprocessing(self, workload: Workload) -> ResourceEstimate:
        seconds = _PREPROCESSING.estimate_seconds(workload.row_count, workload.input_shape[-1], 2)
        return ResourceEstimate(fit_seconds=FITS_PER_FOLD * seconds)
