"""The Explain page for images: Grad-CAM, feature maps and the most confident misclassifications."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd
import streamlit as st

from dxlab.datasets.dataset import Dataset
from dxlab.datasets.schema import narrow_type
from dxlab.explain.activations import list_layer_names
from dxlab.io.images.image_set import ImageSchema, ImageSet
from dxlab.modalities.image.evidence import get_method_name, get_pixel_steps
from dxlab.modalities.image.framing import resize_image
from dxlab.modalities.image.network_explainer import list_used_channels
from dxlab.modalities.image.steps import ImageSteps
from dxlab.models.neural.network import FittedNetwork
from dxlab.models.pipeline import FittedPipeline
from dxlab.models.registry import VARIANT_SEPARATOR
from dxlab.plots.images import Tile, plot_gallery
from dxlab.plots.style import shorten_label
from dxlab.results import network_maps
from dxlab.services.study import Study
from pages.components import cards, pickers
from pages.components.text import show_headline
from pages.modalities.image.data import get_short_name

_MAX_IMAGES_SHOWN = 8
_MAX_NAME_LENGTH = 24
_MAX_IMAGES_LISTED = 2_000
_list_explained_models = lru_cache(maxsize=8)(network_maps.list_explained_models)


class MeanMaps(NamedTuple):
    """By class: the title, the rows and their mean Grad-CAM. `table` is the download."""

    titles: list[str]
    groups: list[np.ndarray]
    maps: list[np.ndarray]
    table: pd.DataFrame
    caption: str


class MapStyle(NamedTuple):
    """The first two follow the study's recipe, and the others its data."""

    show_overlays: Callable[[Study, str, np.ndarray, int, str, str, str], None]
    show_mean_maps: Callable[[Study, str, int, MeanMaps], None]
    order_examples: Callable[[Dataset, np.ndarray], np.ndarray]
    mistake_causes: str


def show_explanation(study: Study, style: MapStyle) -> None:
    if not (models := _list_explained_models(study)):
        show_headline("This study's models work on summaries of several images, so there are no maps to show.")
        return
    top = st.container()
    with st.container(horizontal=True):
        model, positive = pickers.choose_model(study, key="network", among=models), pickers.choose_class(study)
    architecture = study.settings.architectures.get(model.partition(VARIANT_SEPARATOR)[0])
    with top:
        title = study.dataset.class_titles[positive]
        show_headline(
            f"Red marks where {study.get_model_title(model)} finds its evidence for {title}, "
            "in images it was not trained on."
        )
        if study.leaderboard.loc[model, "auc_low"] <= 0.5:
            st.warning("This model may be no better than chance, so its maps may mean nothing.")
        if architecture and architecture.is_transformer:
            st.caption("Each patch of a transformer sees the whole image, so its maps locate less well than a CNN's.")
    views = {"Where it looks": _show_overview, "Mistakes": _show_mistakes, "One image": _show_single_image}
    with st.spinner("Computing the maps…"):
        cards.show_tabs(views, style, study, model, positive, key="image-view")
    method = "Grad-CAM" if architecture else "Occlusion: how far the score falls when a patch is covered. It is drawn"
    st.caption(
        f"{method} from clear (no evidence) through yellow to red. "
        "Each title gives the class called and its probability; ✗ marks a wrong call. The maps show what the model "
        "relies on, not where the disease is."
    )


def _get_held_out_probabilities(study: Study, model: str) -> np.ndarray:
    return study.require_finished().sort_by_sample(study.require_finished().get_predictions(model).probabilities)


def _get_decisions(study: Study, model: str) -> np.ndarray:
    """-1 for an image that was not tested."""
    decisions = study.require_finished().compute_decisions(model, study.get_goal(model))
    return np.nan_to_num(study.require_finished().sort_by_sample(decisions), nan=-1).astype(int)


def get_any_pipeline(study: Study, model: str) -> FittedPipeline:
    """Return one fold's pipeline, for the properties that all folds share."""
    return network_maps.get_held_out_pipeline(study, model, study.require_finished().rows[0])


