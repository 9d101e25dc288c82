"""Aligning the frames of one view."""

import cv2
import numpy as np

from dxlab.modalities.image.framing import resize_image

_WORKING_SIDE = 160
_CRITERIA = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 30, 1e-4)
_MIN_CORRELATION = 0.8
# A patient sways a little. A larger change is one of the content, which must not be undone.
_MAX_DISTORTION = 0.12
_MAX_SHIFT_FRACTION = 0.15


def register_frame(frame: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Return `frame` moved onto `reference` by an affine transform, or unchanged if none fits.

    Both have the shape (height, width, channels). The match ignores gain and offset, so rewarming does not bias it.
    """
    height, width, channels = reference.shape
    scale = min(1.0, _WORKING_SIDE / max(height, width))
    size = (max(8, round(scale * height)), max(8, round(scale * width)))
    fixed, moving = (resize_image(each.mean(axis=2), *size)[..., 0] for each in (reference, frame))
    try:
        correlation, warp = cv2.findTransformECC(
            fixed, moving, np.eye(2, 3, dtype=np.float32), cv2.MOTION_AFFINE, _CRITERIA
        )
    except cv2.error:  # it does not converge on frames without structure
        return frame
    centre = (np.array(size[::-1]) - 1) / 2
    shift = (warp @ [*centre, 1] - centre) / size[::-1]
    is_plausible = (
        np.abs(warp[:, :2] - np.eye(2)).max() <= _MAX_DISTORTION and np.abs(shift).max() <= _MAX_SHIFT_FRACTION
    )
    if correlation < _MIN_CORRELATION or not is_plausible:
        return frame
    full_centre = (np.array([width, height]) - 1) / 2
    warp[:, 2] = full_centre + shift * (width, height) - warp[:, :2] @ full_centre
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    planes = [
        cv2.warpAffine(frame[..., index], warp, (width, height), None, flags, cv2.BORDER_REPLICATE)
        for index in range(channels)
    ]
    return np.dstack(planes)
