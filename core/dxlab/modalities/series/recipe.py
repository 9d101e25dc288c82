"""Preprocessing of series: register the frames, reduce them to maps, and then treat those as images."""

from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Annotated, ClassVar

import numpy as np

from dxlab.datasets.dataset import Dataset
from dxlab.datasets.schema import Schema, narrow_type
from dxlab.io.images.image_set import ImageSchema, ImageSet
from dxlab.modalities.image.recipe import ImageRecipe
from dxlab.modalities.image.steps import ImageSteps
from dxlab.modalities.table.recipe import MAX_MATRIX_VALUES
from dxlab.utils.errors import InputError
from dxlab.utils.serialization import Key

# OpenCV loads with the first image, so table workflows never import it.
if TYPE_CHECKING:
    from dxlab.modalities.series.steps import SeriesSteps

_CHUNK_ROWS = 4


@dataclass(frozen=True, kw_only=True)
class SeriesRecipe(ImageRecipe):
    register: Annotated[bool, Key("register")] = True  # align each view's frames
    tag: ClassVar[str] = "series"

    def resolve_defaults(self, dataset: Dataset) -> "SeriesRecipe":
        recipe = narrow_type(super().resolve_defaults(dataset), SeriesRecipe)
        if len(dataset) * np.prod(recipe.get_input_shape(dataset)) > MAX_MATRIX_VALUES:
            raise InputError(
                f"{len(dataset):,} series are past the limit of {MAX_MATRIX_VALUES:,} values. Choose a smaller size."
            )
        return recipe

    def describe_steps(self) -> str:
        return "register, " * self.register + super().describe_steps()

    def count_network_frames(self, dataset: Dataset) -> int:
        from dxlab.modalities.series.time_course import count_phases

        schema = narrow_type(dataset.schema, ImageSchema)
        return len(schema.views) * count_phases(schema.frame_count)

    def get_input_shape(self, dataset: Dataset) -> tuple[int, int, int]:
        height, width, channels = super().get_input_shape(dataset)
        return height, width, 2 * channels * self.count_network_frames(dataset)

    def get_backbone_shape(self, dataset: Dataset) -> tuple[int, int, int]:
        schema = narrow_type(dataset.schema, ImageSchema)
        map_count = len(schema.views) * min(schema.frame_count, 2)
        return (*super().get_backbone_shape(dataset)[:2], map_count * (3 if schema.channels == 1 else schema.channels))

    def build_fixed_steps(self, schema: Schema) -> "SeriesSteps":
        return self._extend_steps(super().build_fixed_steps(schema), schema)

    def build_backbone_steps(self, dataset: Dataset) -> tuple[ImageSteps, tuple[int, int, int]]:
        steps = self._extend_steps(super().build_backbone_steps(dataset)[0], dataset.schema)
        return replace(steps, is_for_backbone=True), self.get_backbone_shape(dataset)

    def _fit_steps(self, dataset: Dataset, rows: np.ndarray, *, is_for_network: bool) -> ImageSteps:
        units = narrow_type(dataset.schema, ImageSchema).units
        if self.normalise and not is_for_network:
            return self.build_fixed_steps(dataset.schema)
        steps = self._extend_steps(self.build_steps(units), dataset.schema)
        if units == "°C" or self.standardise or not self.normalise:
            return steps
        from dxlab.modalities.series.time_course import FIRST_PHASE

        phases = _get_maps(dataset, steps)[rows][..., FIRST_PHASE:-1, :]
        return replace(steps, limits=np.array([np.nanmin(phases), np.nanmax(phases) + 1e-6], float))

    def _transform_dataset(self, dataset: Dataset, steps: ImageSteps) -> np.ndarray:
        return self._extend_steps(steps, dataset.schema).build_network_input(_get_maps(dataset, steps))

    def _extract_features(self, dataset: Dataset, steps: ImageSteps, view: str) -> np.ndarray:
        series_steps = self._extend_steps(steps, dataset.schema)
        return narrow_type(dataset.inputs, ImageSet).get_cached_frames(
            (repr(steps), view), lambda: series_steps.compute_features(_get_maps(dataset, steps), view)
        )

    def _extend_steps(self, steps: ImageSteps, schema: Schema) -> "SeriesSteps":
        from dxlab.modalities.series.steps import SeriesSteps

        schema = narrow_type(schema, ImageSchema)
        shared = {field.name: getattr(steps, field.name) for field in fields(ImageSteps)}
        return SeriesSteps(
            **shared, views=np.array(schema.views), frame_count=schema.frame_count, register=self.register
        )


def _get_maps(dataset: Dataset, steps: ImageSteps) -> np.ndarray:
    """Cached on disk, since every worker needs them and they take a pass over all frames."""
    from dxlab.io.images.derived import get_derived_array
    from dxlab.modalities.series.steps import SeriesSteps

    framing = narrow_type(steps, SeriesSteps).framing_steps
    return get_derived_array(
        narrow_type(dataset.inputs, ImageSet), repr(framing).encode(), framing.get_maps, _CHUNK_ROWS
    )
