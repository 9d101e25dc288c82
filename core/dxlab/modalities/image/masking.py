"""Finding the body and the breasts in a frontal thermogram. Each image is segmented independently; nothing is fitted.

The body is the largest warm region. The breasts end below at the inframammary fold, where skin touches skin
and the temperature rises sharply, and their height is a fraction of the chest's width.
"""

import math

import cv2
import numpy as np

from dxlab.io.images.image_set import ImageRecord

_WORKING_WIDTH = 160
# As fractions of the chest's width.
_BREAST_HEIGHT = 0.45
_BELOW_FOLD = 0.06
_HALF_STERNUM = 0.03
# A Gaussian prior on the fold's position, as fractions of the body's visible height.
_FOLD_PRIOR_MEAN, _FOLD_PRIOR_STD = 0.76, 0.16


def find_body(image: np.ndarray) -> np.ndarray:
    smooth = cv2.GaussianBlur(image, (0, 0), image.shape[1] / 200)
    levels = cv2.normalize(smooth, np.empty(0), 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    split, _ = cv2.threshold(levels, 0, 1, cv2.THRESH_BINARY | cv2.THRESH_OTSU)
    # Otsu's split lies halfway to the mean skin, which a cooled breast can fall below.
    warm = (levels > 0.75 * split + 0.25 * np.median(levels[levels <= split])).astype(np.uint8)
    outlines, _ = cv2.findContours(warm, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not outlines:
        return np.ones(image.shape, bool)
    # Filling the outline closes over cold patches on the skin, such as a marker or a dressing.
    return cv2.drawContours(np.zeros_like(warm), [max(outlines, key=cv2.contourArea)], -1, (1,), cv2.FILLED) > 0


def find_breasts(image: np.ndarray) -> np.ndarray:
    height = max(8, round(_WORKING_WIDTH * image.shape[0] / image.shape[1]))
    small = cv2.resize(image.astype(np.float32), (_WORKING_WIDTH, height), interpolation=cv2.INTER_AREA)
    body = find_body(small)
    rows = np.flatnonzero(body.any(axis=1))
    top, span = rows[0], len(rows)
    left, right = _find_torso_edges(body[top + span // 2 : top + span])
    width = right - left
    expected = np.exp(-(((np.arange(height) - top - _FOLD_PRIOR_MEAN * span) / (_FOLD_PRIOR_STD * span)) ** 2) / 2)
    fold = np.argmax(expected * _compute_fold_strength(small, body, left, right)) + _BELOW_FOLD * width
    upper = fold - _BREAST_HEIGHT * width

    y, x = np.ogrid[:height, :_WORKING_WIDTH]
    left, right = (
        _find_torso_edges(body[max(0, int(fold - 0.3 * width)) : int(fold)])
        if body[: int(fold)].any()
        else (left, right)
    )
    # Each breast is a box with rounded lower corners, which leaves out the upper abdomen between the two.
    from_midline = np.abs(x + 0.5 - (left + right) / 2) / (right - left)
    across = np.abs(4 * from_midline - 1).clip(max=0.97)
    down = ((y - (fold + upper) / 2) / ((fold - upper) / 2)).clip(min=0)
    beside = (from_midline > _HALF_STERNUM) & (from_midline < 0.53)
    # The outline's own pixels are part skin and part background, so they are left out too.
    skin = cv2.erode(body.astype(np.uint8), np.ones((3, 3), np.uint8)) > 0
    region = skin & beside & (y >= upper) & (across**4 + down**4 <= 1)
    region = region if region.mean() > 0.01 else body
    return cv2.resize(region.astype(np.float32), image.shape[::-1]) > 0.5


def _find_torso_edges(rows: np.ndarray) -> tuple[int, int]:
    """Return (left, right) of the widest run of columns that are body in half of `rows`."""
    fraction = rows.mean(axis=0)
    edges = np.flatnonzero(np.diff(fraction >= fraction.max() / 2, prepend=False, append=False)).reshape(-1, 2)
    return tuple(edges[np.argmax(np.diff(edges)[:, 0])])


def _compute_fold_strength(image: np.ndarray, body: np.ndarray, left: int, right: int) -> np.ndarray:
    """For each row, the downward temperature gradient under the middle of each breast."""
    width = right - left
    inside = cv2.erode(body.astype(np.uint8), np.ones((9, 9), np.uint8))
    warming = np.gradient(cv2.GaussianBlur(image, (0, 0), 1.2), axis=0).clip(min=0) * inside
    offset = np.abs(np.arange(image.shape[1]) - (left + right) / 2) / width
    by_row = warming @ ((offset > 0.12) & (offset < 0.38))
    smooth = cv2.GaussianBlur(by_row[:, None], (1, 0), sigmaX=0, sigmaY=max(1.0, 0.025 * width))[:, 0]
    # The constant offset lets the prior decide when no fold is visible.
    return smooth + smooth.mean() / 2 + 1e-9


def find_automatic_mask(image: np.ndarray, record: ImageRecord) -> np.ndarray:
    """Return the breasts in a frontal view; in a side view the whole body; or the body within a user's box."""
    if not (record.is_side_view or record.mask_box):
        return find_breasts(image)
    return restrict_to_box(find_body(image.astype(np.float32)), record.mask_box)


def restrict_to_box(mask: np.ndarray, box: tuple[float, ...]) -> np.ndarray:
    """`box` is as `ImageRecord.mask_box`. If it misses `mask`, return the box itself."""
    if not box:
        return mask
    top, bottom, left, right = np.multiply(box, np.repeat(mask.shape, 2))
    inside = np.zeros_like(mask)
    inside[int(top) : math.ceil(bottom), int(left) : math.ceil(right)] = True
    return mask & inside if (mask & inside).any() else inside
