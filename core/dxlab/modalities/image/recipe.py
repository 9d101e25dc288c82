"""Image preprocessing: mask, crop, resize, standardise, normalise and augment."""

from dataclasses import dataclass, fields, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import numpy as np

from dxlab.datasets.schema import Schema, narrow_type
from dxlab.io.images.image_set import ImageSchema, ImageSet
from dxlab.modalities.image.geometry import measure_geometry
from dxlab.modalities.image.pixel_recipe import PixelRecipe
from dxlab.modalities.image.steps import AUTOMATIC, SUPPLIED, SUPPLIED_OR_AUTOMATIC, ImageSteps
from dxlab.modalities.table.recipe import MAX_MATRIX_VALUES
from dxlab.models.neural.augmentation import Augmentation
from dxlab.utils.errors import InputError, format_count, format_list, require_range
from dxlab.utils.serialization import Key, Serializable

# OpenCV loads with the first image, so table workflows never import it.
if TYPE_CHECKING:
    from dxlab.datasets.dataset import Dataset
    from dxlab.io.images.image_set import ImageSet
    from dxlab.modalities.image.framing import Frame

_STANDARD_RANGE = (-3.0, 3.0)
# By whether they are cropped to the breasts: the sizes for a network and for a frozen backbone.
_THERMOGRAM_SIZES = {True: ((48, 96), (112, 224)), False: ((60, 80), (140, 182))}

_MASK_SOURCES = {False: AUTOMATIC, True: SUPPLIED, None: SUPPLIED_OR_AUTOMATIC}

MASK_NAMING = "'scan_mask.png' for 'scan.png'"


