"""Image covariates outside the subject, and the fraction of a network's attention that falls there."""

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

import cv2
import numpy as np

from dxlab.confounding.covariates import FORMAT_TITLE, get_file_suffixes
from dxlab.datasets.dataset import Dataset
from dxlab.datasets.preprocessor import Preprocessor
from dxlab.datasets.schema import Samples, narrow_type
from dxlab.io.images.image_set import ImageRecord, ImageSchema, ImageSet
from dxlab.modalities.adapters.audit import AuditAdapter, AuditCovariate, Covariates, build_categorical_covariate
from dxlab.modalities.image import network_explainer
from dxlab.modalities.image.framing import resize_image
from dxlab.modalities.image.intensity import estimate_background
from dxlab.modalities.image.masking import find_automatic_mask, find_body
from dxlab.modalities.image.steps import PixelSteps
from dxlab.models.pipeline import FittedPipeline

_WORKING_WIDTH = 96  # pixels
_DILATION_KERNEL = np.ones((7, 7), np.uint8)  # the subject's signal extends slightly past its edge
_MAX_DUPLICATE_SIDE = 160  # pixels


class ImageAuditAdapter(AuditAdapter):
    max_attention_models = 3
    region_name = "the mask"

    def list_covariates(self, dataset: Dataset, recipe: Preprocessor) -> Covariates:
        own_masks = uses_supplied_masks(recipe)
        return {
            "format": lambda: build_categorical_covariate(FORMAT_TITLE, get_file_suffixes(dataset), "of one format"),
            "size": lambda: build_size_covariate(dataset, own_masks),
            "background": lambda: build_background_covariate(dataset, own_masks),
            "outline": lambda: build_outline_covariate(dataset, own_masks),
        }

    def measure_background(self, image: np.ndarray, inside: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return a vector that describes `image` outside the subject's mask `inside`."""
        outside = image[cv2.dilate(inside.astype(np.uint8), _DILATION_KERNEL) == 0]
        if not len(outside):
            return np.full(4 * image.shape[2] + 1, np.nan)
        return np.r_[np.quantile(outside, [0.05, 0.25, 0.5, 0.75], axis=0).ravel(), 1 - inside.mean()]

    def augment_samples(self, dataset: Dataset, degree: int, rng: np.random.Generator) -> tuple[Samples, np.ndarray]:
        images = narrow_type(dataset.inputs, ImageSet)
        records = list(images.records)
        for record in records * (degree - 1):
            image = self.create_near_duplicate(record, narrow_type(dataset.schema, ImageSchema), rng)
            records.append(replace(record, source=image, digest=hashlib.sha256(image.tobytes()).hexdigest()[:32]))
        return replace(images, records=tuple(records)), np.tile(dataset.labels, degree)

    def create_near_duplicate(self, record: ImageRecord, schema: ImageSchema, rng: np.random.Generator) -> np.ndarray:
        image = record.read_values(schema.channels)
        if (scale := _MAX_DUPLICATE_SIDE / max(image.shape)) < 1:
            image = resize_image(image, round(scale * image.shape[0]), round(scale * image.shape[1]))
        return perturb_image(image, rng)

    def get_sample_noun(self, dataset: Dataset) -> str:
        return "image"  # for cells too

    def measure_attention(self, member: FittedPipeline, dataset: Dataset, recipe: Preprocessor) -> Iterator[np.ndarray]:
        images = narrow_type(dataset.inputs, ImageSet)
        if not uses_supplied_masks(recipe):
            images = images.drop_masks()
        steps = narrow_type(member.steps, PixelSteps)
        is_thermal = self.holds_temperatures(dataset)
        maps = network_explainer.compute_grad_cam_maps(member, images)[np.arange(len(dataset)), dataset.labels]
        for coarse, record, (image, mask) in zip(maps, images.records, images, strict=True):
            if mask is None:
                mask = (
                    find_automatic_mask(image[..., 0], record) if is_thermal else segment_subject(image, None, dataset)
                )
            placed = [steps.project_map(each, record, images.channels) for each in (coarse, np.ones_like(coarse))]
            yield np.array([[each[~mask].sum(), each.sum()] for each in placed]) / mask.size

    def describe_attention(self, recipe: Preprocessor, outside: float, area: float) -> str:
        text = f"{outside:.0%} of its Grad-CAM outside {self.region_name}, a part that is {area:.0%} of its view"
        return f"{text}, and which preprocessing fills with a constant" if recipe.mask else text

    def holds_temperatures(self, dataset: Dataset) -> bool:
        return narrow_type(dataset.schema, ImageSchema).units == "°C"


def perturb_image(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return `image` shifted by up to 2% of its shorter side, with Gaussian noise."""
    max_shift = max(1, round(0.02 * min(image.shape[:2])))
    top, left = rng.integers(2 * max_shift + 1, size=2)
    image = np.pad(image, [(max_shift, max_shift)] * 2 + [(0, 0)], "edge")[top:, left:][
        : image.shape[0], : image.shape[1]
    ]
    return image + 0.02 * image.std() * rng.standard_normal(image.shape, np.float32)


def segment_subject(image: np.ndarray, own_mask: np.ndarray | None, dataset: Dataset) -> np.ndarray:
    """Return a mask of the whole body, of the cell, or `own_mask`."""
    if narrow_type(dataset.schema, ImageSchema).units == "°C":
        return find_body(image[..., 0])
    if own_mask is not None:
        return own_mask
    contrast = np.abs(cv2.GaussianBlur(image, (0, 0), 1).reshape(image.shape) - estimate_background(image[None])[0])
    return find_body((contrast / (contrast.max(axis=(0, 1)) + 1e-9)).max(axis=2).astype(np.float32))


def uses_supplied_masks(recipe: Preprocessor) -> bool:
    """Return whether the audit reads supplied masks. It does for a saved recipe that predates `own_masks`."""
    return recipe.own_masks is not False


@lru_cache(maxsize=1)
def _measure_images(dataset: Dataset, own_masks: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the size, background and outline vectors, each with one row per image."""
    sizes, backgrounds, outlines, rng = [], [], [], np.random.default_rng(0)
    adapter = ImageAuditAdapter.get(dataset.modality)
    images = narrow_type(dataset.inputs, ImageSet)
    for image, own_mask in images if own_masks else images.drop_masks():
        sizes.append(image.shape[:2])
        if image.shape[1] > _WORKING_WIDTH:
            image = resize_image(image, max(8, image.shape[0] * _WORKING_WIDTH // image.shape[1]), _WORKING_WIDTH)
        own_mask = None if own_mask is None else resize_image(own_mask.astype(np.float32), *image.shape[:2])[..., 0] > 0
        inside = segment_subject(image, own_mask, dataset)
        backgrounds.append(adapter.measure_background(image, inside, rng))
        outlines.append(np.r_[resize_image(inside.astype(np.float32), 9, 12).ravel(), inside.mean()])
    return np.array(sizes, float), np.array(backgrounds, float), np.array(outlines, float)


def build_size_covariate(dataset: Dataset, own_masks: bool) -> AuditCovariate | None:
    sizes = _measure_images(dataset, own_masks)[0]
    names = np.array([f"{height:.0f} × {width:.0f}" for height, width in sizes])
    if len(set(names)) <= 12:
        return build_categorical_covariate("the image size", names, "of one size")
    return AuditCovariate("the image size", sizes, alike="of similar size")


def build_background_covariate(dataset: Dataset, own_masks: bool) -> AuditCovariate:
    backgrounds = _measure_images(dataset, own_masks)[1]
    return AuditCovariate("the background", backgrounds, alike="with similar backgrounds", code="background-shortcut")


def build_outline_covariate(dataset: Dataset, own_masks: bool) -> AuditCovariate:
    # A body's outline comes from the pose and the camera, while that of a cell or a lesion is a legitimate predictor.
    code = "background-shortcut" if narrow_type(dataset.schema, ImageSchema).units == "°C" else None
    name = "the outline" if code else "the outline (a fair sign)"
    return AuditCovariate(name, _measure_images(dataset, own_masks)[2], alike="with similar outlines", code=code)


ADAPTER = ImageAuditAdapter()
