"""A study's final points score, as the items to add up and the risk of each total."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from dxlab.modalities.table.steps import TableSteps
from dxlab.model_selection.plan import FINAL
from dxlab.models.classical.points import FittedPointsScore
from dxlab.storage.stored_study import StoredStudy

POINTS_MODEL = "points"


class PointsTable(NamedTuple):
    items: pd.DataFrame  # `feature`, `condition`, `value`, `points`, and whether a missing value earns them
    risks: pd.DataFrame  # `points` and `risk`, for every total that the items can reach


def tabulate_points(study: StoredStudy) -> PointsTable | None:
    """None unless the study has two classes and a points score with an item. The risks are the saved model's."""
    if POINTS_MODEL not in study.ensembles or len(study.dataset.classes) > 2:
        return None
    pipeline = study.load_pipeline(FINAL, POINTS_MODEL)
    score, steps = pipeline.fitted_estimator, pipeline.get_steps(TableSteps)
    if not isinstance(score, FittedPointsScore) or not score.points.any():
        return None
    points, features = score.points[:, 0], study.dataset.schema.features
    is_reached_if_missing = score.find_reached_items(steps.transform(np.full((1, len(features)), np.nan)))[0]
    records, totals = [], np.zeros(1, int)
    for index in np.unique(score.columns):
        own = np.flatnonzero(score.columns == index)  # in ascending order of cut-off
        totals = np.unique(totals[:, None] + np.r_[0, points[own].cumsum()])
        for item in own:
            is_positive = bool(points[item] > 0)
            if index < len(steps.numeric):
                feature, value = features[steps.numeric[index]], f"{score.cutoffs[item]:.12g}"
                condition = "≥" if is_positive else "<"
            else:
                column, code = steps.categories[index - len(steps.numeric)]
                feature, value = features[column], features[column].format_value(code)
                condition = "is" if is_positive else "is not"
            records.append(
                (feature.name, condition, value, abs(points[item]), is_reached_if_missing[item] == is_positive)
            )
    scores = replace(pipeline, fitted_estimator=score.link).compute_scores(totals[:, None].astype(float))
    risks = study.ensembles[POINTS_MODEL].compute_probabilities({POINTS_MODEL: scores})[:, 1]
    return PointsTable(
        pd.DataFrame(records, columns=["feature", "condition", "value", "points", "if_missing"]),
        pd.DataFrame({"points": totals - points.clip(max=0).sum(), "risk": risks}),
    )
