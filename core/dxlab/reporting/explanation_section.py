"""The report's explanation section: SHAP for a table, and Grad-CAM for images."""

import numpy as np

from dxlab.modalities.adapters.reporting import ReportingAdapter
from dxlab.models.registry import AUTO
from dxlab.plots import shap
from dxlab.plots.blocks import MIN_GROUP_SIZE, Block
from dxlab.results.explanations import explain_study
from dxlab.results.scored_study import ScoredStudy


def build_explanation_blocks(study: ScoredStudy, thorough: bool) -> list[Block]:
    """`thorough` takes as many samples as the Explain page does, and explains large networks too."""
    method = ReportingAdapter.get(study.dataset.modality).explanation_method
    builders = {"shap": _build_shap_blocks, "grad-cam": _build_grad_cam_blocks}
    if method is None:
        return [Block("Not available", "There is no explanation for this kind of data.")]
    positive = study.get_goal().positive
    return builders[method](study, positive, study.dataset.class_titles[positive], thorough)


def _build_shap_blocks(study: ScoredStudy, positive: int, name: str, thorough: bool) -> list[Block]:
    values = explain_study(study, AUTO, brief=not thorough)
    caption = (
        f"Mean absolute SHAP value for {name}, over {len(values.rows)} held-out samples. It shows what the "
        "model relies on, not causes."
    )
    figure = shap.plot_importance(values.with_labels(study.dataset).compute_importance(positive).reset_index())
    return [Block("What the model relies on", caption, figure, is_wide=True)]


def _build_grad_cam_blocks(study: ScoredStudy, positive: int, name: str, thorough: bool) -> list[Block]:
    from dxlab.plots.images import Tile, plot_gallery
    from dxlab.results import network_maps

    shapes = study.settings.architectures
    networks = [
        n for n in study.leaderboard.index if n in shapes and n in study.ensembles and (thorough or not shapes[n].trunk)
    ]
    if not networks:
        return []
    groups = [rows[: None if thorough else MIN_GROUP_SIZE] for rows in network_maps.sample_mean_map_rows(study)]
    maps = np.split(
        network_maps.get_evidence_maps(study, networks[0], np.concatenate(groups))[:, positive],
        np.cumsum(list(map(len, groups)))[:-1],
    )
    tiles = [
        Tile(f"{title}, {len(class_maps)} images", class_maps.mean(axis=0))
        for title, class_maps in zip(study.dataset.class_titles, maps, strict=True)
        if len(class_maps) >= MIN_GROUP_SIZE
    ]
    caption = f"The mean Grad-CAM of {study.get_model_title(networks[0])} for {name}, over the frame that it is given."
    if not tiles:
        return []
    figure = plot_gallery(tiles, "evidence", columns=min(4, len(tiles)))
    return [Block("Where the network looks", caption, figure, is_wide=True)]
