"""One patient's frames in a player, beside the map of how fast each point changes."""

import cv2
import numpy as np
import pandas as pd
import streamlit as st

from dxlab.datasets.dataset import Dataset
from dxlab.datasets.schema import narrow_type
from dxlab.io.images.image_set import ImageRecord, ImageSchema, ImageSet
from dxlab.modalities.image.framing import resize_image
from dxlab.modalities.image.masking import find_body
from dxlab.modalities.series.time_course import compute_rate_map, iter_aligned_frames
from dxlab.plots.images import Tile, plot_gallery, prepare_display
from dxlab.plots.series import plot_frames
from pages.components import cards

_MAX_SIDE = 160
_MAX_FRAMES = 40
_MAX_LISTED = 2_000


def show_series(dataset: Dataset) -> None:
    schema, key = narrow_type(dataset.schema, ImageSchema), dataset.fingerprint[:16]
    options: dict = {"persist_state": "session", "width": 280}
    controls = st.container(horizontal=True, vertical_alignment="bottom")
    row = controls.selectbox(
        "Patient",
        range(min(len(dataset), _MAX_LISTED)),
        format_func=lambda row: f"{dataset.samples[row]} ({dataset.class_titles[dataset.labels[row]]})",
        key=f"series-{key}",
        **options,
    )
    members = narrow_type(dataset.inputs, ImageSet).records[row].members
    views = list(dict.fromkeys(member.view for member in members))
    if len(views) == len(members):
        return _show_views(members, schema)
    view = views[0] if len(views) == 1 else controls.selectbox("View", views, key=f"view-{key}-{views}", **options)
    frames = [member for member in members if member.view == view]
    register = controls.toggle("Register the frames", True, key=f"register-{key}", persist_state="session")
    with st.grid(2, min_column_width=340):
        _show_player(frames[:: -(-len(frames) // _MAX_FRAMES)], schema, register)
        if len(frames) > 1:
            _show_rate(frames, schema, register)


def _show_views(members: tuple[ImageRecord, ...], schema: ImageSchema) -> None:
    tiles = [
        Tile(member.view, prepare_display(member.read_values(schema.channels), schema.units)) for member in members
    ]
    figure = plot_gallery(tiles, schema.units, columns=min(len(schema.views), 4), row_height=220)
    cards.show_chart("Views", figure, pd.DataFrame({"view": [member.view for member in members]}), key="views")


def _show_player(frames: list[ImageRecord], schema: ImageSchema, register: bool) -> None:
    planes = [each.mean(axis=2) for each in iter_aligned_frames(frames, schema.channels, _MAX_SIDE, register=register)]
    titles = [f"{frame.time + 1:g}" for frame in frames]
    table = pd.DataFrame({"frame": titles, "mean": np.mean(planes, axis=(1, 2))})
    caption = "In the order that the models see, each aligned to the last." if register else "As they were taken."
    cards.show_chart("Frames", plot_frames(planes, titles, schema.units), table, key="frames", caption=caption)


def _show_rate(frames: list[ImageRecord], schema: ImageSchema, register: bool) -> None:
    rate = compute_rate_map(frames, schema.channels, _MAX_SIDE, register=register).mean(axis=2)
    if is_thermal := schema.units == "°C":  # the room's rate of zero would take most of the colour scale
        body = find_body(resize_image(frames[-1].read_values(1), *rate.shape)[..., 0]).astype(np.uint8)
        rate = np.where(cv2.erode(body, np.ones((7, 7), np.uint8)), cv2.GaussianBlur(rate, (0, 0), 2), np.nan)
    figure = plot_gallery([Tile("", rate)], "°C/frame" if is_thermal else "per frame", columns=1, row_height=300)
    title = "Rewarming rate" if is_thermal else "Rate of change"
    cards.show_chart(
        title, figure, pd.DataFrame(rate), key="rate", caption="Each point's mean change from frame to frame."
    )
