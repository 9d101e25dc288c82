"""The modality of donors."""

from dxlab.datasets.modality import Terms
from dxlab.modalities.cell.modality import CellModality


class DonorModality(CellModality):
    name = "donors"
    terms = Terms(sample="donor", patient="donor")
    detection_order = 5  # the image reader collects each donor's cells, on request
    default_models = ("logistic_intensity", "forest_intensity", "additive_intensity", "oblique_intensity")
    has_patient_classes = True

    def get_preprocessor_type(self) -> type:
        from dxlab.modalities.donor.recipe import DonorRecipe

        return DonorRecipe


MODALITY = DonorModality()
