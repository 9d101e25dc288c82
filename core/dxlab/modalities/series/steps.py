"""Fitted preprocessing of series."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from dxlab.io.images.image_set import ImageRecord, ImageSet
from dxlab.modalities.image.features import compute_asymmetry
from dxlab.modalities.image.framing import Framing, build_frame, resize_image
from dxlab.modalities.image.intensity import compute_intensity_features
from dxlab.modalities.image.steps import ImageSteps
from dxlab.modalities.series.time_course import CHANGE, CURVATURE, FIRST_PHASE, MEAN, count_phases, summarise_frames
from dxlab.utils.serialization import Key

_MIN_WORKING_SIDE = 160
_PIXEL_COLUMNS = 200  # for each map
_CHANGE_GAIN = 4.0  # a change over time is small beside the range of the values


@dataclass(frozen=True, kw_only=True)
class SeriesSteps(ImageSteps, tag="series-steps"):
    """`get_frames` and `project_map` refer to the frame that stands for the series."""

    views: Annotated[np.ndarray, Key("views")]
    frame_count: Annotated[int, Key("frame_count")]
    register: Annotated[bool, Key("register")]
    is_for_backbone: Annotated[bool, Key("is_for_backbone")] = False
    can_occlude = False

    @property
    def framing_steps(self) -> "SeriesSteps":
        """Equal for all steps that give the same maps."""
        return replace(self, standardise=False, limits=np.empty(0), is_for_backbone=False)

    def get_maps(self, images: ImageSet) -> np.ndarray:
        """Return shape (samples, views, height, width, maps, channels) in the original units.

        The last map is 1 inside the mask. A missing view is NaN.
        """
        masked = self.select_masks(images)
        return images.get_cached_frames(
            repr(self.framing_steps),
            lambda: np.stack([self._build_maps(each, images.channels) for each in masked.records]),
        )

    def _build_maps(self, record: ImageRecord, channels: int) -> np.ndarray:
        map_count = FIRST_PHASE + count_phases(self.frame_count)
        maps = np.full((len(self.views), self.height, self.width, map_count + 1, channels), np.nan, np.float32)
        framing = Framing(self.mask, self.crop, self.height, self.width)
        max_side = max(_MIN_WORKING_SIDE, 2 * self.height, 2 * self.width)
        for index, view in enumerate(self.views.tolist()):
            if frames := [member for member in record.members if member.view == view]:
                summary = summarise_frames(frames, channels, self.frame_count, max_side, register=self.register)
                # One mask serves all frames. The last phase is the warmest, and shows the body best.
                last = record if view == record.view else frames[-1]
                region = self.find_region(summary[:, :, -1], last, last.read_mask(summary.shape))
                frame = build_frame(summary.reshape(*summary.shape[:2], -1), region, framing)
                maps[index, :, :, :-1] = frame.values.reshape(self.height, self.width, map_count, channels)
                maps[index, :, :, -1] = frame.region[..., None]
        return maps

    def transform(self, images: ImageSet) -> np.ndarray:
        return self.build_network_input(self.get_maps(images))

    def extract_features(self, images: ImageSet, view: str) -> np.ndarray:
        return self.compute_features(self.get_maps(images), view)

    def build_network_input(self, maps: np.ndarray) -> np.ndarray:
        """Return shape (samples, height, width, channels), with the channels of each view and phase in turn."""
        is_present = np.isfinite(maps[:, :, 0, 0, 0, 0])
        # A pool over the views is little changed by repeating one in place of a missing one.
        sources = np.where(is_present, np.arange(len(self.views)), is_present.argmax(axis=1)[:, None])
        maps = self._scale_maps(maps[np.arange(len(maps))[:, None], sources])
        mean, phases = maps[..., MEAN : MEAN + 1, :], maps[..., FIRST_PHASE:-1, :]
        if self.is_for_backbone:
            parts = np.concatenate([mean, _CHANGE_GAIN * maps[..., CHANGE : CHANGE + 1, :]], axis=4).clip(-1, 1)
            parts = parts[..., : 1 + (self.frame_count > 1), :].repeat(3 if maps.shape[5] == 1 else 1, axis=5)
        else:
            parts = np.concatenate([phases, _CHANGE_GAIN * (phases - mean)], axis=5)
        return parts.transpose(0, 2, 3, 1, 4, 5).reshape(len(maps), self.height, self.width, -1)

    def compute_features(self, maps: np.ndarray, view: str) -> np.ndarray:
        """Return the features of each view's mean, change and curvature. Those of a missing view are NaN."""
        is_present = np.isfinite(maps[:, :, 0, 0, 0, 0])
        present = maps[is_present] if view == "asymmetry" else self._scale_maps(maps)[is_present]
        regions, columns = present[..., -1, 0] > 0, []
        for index in (MEAN, CHANGE, CURVATURE)[: min(self.frame_count, 3)]:
            values = np.ascontiguousarray(present[..., index, :])
            if view == "asymmetry":
                columns.append(compute_asymmetry(values, regions, self.degree / (1 if index == MEAN else _CHANGE_GAIN)))
            elif view == "intensity":
                columns.append(compute_intensity_features(values.astype(float)))
            else:
                scale = min(1.0, (_PIXEL_COLUMNS / (self.height * self.width)) ** 0.5)
                size = max(1, round(scale * self.height)), max(1, round(scale * self.width))
                columns.append(np.stack([resize_image(image, *size).ravel() for image in values]))
        matrix = np.full((*is_present.shape, sum(each.shape[1] for each in columns)), np.nan)
        matrix[is_present] = np.hstack(columns)
        return matrix.reshape(len(maps), -1)

    def _scale_maps(self, maps: np.ndarray) -> np.ndarray:
        """Scale each view's frames together, which keeps their differences."""
        scaled = maps.copy()
        is_level = np.arange(maps.shape[4] - 1) >= FIRST_PHASE
        is_level[MEAN] = True
        values = scaled[..., :-1, :]
        if self.standardise:
            means, axes = np.where(maps[..., -1:, :] > 0, maps[..., MEAN : MEAN + 1, :], np.nan), (2, 3, 4, 5)
            means = np.where(np.isnan(maps[..., -1:, :]), 0, means)
            values -= np.nanmean(means, axes, keepdims=True) * is_level[:, None]
            values /= np.maximum(np.nanstd(means, axes, keepdims=True), 1e-4)
        if self.limits.size:
            values -= np.float32(self.limits.mean()) * is_level[:, None]
            values /= np.float32(np.ptp(self.limits) / 2)
            values[..., is_level, :] = values[..., is_level, :].clip(-1, 1)
        return scaled
