"""The modality of images."""

from typing import ClassVar

from dxlab.datasets.modality import Modality, Terms


class ImageModality(Modality):
    name = "images"
    terms = Terms(sample="image")
    detection_order = 2
    feature_files = ("images.json",)
    feature_directories = ("images",)
    default_models: ClassVar[tuple[str, ...]] = ("cnn", "logistic", "logistic_intensity")

    def can_read(self, source: object) -> bool:
        """Accept every source that is no table, so that the image reader reports what is wrong with it."""
        return True

    def get_schema_type(self) -> type:
        from dxlab.io.images.image_set import ImageSchema

        return ImageSchema

    def get_preprocessor_type(self) -> type:
        from dxlab.modalities.image.recipe import ImageRecipe

        return ImageRecipe


MODALITY = ImageModality()