@dataclass(frozen=True, kw_only=True)
class ImageRecipe(PixelRecipe[ImageSteps]):
    mask: Annotated[bool | None, Key("mask")] = None  # by default on for temperatures, and with `own_masks`
    # Use the supplied masks in place of the automatic one. Training resolves None, so a saved recipe has None only
    # if it predates this field; such a recipe uses a supplied mask wherever there is one.
    own_masks: Annotated[bool | None, Key("own_masks", since=4)] = None
    crop: Annotated[bool, Key("crop")] = True  # to the mask's bounding box
    # height and width; by default about 4,600 pixels in the images' own shape
    size: Annotated[tuple[int, int] | None, Key("size")] = None
    # the input of a frozen backbone; by default 112 to 224 pixels a side, by the images' size, detail and number
    backbone_size: Annotated[tuple[int, int] | None, Key("backbone_size", since=5)] = None
    standardise: Annotated[bool, Key("standardise")] = False
    normalise: Annotated[bool, Key("normalise")] = True
    temperatures: Annotated[tuple[float, float], Key("temperatures")] = (22.0, 38.0)
    augment: Annotated[int, Key("augment")] = 2  # 1 is off
    flip: Annotated[bool, Key("flip")] = True
    # None for either: if each fold's training images have that symmetry, and never for temperatures
    vertical_flip: Annotated[bool | None, Key("vertical_flip")] = None
    rotate: Annotated[bool | None, Key("rotate")] = None
    random_crop: Annotated[bool, Key("random_crop")] = True
    noise: Annotated[bool, Key("noise")] = True
    salt_pepper: Annotated[bool, Key("salt_pepper")] = False
    tag: ClassVar[str] = "images"

    def __post_init__(self) -> None:
        require_range("augment", self.augment, 1, 20)
        for side in self.size or ():
            require_range("Each side of size", side, 16, 1024)
        for side in self.backbone_size or ():
            require_range("Each side of backbone_size", side, 32, 1024)
        if not self.temperatures[0] < self.temperatures[1]:
            raise InputError(f"The temperature range must run from low to high; received {self.temperatures}.")

    def resolve_masks(self, dataset: "Dataset") -> "ImageRecipe":
        """Return the recipe with `mask` and `own_masks` as booleans, without validating them."""
        is_thermal = narrow_type(dataset.schema, ImageSchema).units == "°C"
        own_masks = self.own_masks
        if own_masks is None:
            # The automatic mask is for thermograms, so on other images `mask=True` asks for the supplied masks.
            own_masks = bool(self.mask and not is_thermal and narrow_type(dataset.inputs, ImageSet).has_mask.any())
        mask = (is_thermal or own_masks) if self.mask is None else self.mask
        return replace(self, mask=mask, own_masks=own_masks)

    def resolve_defaults(self, dataset: "Dataset") -> "ImageRecipe":
        recipe = self.resolve_masks(dataset)
        if recipe.own_masks:
            if not recipe.mask:
                raise InputError("own_masks=True needs masking; received mask=False. Leave out one of the two.")
            _require_masks(dataset)
        is_cropped = bool(recipe.mask and self.crop)
        if narrow_type(dataset.schema, ImageSchema).units == "°C":
            recipe = replace(recipe, vertical_flip=bool(self.vertical_flip), rotate=bool(self.rotate))
            default_size, backbone_size = _THERMOGRAM_SIZES[is_cropped]
        else:
            images = narrow_type(dataset.inputs, ImageSet)
            geometry = measure_geometry(images, crops_to_masks=is_cropped and bool(recipe.own_masks))
            default_size, backbone_size = geometry.choose_network_size(), geometry.choose_backbone_size(len(dataset))
        height, width = self.size or default_size
        if len(dataset) * height * width * narrow_type(dataset.schema, ImageSchema).channels > MAX_MATRIX_VALUES:
            raise InputError(
                f"{len(dataset):,} images of {height} × {width} are past the limit of {MAX_MATRIX_VALUES:,} values. "
                "Choose a smaller size."
            )
        return replace(
            recipe,
            size=(height, width),
            backbone_size=self.backbone_size or backbone_size,
            temperatures=(self.temperatures[0], self.temperatures[1]),
        )

    def describe_steps(self) -> str:
        steps = {
            "supplied masks" if self.own_masks else "mask": self.mask,
            "crop": self.mask and self.crop,
            "{} × {}".format(*self.size or (0, 0)): self.size,
            "standardise": self.standardise,
            "normalise": self.normalise,
            f"augment ×{self.augment}": self.augment > 1,
        }
        return ", ".join(step for step, on in steps.items() if on)

    def get_grid_toggles(self) -> dict[str, tuple[Any, Any]]:
        return {"mask": (False, True), "augment": (1, max(2, self.augment)), "normalise": (False, True)}

    def get_input_shape(self, dataset: "Dataset") -> tuple[int, int, int]:
        assert self.size is not None
        return (*self.size, narrow_type(dataset.schema, ImageSchema).channels)

    @property
    def augmentation(self) -> Augmentation:
        toggles = {field.name: getattr(self, field.name) for field in fields(Augmentation) if field.name != "degree"}
        return Augmentation(self.augment, **toggles)

    def build_steps(self, units: str, training: "list[Frame] | None" = None) -> "ImageSteps":
        """Return the steps. Non-thermal images have no fixed range, so theirs is that of the `training` frames."""
        assert self.size is not None
        low, high = _STANDARD_RANGE if self.standardise else self.temperatures if units == "°C" else (0.0, 1.0)
        if training and units != "°C" and not self.standardise:
            low, high = float(min(f.values.min() for f in training)), float(max(f.values.max() for f in training))
        limits = np.array([low, max(high, low + 1e-6)] if self.normalise else [])
        # In non-thermal images, 1/16 of the brightness range corresponds to 1 °C.
        degree = 1.0 if units == "°C" else 1 / 16
        mask_source = _MASK_SOURCES[self.own_masks]
        return ImageSteps(
            bool(self.mask), self.crop, *self.size, self.standardise, limits, degree, mask_source, is_double=True
        )

    def build_fixed_steps(self, schema: Schema) -> "ImageSteps":
        schema = narrow_type(schema, ImageSchema)
        steps = replace(self, normalise=True).build_steps(schema.units)
        if schema.units == "°C" or self.standardise:
            return steps
        high = 1 / 16 if schema.bits == 12 else 1.0
        return replace(steps, limits=np.array([-high if schema.is_signed else 0.0, high]))

    def build_backbone_steps(self, dataset: "Dataset") -> tuple[ImageSteps, tuple[int, int, int]]:
        schema = narrow_type(dataset.schema, ImageSchema)
        # Scans use a small and unknown part of their range, which would leave the backbone a black image.
        is_scan = schema.units != "°C" and (schema.bits > 8 or schema.is_signed)
        recipe = replace(self, size=self.backbone_size or self.size, standardise=self.standardise or is_scan)
        return recipe.build_fixed_steps(schema), recipe.get_input_shape(dataset)

    def _fit_steps(self, dataset: "Dataset", rows: np.ndarray, *, is_for_network: bool) -> ImageSteps:
        if self.normalise and not is_for_network:  # features are scaled later, so all folds can share them
            return self.build_fixed_steps(dataset.schema)
        frames = self.build_steps(narrow_type(dataset.schema, ImageSchema).units).get_frames(
            narrow_type(dataset.inputs, ImageSet)
        )
        return self.build_steps(narrow_type(dataset.schema, ImageSchema).units, [frames[row] for row in rows])

    def _extract_features(self, dataset: "Dataset", steps: ImageSteps, view: str) -> np.ndarray:
        return _compute_features_cached(narrow_type(dataset.inputs, ImageSet), steps.to_bytes(), view)


def _require_masks(dataset: "Dataset") -> None:
    unmasked_files = dataset.samples[~narrow_type(dataset.inputs, ImageSet).has_mask]
    if len(unmasked_files):
        raise InputError(
            f"Training with supplied masks needs one for every image, since having a mask could reveal the class. The "
            f"mask is missing or empty for {len(unmasked_files):,} of {format_count(len(dataset), 'image')} "
            f"({format_list(unmasked_files, 3)}). Add the masks ({MASK_NAMING}), or leave own_masks off; "
            "on images that "
            "are not thermograms, leave mask off too."
        )


@lru_cache(maxsize=6)
def _compute_features_cached(images: "ImageSet", saved_steps: bytes, view: str) -> np.ndarray:
    """The steps have no fitted values, so every fold has the same cache key."""
    return Serializable.from_bytes(saved_steps).extract_features(images, view)
