"""The Explain page for the cell recipe: Grad-CAM over the composite, and by channel."""

from dataclasses import replace

import numpy as np

from dxlab.datasets.schema import narrow_type
from dxlab.io.images.image_set import ImageSet
from dxlab.modalities.cell.steps import CellSteps
from dxlab.modalities.image.evidence import get_pixel_steps
from dxlab.modalities.image.framing import resize_image
from dxlab.modalities.image.network_explainer import list_used_channels
from dxlab.plots.cells import Palette
from dxlab.plots.images import Tile
from dxlab.results import network_maps
from dxlab.services.study import Study
from pages.modalities.cell import galleries
from pages.modalities.image.explain import (
    MeanMaps,
    compute_evidence_scale,
    describe_calls,
    get_any_pipeline,
    tabulate_probabilities,
)


def _build_cell_overlays(
    study: Study, model: str, groups: list[np.ndarray], titles: list[str], positive: int
) -> list[Tile]:
    """A column for each group's mean: the composite, the evidence in all channels, and what each adds."""
    dataset, member, rows = study.dataset, get_any_pipeline(study, model), np.concatenate(groups)
    names, steps = (
        list_used_channels(member, dataset.schema),
        replace(narrow_type(get_pixel_steps(member), CellSteps), eight_bit=False),
    )
    colours = Palette(tuple(names), galleries.get_palette(dataset).levels[:, steps.channels])
    images = narrow_type(dataset.inputs, ImageSet)
    cells = [steps.crop_windows(steps.get_frames(images[group])).mean(axis=0) for group in groups]
    tiles = [Tile(title, colours.render_composite(cell)) for title, cell in zip(titles, cells, strict=True)]
    evidence_scale = compute_evidence_scale(study, model, positive)
    ends = np.cumsum([len(group) for group in groups])[:-1]
    channels = range(min(len(names), galleries.MAX_CHANNELS) * (len(names) > 1))
    by_channel = {
        each: network_maps.get_evidence_maps(study, model, rows, each)[:, positive] for each in (None, *channels)
    }
    # Emptying a channel can remove more than the cell's net evidence, so the channels share a separate scale.
    channel_scale = max([evidence_scale, *(float(by_channel[each].max()) for each in channels)])
    for channel, maps in by_channel.items():
        for cell, coarse in zip(cells, np.split(maps, ends), strict=True):
            grey = (
                colours.render_composite(cell).max(axis=2)[..., None].repeat(3, 2)
                if channel is None
                else colours.render_channel(cell, channel)
            )
            evidence = (
                resize_image(coarse.mean(axis=0), *cell.shape[:2])[..., 0]
                / (evidence_scale if channel is None else channel_scale)
            ).clip(max=1)
            tiles.append(Tile("all channels" if channel is None else names[channel], grey, evidence=evidence))
    return tiles


def show_overlays(
    study: Study, model: str, rows: np.ndarray, positive: int, title: str, caption: str, key: str
) -> None:
    table = tabulate_probabilities(study, model, rows, positive)
    names = describe_calls(study, model, rows)
    tiles = _build_cell_overlays(study, model, list(rows[:, None]), names, positive)
    caption += " A channel's map is the evidence that would go if that channel were empty."
    galleries.show_tiles(title, tiles, table, key=key, caption=caption, columns=len(rows if len(rows) > 1 else tiles))


def show_mean_maps(study: Study, model: str, positive: int, means: MeanMaps) -> None:
    tiles = _build_cell_overlays(study, model, means.groups, means.titles, positive)
    class_count = len(means.groups)
    by_row = [tile for start in range(class_count) for tile in tiles[start::class_count]]
    galleries.show_tiles(
        "Mean maps", by_row, means.table, key="mean-maps", caption=means.caption, columns=len(tiles) // class_count
    )