def show_overlays(
    study: Study, model: str, rows: np.ndarray, positive: int, title: str, caption: str, key: str
) -> None:
    dataset = study.dataset
    table = tabulate_probabilities(study, model, rows, positive)
    maps = network_maps.get_evidence_maps(study, model, rows)[:, positive]
    images = narrow_type(dataset.inputs, ImageSet)[rows]
    steps = narrow_type(get_pixel_steps(get_any_pipeline(study, model)), ImageSteps)
    evidence_scale = compute_evidence_scale(study, model, positive)
    titles = describe_calls(study, model, rows)
    tiles = [
        Tile(
            f"{shorten_label(get_short_name(dataset, row), _MAX_NAME_LENGTH)}\n{call}",
            image.mean(axis=2),
            frame.restore_mask(image.shape) if steps.mask else None,
            (steps.project_map(coarse, picture, images.channels) / evidence_scale).clip(max=1),
        )
        for row, call, coarse, frame, picture, (image, _) in zip(
            rows, titles, maps, steps.get_frames(images), images.records, images, strict=True
        )
    ]
    figure = plot_gallery(
        tiles,
        narrow_type(dataset.schema, ImageSchema).units,
        columns=4 if len(rows) > 1 else 1,
        row_height=220 if len(rows) > 1 else 400,
    )
    cards.show_chart(title, figure, table, key=key, caption=caption)


def describe_calls(study: Study, model: str, rows: np.ndarray) -> list[str]:
    """Return the class that each sample is called, with the probability of that class."""
    called, probabilities = _get_decisions(study, model), _get_held_out_probabilities(study, model)
    dataset = study.dataset
    return [
        f"{'' if called[row] == dataset.labels[row] else '✗ '}{shorten_label(dataset.class_titles[called[row]], 14)} "
        f"({probabilities[row, called[row]]:.0%})"
        for row in rows
    ]


def compute_evidence_scale(study: Study, model: str, positive: int) -> float:
    """One scale for all images, so that weak evidence looks weak."""
    groups = network_maps.sample_mean_map_rows(study)
    rows = groups[positive] if len(groups[positive]) else np.concatenate(groups)
    return max(
        float(np.quantile(network_maps.get_evidence_maps(study, model, rows)[:, positive].max(axis=(1, 2)), 0.75)), 1e-9
    )


def tabulate_probabilities(study: Study, model: str, rows: np.ndarray, positive: int) -> pd.DataFrame:
    return pd.DataFrame(
        {"file": study.dataset.samples[rows], "probability": _get_held_out_probabilities(study, model)[rows, positive]}
    )


def _show_overview(style: MapStyle, study: Study, model: str, positive: int) -> None:
    dataset = study.dataset
    ranked = study.require_finished().rank_samples(model, positive)
    name = study.dataset.class_titles[positive]
    caption = f"The highest scores among those labelled {name}."
    if study.settings.recipe.mask:
        caption += " The line marks what the mask kept."
    if len(rows := style.order_examples(dataset, ranked[dataset.labels[ranked] == positive])[:_MAX_IMAGES_SHOWN]):
        style.show_overlays(
            study, model, rows, positive, get_method_name(get_any_pipeline(study, model)), caption, "grad-cam"
        )

    by_class = zip(dataset.class_titles, network_maps.sample_mean_map_rows(study), strict=True)
    titles, groups = map(list, zip(*((title, rows) for title, rows in by_class if len(rows)), strict=True))
    maps = [network_maps.get_evidence_maps(study, model, rows)[:, positive].mean(axis=0) for rows in groups]
    table = pd.concat(pd.DataFrame(coarse).assign(of=title) for title, coarse in zip(titles, maps, strict=True))
    caption = f"The mean image of each class, with the mean evidence for {name}."
    style.show_mean_maps(study, model, positive, MeanMaps(titles, groups, maps, table, caption))


