"""Maps of any image model's evidence: Grad-CAM for a network, and otherwise occlusion."""

from functools import partial

import numpy as np

from dxlab.explain.occlusion import compute_occlusion_map
from dxlab.io.images.image_set import ImageSet
from dxlab.modalities.image.framing import resize_image
from dxlab.modalities.image.network_explainer import compute_grad_cam_maps
from dxlab.modalities.image.steps import CLINICAL_VIEW, FeatureSteps, PixelSteps
from dxlab.models.pipeline import FittedPipeline, Predictor


def get_pixel_steps(member: FittedPipeline) -> PixelSteps:
    return member.steps.image if isinstance(member.steps, FeatureSteps) else member.get_steps(PixelSteps)


def has_map(member: FittedPipeline) -> bool:
    steps = member.steps
    return not isinstance(steps, FeatureSteps) or (steps.view != CLINICAL_VIEW and steps.image.can_occlude)


def get_method_name(member: FittedPipeline) -> str:
    return "Occlusion" if isinstance(member.steps, FeatureSteps) else "Grad-CAM"


def get_explained_member(predictor: Predictor) -> FittedPipeline | None:
    """Return the ensemble's leading network or, if it has none, its leading model that has a map."""
    names = predictor.networks or [name for name, member in predictor.members.items() if has_map(member)]
    return predictor.members[max(names, key=predictor.ensemble.fractions.__getitem__)] if names else None


def compute_evidence_maps(member: FittedPipeline, images: ImageSet, channel: int | None = None) -> np.ndarray:
    """Return maps of shape (images, classes, height, width), for `PixelSteps.project_map`."""
    steps = member.steps
    if not isinstance(steps, FeatureSteps):
        return compute_grad_cam_maps(member, images, channel)

    def score_frames(region: np.ndarray, frames: np.ndarray) -> np.ndarray:
        return member.compute_scores(
            steps.table.transform(steps.image.extract_frame_features(frames, region, steps.view))
        )

    maps = []
    for frame, region in steps.image.list_frame_arrays(images):
        fill = np.where(region[..., None], np.median(frame[region], axis=0), frame).astype(np.float32)
        if channel is not None:
            fill = np.where(np.arange(frame.shape[2]) == channel, fill, frame)
        drops = compute_occlusion_map(partial(score_frames, region), frame, fill)
        cropped = steps.image.crop_windows(drops)
        maps.append([resize_image(each, each.shape[0] // 2, each.shape[1] // 2)[..., 0] for each in cropped])
    return np.array(maps)
