"""A study of series takes the options of images, and its networks pool over the frames."""

from dataclasses import replace

from dxlab.datasets.dataset import Dataset
from dxlab.datasets.preprocessor import Preprocessor
from dxlab.datasets.schema import narrow_type
from dxlab.modalities.image.design_rules import ImageDesignRules
from dxlab.modalities.image.recipe import ImageRecipe
from dxlab.modalities.series.recipe import SeriesRecipe
from dxlab.models.neural.architecture import Architecture
from dxlab.utils.errors import InputError


class SeriesDesignRules(ImageDesignRules):
    def adapt_recipe(self, dataset: Dataset, recipe: Preprocessor) -> Preprocessor:
        if not isinstance(recipe, ImageRecipe):
            raise InputError("A series of frames or views takes the image recipe, and not the one for cells.")
        return SeriesRecipe(**vars(recipe))

    def adapt_network(self, dataset: Dataset, recipe: Preprocessor, architecture: Architecture) -> Architecture:
        return replace(architecture, frames=narrow_type(recipe, SeriesRecipe).count_network_frames(dataset))


ADAPTER = SeriesDesignRules()
