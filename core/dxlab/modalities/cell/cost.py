"""The cost of framing cells, which stay on disk."""

from dxlab.modalities.image.cost import ImageCostAdapter
from dxlab.models.resources import ResourceEstimate, Workload

_SECONDS_PER_FRAME = 3e-4


class CellCostAdapter(ImageCostAdapter):
    def estimate_preprocessing(self, workload: Workload) -> ResourceEstimate:
        return ResourceEstimate(setup_seconds=_SECONDS_PER_FRAME * workload.sample_count)


ADAPTER = CellCostAdapter()
