"""The check that new images come with masks when the model was trained with supplied masks."""

from typing import TYPE_CHECKING

from dxlab.modalities.adapters.inference import NewSamples
from dxlab.modalities.image.recipe import MASK_NAMING
from dxlab.modalities.image.steps import SUPPLIED, SUPPLIED_OR_AUTOMATIC, ImageSteps
from dxlab.models.pipeline import Predictor
from dxlab.utils.errors import InputError, format_count, format_list

if TYPE_CHECKING:  # it loads OpenCV
    from dxlab.io.images.image_set import ImageSchema, ImageSet

OLDER_MODEL_WARNING = "This model was saved by an older dxlab and was probably trained with supplied masks"
_MAX_LISTED_FILES = 3


def get_masked_steps(predictor: Predictor) -> ImageSteps | None:
    """Return the image steps of a member that masks, or None. All such members have the same `mask_source`."""
    all_steps = (getattr(member.steps, "image", member.steps) for member in predictor.members.values())
    return next((steps for steps in all_steps if isinstance(steps, ImageSteps) and steps.mask), None)


def needs_supplied_masks(predictor: Predictor) -> bool:
    """Return whether the model refuses an image that has no supplied mask."""
    steps = get_masked_steps(predictor)
    return steps is not None and steps.mask_source == SUPPLIED


def check_masks(predictor: Predictor, schema: "ImageSchema", samples: "NewSamples[ImageSet]") -> str | None:
    """Return a warning if an older model may need masks that `samples` lacks, or else None.

    Raises:
        InputError: The model was trained with supplied masks, and an image has none.
    """
    steps = get_masked_steps(predictor)
    if steps is None:
        return None
    unmasked_names = samples.names[~samples.inputs.has_mask]
    if not len(unmasked_names):
        return None
    missing = (
        f"the mask is missing or empty for {len(unmasked_names):,} of {format_count(len(samples.names), 'image')} "
        f"({format_list(unmasked_names, _MAX_LISTED_FILES)})"
    )
    remedy = f"Pass each image as a file with its mask ({MASK_NAMING}), or train a model without own_masks."
    if steps.mask_source == SUPPLIED:
        raise InputError(f"This model was trained with supplied masks, but {missing}. {remedy}")
    # An older model does not record where its masks came from, so it keeps its probabilities and warns.
    if steps.mask_source == SUPPLIED_OR_AUTOMATIC and schema.units != "°C":
        return (
            f"{OLDER_MODEL_WARNING}, but {missing}. "
            f"The automatic breast mask was used instead, so those results may be invalid. {remedy}"
        )
    return None
