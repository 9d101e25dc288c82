"""How much of a network's attention falls outside the subject of a held-out sample."""

from typing import Any

import numpy as np

from dxlab.modalities.adapters.audit import AuditAdapter
from dxlab.results import network_maps
from dxlab.results.scored_study import ScoredStudy

_MAX_SAMPLES = 40


def list_attention_models(study: ScoredStudy) -> list[str]:
    """Return the best networks of `study`, as many as its modality measures."""
    networks = [name for name in study.settings.architectures if name in study.ensembles]
    ranked = [name for name in study.leaderboard.index if name in networks] if networks else []
    # A transformer's tokens mix the whole image, so its map cannot tell the subject from the background.
    ranked = [name for name in ranked if not study.settings.architectures[name].is_transformer]
    return ranked[: AuditAdapter.get(study.dataset.modality).max_attention_models]


def measure_attention_outside(study: ScoredStudy, model: str) -> dict[str, Any]:
    """Return the fractions of true-class Grad-CAM (`outside`) and of image area (`area`) outside the mask."""
    adapter = AuditAdapter.get(study.dataset.modality)
    rows = network_maps.sample_mean_map_rows(study)
    rows = rows[1:] if len(rows) == 2 and len(rows[1]) else rows
    selected_rows = np.concatenate([class_rows[: max(2, _MAX_SAMPLES // len(rows))] for class_rows in rows])
    folds = study.assignments[0][selected_rows]
    totals = np.zeros((2, 2))
    for part in (selected_rows[folds == fold] for fold in np.unique(folds)):
        member = network_maps.get_held_out_pipeline(study, model, part[0])
        totals = sum(adapter.measure_attention(member, study.dataset.select_rows(part), study.settings.recipe), totals)
    evidence, area = totals
    outside = float(evidence[0] / evidence[1]) if evidence[1] else None
    return {"model": model, "images": len(selected_rows), "outside": outside, "area": float(area[0] / area[1])}
