"""Inference of the schema that a study's images share, and detection of the images that do not match it."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from dxlab.io.images.arrays import COLOURS
from dxlab.io.images.image_set import ImageSchema
from dxlab.io.images.pixels import BRIGHTNESS, CELSIUS, MAX_THUMBNAIL_SIDE
from dxlab.io.images.store import DecodedImage, read_values
from dxlab.utils.errors import InputError, format_count, format_list

_CELL_SIZE_QUANTILE = 0.9  # the fraction of cells that the default frame contains without cropping
_BORDER_SAMPLE_SIZE = 64
_MIN_BORDER_VARIANCE = 0.3  # of the whole image's


def resolve_schema(
    images: Mapping[str, DecodedImage], expected: ImageSchema | None, *, has_masks: bool
) -> tuple[ImageSchema, dict[str, str]]:
    """Return `expected` or else the majority schema, and by path the reason why an image does not match it."""
    schema = expected or _infer_majority_schema(list(images.values()), has_masks)
    mismatches = {
        path: reason for path, image in images.items() if (reason := _describe_mismatch(image, schema, bool(expected)))
    }
    if len(mismatches) == len(images):
        path, reason = next(iter(mismatches.items()))
        raise InputError(f"The model was trained on other images. '{path}': {reason}. Choose others.")
    return schema, mismatches


def _infer_majority_schema(images: list[DecodedImage], has_masks: bool) -> ImageSchema:
    kinds = Counter(image.units for image in images)
    # Cameras save a photograph beside each matrix, so temperatures win a tie.
    if 1.5 * kinds[CELSIUS] >= kinds[BRIGHTNESS]:
        return ImageSchema(CELSIUS, 1)
    images = [image for image in images if image.units == BRIGHTNESS]
    sides = [max(image.shape[:2]) for image in images]
    channels = Counter(len(image.names) or image.shape[2] for image in images).most_common(1)[0][0]
    names = Counter(tuple(image.names) for image in images).most_common(1)[0]
    is_photograph = channels == 1 or (channels == 3 and names[0] in ((), COLOURS))
    # MR and PET slices, which come as DICOM, can be as small as cells.
    is_scan = sum(image.patient_id is not None for image in images) > len(images) / 2
    is_cells = not (has_masks or is_scan) and (
        not is_photograph or (np.median(sides) <= MAX_THUMBNAIL_SIDE and not _has_structured_borders(images))
    )
    in_files = names[0] if names[1] > len(images) / 2 and len(names[0]) == channels else ()
    if channels == 1 or in_files == COLOURS:  # one colour image makes the set colour
        is_grey = not any(each.shape[2] == 3 and (tuple(each.names) == COLOURS or not is_cells) for each in images)
        channels, in_files = (1, ()) if is_grey else (3, COLOURS)
    matching = [image for image in images if image.shape[2] in (1, channels)]
    return ImageSchema(
        BRIGHTNESS,
        channels,
        in_files or tuple(f"channel {number + 1}" for number in range(channels)),
        in_files,
        max(image.bits for image in matching),
        all(image.is_integer for image in matching),
        int(np.quantile(sides, _CELL_SIZE_QUANTILE, method="higher")) if is_cells else 0,
        any(image.is_signed for image in matching),
    )


def _has_structured_borders(images: list[DecodedImage]) -> bool:
    """Return whether the content reaches the border, as in a radiograph or a tissue tile and unlike around a cell."""
    statistics = []
    for image in images[:: -(-len(images) // _BORDER_SAMPLE_SIZE)]:
        grey = np.atleast_3d(read_values(image.path)).mean(axis=2, dtype=float)
        border = np.concatenate([grey[0], grey[:, -1], grey[-1, ::-1], grey[::-1, 0]])
        border -= border.mean()
        # The covariance of neighbours leaves out the sensor's noise.
        covariance = np.mean(border * np.roll(border, 1))
        statistics.append(covariance / max(grey.var(), 1e-12))
    return bool(np.median(statistics) > _MIN_BORDER_VARIANCE)


def _describe_mismatch(image: DecodedImage, schema: ImageSchema, is_for_model: bool) -> str:
    reference = "the model takes" if is_for_model else "the others hold"
    if image.units != schema.units:
        return f"holds {image.units}, where {reference} {schema.units}"
    channels, names = image.shape[2], [name.casefold() for name in image.names]
    # Photographs convert between grey and colour. In cell images, each channel is a marker.
    is_photograph = not schema.is_cells or COLOURS in (schema.names_in_files, tuple(image.names))
    converts = is_photograph and {channels, schema.channels} <= {1, 3}
    if schema.channels not in (channels, len(names)) and not converts:
        return f"holds {format_count(channels, 'channel')}, where {reference} {schema.channels}"
    expected_names = [name.casefold() for name in schema.names_in_files]
    if names != expected_names and sorted(names) == sorted(expected_names):
        return (
            f"holds its channels as {format_list(image.names)}, where {reference} {format_list(schema.names_in_files)}"
        )
    return schema.describe_depth_mismatch(image.bits) if is_for_model else ""
