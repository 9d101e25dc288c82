"""A fitted network's maps for raw images, for all channels or for one."""

import numpy as np

from dxlab.datasets.schema import Schema, narrow_type
from dxlab.explain import activations
from dxlab.io.images.image_set import ImageSchema, ImageSet
from dxlab.modalities.image.intensity import estimate_background
from dxlab.modalities.image.pixel_recipe import resolve_channels
from dxlab.models.neural.network import FittedNetwork
from dxlab.models.pipeline import FittedPipeline, Predictor
from dxlab.utils.errors import InputError, format_list


def get_top_network(predictor: Predictor, layer: str | None = None) -> FittedPipeline:
    """Return the network with the largest ensemble weight, among those that have `layer` if any has."""
    if not predictor.networks:
        raise InputError("This model holds no network, so it has no maps. Choose one that does.")

    def rank_network(name: str) -> tuple[bool, float]:
        network = narrow_type(predictor.members[name].fitted_estimator, FittedNetwork)
        return layer in activations.list_layer_names(network), predictor.ensemble.fractions[name]

    return predictor.members[max(predictor.networks, key=rank_network)]


def list_used_channels(member: FittedPipeline, schema: Schema) -> list[str]:
    if narrow_type(schema, ImageSchema).views:  # the network's channels are frames
        return []
    names = narrow_type(schema, ImageSchema).channel_names
    return [
        names[position]
        for position in getattr(getattr(member.steps, "image", member.steps), "channels", range(len(names)))
    ]


def get_channel_index(member: FittedPipeline, schema: Schema, channel: str | int | None) -> int | None:
    """Return the index among the network's input channels of `channel`, a name or a channel number in the files."""
    if channel is None:
        return None
    (name,) = resolve_channels([channel], narrow_type(schema, ImageSchema).channel_names)
    seen = list_used_channels(member, schema)
    if name not in seen:
        raise InputError(f"The network does not use '{name}'. Choose among {format_list(seen, 64)}.")
    return seen.index(name)


def compute_grad_cam_maps(member: FittedPipeline, images: ImageSet, channel: int | None = None) -> np.ndarray:
    """Return maps of shape (images, classes, height, width), on a coarse grid over the network's input."""
    assert isinstance(member.fitted_estimator, FittedNetwork)
    x = member.steps.transform(images)
    without = None if channel is None else _mask_channels(x, np.arange(x.shape[3]) == channel)
    seen = activations.compute_grad_cam(member.fitted_estimator, x, without)
    maps = np.zeros((len(seen), len(member.is_class_seen), *seen.shape[2:]), np.float32)
    maps[:, member.is_class_seen] = seen
    return maps


def compute_feature_maps(
    member: FittedPipeline, images: ImageSet, layer: str | None, filters: int, channel: int | None = None
) -> np.ndarray:
    assert isinstance(member.fitted_estimator, FittedNetwork)
    x = member.steps.transform(images)
    if channel is None:
        return activations.compute_feature_maps(member.fitted_estimator, x, layer, filters)
    return activations.compute_feature_maps(
        member.fitted_estimator, _mask_channels(x, np.arange(x.shape[3]) != channel), layer, filters, channel
    )


def _mask_channels(x: np.ndarray, channels: np.ndarray) -> np.ndarray:
    """Return `x` with `channels` set to their background, as if those stains were absent."""
    return np.where(channels, estimate_background(x)[:, None, None], x)
