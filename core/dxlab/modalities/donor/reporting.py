"""What the report says about donors."""

from dxlab.datasets.dataset import Dataset
from dxlab.modalities.cell.reporting import CellReporting


class DonorReporting(CellReporting):
    def get_population_noun(self, dataset: Dataset) -> str:
        return "donors"

    def has_donor_counts(self, dataset: Dataset) -> bool:
        return False

    def list_notes(self, dataset: Dataset) -> list[str]:
        return []


ADAPTER = DonorReporting()
