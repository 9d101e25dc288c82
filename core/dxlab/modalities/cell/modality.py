"""The modality of single cells."""

from dxlab.datasets.modality import Terms
from dxlab.modalities.image.modality import ImageModality


class CellModality(ImageModality):
    name = "cells"
    terms = Terms(sample="cell", patient="donor")
    detection_order = 3  # the image reader recognises cells, from the decoded images
    default_models = ("cell", "xgboost_intensity", "additive_intensity", "oblique_intensity")
    has_patient_classes = False
    max_merged_names = 1  # a gallery of cells has little room for names

    def get_preprocessor_type(self) -> type:
        from dxlab.modalities.cell.recipe import CellRecipe

        return CellRecipe


MODALITY = CellModality()
