"""Fitted preprocessing of images: the interface shared with cells, and the steps for whole images."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, ClassVar

import numpy as np

from dxlab.datasets.preprocessor import FittedPreprocessor
from dxlab.modalities.table.steps import TableSteps
from dxlab.utils.serialization import Key

# OpenCV loads with the first image, so table workflows never import it.
if TYPE_CHECKING:
    from dxlab.io.images.image_set import ImageRecord, ImageSet
    from dxlab.modalities.image.framing import Frame

# Values of `ImageSteps.mask_source`, which are part of the file format.
AUTOMATIC = "automatic"
SUPPLIED = "supplied"
SUPPLIED_OR_AUTOMATIC = "supplied-or-automatic"  # studies and bundles that predate `own_masks`
CLINICAL_VIEW = "clinical"  # of the models that take the clinical columns in place of the pixels
_FEATURE_BATCH_SIZE = 16  # stays in the CPU cache


class PixelSteps(FittedPreprocessor["ImageSet"]):
    """Steps whose `transform` gives an array of shape (images, height, width, channels)."""

    can_occlude: ClassVar[bool] = True  # whether a sample's features come from one frame

    def list_frame_arrays(self, images: "ImageSet") -> list[tuple[np.ndarray, np.ndarray]]:
        """Return each image's frame, of shape (height, width, channels), and the mask of its pixels that count."""
        raise NotImplementedError

    def extract_frame_features(self, frames: np.ndarray, region: np.ndarray, view: str) -> np.ndarray:
        """As `extract_features`, for altered copies of one of `list_frame_arrays`."""
        raise NotImplementedError

    def crop_windows(self, frames: np.ndarray) -> np.ndarray:
        """Return the part of `frames` that a network gets."""
        return frames

    def extract_features(self, images: "ImageSet", view: str) -> np.ndarray:
        """Return a matrix of shape (images, features). `view` is "pixels", "intensity" or "asymmetry"."""
        raise NotImplementedError

    def project_map(self, coarse: np.ndarray, record: "ImageRecord", channels: int) -> np.ndarray:
        """Return the map `coarse` in the original image's coordinates, zero outside the network's input."""
        raise NotImplementedError


@dataclass(frozen=True)
class ImageSteps(PixelSteps, tag="image-steps"):
    mask: Annotated[bool, Key("mask")]
    crop: Annotated[bool, Key("crop")]
    height: Annotated[int, Key("height")]
    width: Annotated[int, Key("width")]
    standardise: Annotated[bool, Key("standardise")]
    limits: Annotated[np.ndarray, Key("limits")]  # the values that become -1 and 1; empty if normalise is off
    degree: Annotated[float, Key("degree")]  # 1 °C in the images' own units
    mask_source: Annotated[str, Key("mask_source", since=4)] = SUPPLIED_OR_AUTOMATIC  # applies only if `mask` is on
    # intensity features in double precision, which any runtime can reproduce
    is_double: Annotated[bool, Key("is_double", since=5)] = False

    def select_masks(self, images: "ImageSet") -> "ImageSet":
        """Return `images` with their supplied masks if these steps use them, and otherwise without."""
        return images if self.mask and self.mask_source != AUTOMATIC else images.drop_masks()

    def get_frames(self, images: "ImageSet") -> "list[Frame]":
        from dxlab.modalities.image.framing import Framing, build_frame

        framing = Framing(self.mask, self.crop, self.height, self.width)
        return images.get_cached_frames(
            (framing, self.mask_source),
            lambda: [
                build_frame(image, self.find_region(image, record, own_mask), framing)
                for record, (image, own_mask) in zip(images.records, self.select_masks(images), strict=True)
            ],
        )

    def find_region(self, image: np.ndarray, record: "ImageRecord", own_mask: np.ndarray | None) -> np.ndarray | None:
        """Return the pixels of `image` to keep, or None if `mask` is off."""
        from dxlab.modalities.image.masking import find_automatic_mask, restrict_to_box

        if not self.mask:
            return None
        if own_mask is None:
            return find_automatic_mask(image.mean(axis=2), record)
        return restrict_to_box(own_mask, record.mask_box)

    def transform(self, images: "ImageSet") -> np.ndarray:
        return self.build_view(self.get_frames(images), "image")

    def extract_features(self, images: "ImageSet", view: str) -> np.ndarray:
        frames = self.get_frames(images)
        starts = range(0, len(frames), _FEATURE_BATCH_SIZE)
        return np.concatenate([self.build_view(frames[start : start + _FEATURE_BATCH_SIZE], view) for start in starts])

    def list_frame_arrays(self, images: "ImageSet") -> list[tuple[np.ndarray, np.ndarray]]:
        return [(frame.values, frame.region) for frame in self.get_frames(images)]

    def extract_frame_features(self, frames: np.ndarray, region: np.ndarray, view: str) -> np.ndarray:
        from dxlab.modalities.image.framing import Frame

        return self.build_view([Frame(values, region, (slice(None), slice(None))) for values in frames], view)

    def project_map(self, coarse: np.ndarray, record: "ImageRecord", channels: int) -> np.ndarray:
        import cv2

        from dxlab.io.images.image_set import ImageSet

        (frame,) = self.get_frames(ImageSet((record,), channels))
        full_map = np.zeros(record.read_values(1).shape[:2], np.float32)
        full_map[frame.box] = cv2.resize(coarse, full_map[frame.box].shape[::-1], interpolation=cv2.INTER_CUBIC).clip(
            min=0
        )
        return full_map

    def build_view(self, frames: "list[Frame]", view: str) -> np.ndarray:
        """Return a network's input if `view` is "image", and otherwise a feature matrix."""
        from dxlab.modalities.image.features import compute_feature_rows

        values = np.stack([frame.values for frame in frames])
        regions = np.stack([frame.region for frame in frames])
        if view == "asymmetry":  # its hot spots are counted in degrees, so it takes the images unscaled
            return compute_feature_rows(values, regions, view, degree=self.degree)
        if self.standardise:
            for image, frame in zip(values, frames, strict=True):
                kept = image[frame.region]
                image[:] = (image - kept.mean()) / max(kept.std(), 1e-4)
        if self.limits.size:
            values -= float(self.limits.mean())
            values /= float(np.ptp(self.limits) / 2)
            values.clip(-1, 1, out=values)
        values = values.astype(float) if self.is_double and view == "intensity" else values
        return values if view == "image" else compute_feature_rows(values, regions, view, degree=self.degree)

    def to_original_units(self, values: np.ndarray) -> np.ndarray:
        """Invert the normalisation, for display."""
        return values * float(np.ptp(self.limits) / 2) + float(self.limits.mean()) if self.limits.size else values


@dataclass(frozen=True)
class FeatureSteps(FittedPreprocessor["ImageSet"], tag="feature-steps"):
    image: Annotated[PixelSteps, Key("image")]
    view: Annotated[str, Key("view")]
    table: Annotated[TableSteps, Key("table")]

    def transform(self, images: "ImageSet") -> np.ndarray:
        return self.table.transform(self.extract_features(images))

    def extract_features(self, images: "ImageSet") -> np.ndarray:
        return images.clinical if self.view == CLINICAL_VIEW else self.image.extract_features(images, self.view)

    def compute_filter_mask(self, images: "ImageSet") -> np.ndarray:
        return self.image.compute_filter_mask(images)