def show_mean_maps(study: Study, model: str, positive: int, means: MeanMaps) -> None:
    dataset = study.dataset
    steps = narrow_type(get_pixel_steps(get_any_pipeline(study, model)), ImageSteps)
    images = narrow_type(dataset.inputs, ImageSet)
    titles, groups, maps, table, caption = means
    floor = np.median(maps)  # a mean over many images has some evidence everywhere
    maps = [(each - floor) / max(np.max(maps) - floor, 1e-9) for each in maps]
    tiles = [
        Tile(
            f"{title}, {len(rows)} images",
            np.mean([frame.values for frame in steps.get_frames(images[rows])], axis=(0, 3)),
            evidence=resize_image(coarse, steps.height, steps.width)[..., 0].clip(min=0),
        )
        for title, rows, coarse in zip(titles, groups, maps, strict=True)
    ]
    figure = plot_gallery(
        tiles, narrow_type(dataset.schema, ImageSchema).units, columns=min(len(tiles), 3), row_height=260
    )
    cards.show_chart("Mean maps", figure, table, key="mean-maps", caption=caption)


def _show_mistakes(style: MapStyle, study: Study, model: str, positive: int) -> None:
    dataset, probabilities = study.dataset, _get_held_out_probabilities(study, model)
    wrong = np.flatnonzero(((called := _get_decisions(study, model)) != dataset.labels) & (called >= 0))
    if not len(wrong):
        st.success("This model made no mistake on the held-out images.")
        return
    rows = style.order_examples(dataset, wrong[np.argsort(probabilities[wrong, dataset.labels[wrong]])])[
        :_MAX_IMAGES_SHOWN
    ]
    caption = f"The most confident of {len(wrong):,} wrong calls. Look for a wrong label, {style.mistake_causes}."
    style.show_overlays(study, model, rows, positive, "Most confident mistakes", caption, "mistakes")


def _show_single_image(style: MapStyle, study: Study, model: str, positive: int) -> None:
    dataset = study.dataset
    member = get_any_pipeline(study, model)
    ranked = study.require_finished().rank_samples(model, positive)
    rows = np.sort(ranked[:: -(-len(ranked) // _MAX_IMAGES_LISTED)]).tolist()
    row = st.selectbox(
        "Image", rows, rows.index(ranked[0]), dataset.samples.item, f"image-{study.id}", persist_state="session"
    )
    style.show_overlays(
        study,
        model,
        np.array([row]),
        positive,
        get_method_name(get_any_pipeline(study, model)),
        f"{dataset.samples[row]}.",
        "one-image",
    )
    if not isinstance(member.fitted_estimator, FittedNetwork):
        return
    with st.container(horizontal=True):
        layer = st.selectbox(
            "Layer",
            list_layer_names(member.fitted_estimator),
            key=f"layer-{study.id}-{model}",
            persist_state="session",
            width=220,
        )
        count = st.number_input("Filters", 1, 64, 10, key="filters", persist_state="session", width=140)
        channel, names = None, list_used_channels(member, dataset.schema)
        if len(names) > 1:
            options: dict = {"placeholder": "All together", "persist_state": "session", "width": 220}
            channel = st.selectbox(
                "Channel", range(len(names)), None, names.__getitem__, f"channel-{study.id}", **options
            )
    maps = network_maps.compute_feature_maps(study, model, row, layer, count, channel)
    tiles = [Tile(f"filter {number}", each / max(np.abs(each).max(), 1e-9)) for number, each in enumerate(maps, 1)]
    table = pd.concat(pd.DataFrame(each).assign(filter=number) for number, each in enumerate(maps, 1))
    caption = f"{layer}, {maps.shape[1]} × {maps.shape[2]}. Each filter is scaled to its own strongest response."
    cards.show_chart(
        "Feature maps",
        plot_gallery(tiles, "response", columns=5, row_height=140),
        table,
        key="feature-maps",
        caption=caption,
    )
