from dataclasses import dataclass

from dxlab.datasets.modality import Modality
from dxlab.modalities.table.schema import TableSchema


class ToyModality(Modality):
    name = "toy"


MODALITY = ToyModality()


@dataclass(frozen=True)
class ToySchema(TableSchema):
    @property
    def modality(self):
        return MODALITY
