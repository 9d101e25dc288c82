"""The modality of series."""

from dxlab.datasets.modality import Terms
from dxlab.modalities.image.modality import ImageModality


class SeriesModality(ImageModality):
    name = "series"
    terms = Terms(sample="examination")
    detection_order = 4  # the image reader builds series, on request

    def get_preprocessor_type(self) -> type:
        from dxlab.modalities.series.recipe import SeriesRecipe

        return SeriesRecipe


MODALITY = SeriesModality()
