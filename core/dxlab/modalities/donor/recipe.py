"""Preprocessing of donors, which frames each cell as the cell recipe does."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from dxlab.datasets.schema import Schema
from dxlab.modalities.cell.recipe import CellRecipe

# OpenCV loads with the first image, so table workflows never import it.
if TYPE_CHECKING:
    from dxlab.modalities.cell.steps import CellSteps


@dataclass(frozen=True, kw_only=True)
class DonorRecipe(CellRecipe):
    tag: ClassVar[str] = "donors"

    def describe_steps(self) -> str:
        return f"{super().describe_steps()}, pooled over each donor's cells"

    def build_steps(self, schema: Schema) -> "CellSteps":
        from dxlab.modalities.donor.steps import DonorSteps

        return DonorSteps(**vars(super().build_steps(schema)))
