"""A study's held-out scores by subgroup."""

from typing import Any

import numpy as np
import pandas as pd

from dxlab.checks.site_names import is_site_name
from dxlab.confounding.metadata import assign_periods, get_column_text, parse_dates
from dxlab.datasets.dataset import Dataset
from dxlab.io.tables.headings import split_words
from dxlab.metrics.strata import compute_stratum_scores
from dxlab.metrics.thresholds import Goal
from dxlab.models.registry import AUTO
from dxlab.storage.stored_study import StoredStudy

_DEMOGRAPHIC_WORDS = {"age", "sex", "gender", "ethnicity", "race", "menopause", "bmi"}
_MAX_GROUPS, _MAX_DEFAULT_COLUMNS = 12, 6


def list_subgroup_columns(dataset: Dataset) -> list[str]:
    """Return the site, date and demographic columns."""
    names = [
        name for name in dataset.metadata if not (name == "date" and "year" in dataset.metadata)
    ] + dataset.schema.names
    sites = {each.name for each in dataset.confounders if each.source == "column"}
    selected = [
        name
        for name in names
        if name in sites or is_site_name(name) or set(split_words(name)) & {*_DEMOGRAPHIC_WORDS, "date"}
    ]
    return selected[:_MAX_DEFAULT_COLUMNS]


def assign_subgroups(dataset: Dataset, name: str) -> pd.Categorical:
    """Group by the column `name`: periods for dates, tertiles for measurements, and "other" for rare values."""
    values = get_column_text(dataset, name)
    if (dates := parse_dates(name, values)) is not None:
        return pd.Categorical(assign_periods(dates)[0])
    text = pd.Series(values).replace("", "missing")
    numbers = pd.to_numeric(text, errors="coerce")
    if text.nunique() > _MAX_GROUPS and numbers.count() == (text != "missing").sum():
        low, high = numbers.quantile([1 / 3, 2 / 3], interpolation="lower")
        tertile_names = [f"up to {low:.4g}", f"{low:.4g} to {high:.4g}", f"above {high:.4g}"]
        tertiles = np.select([numbers <= low, numbers <= high, numbers > high], tertile_names, "missing")
        return pd.Categorical(tertiles, [*tertile_names, "missing"])
    return pd.Categorical(text.where(text.isin(text.value_counts().index[:_MAX_GROUPS]), "other"))


def score_default_subgroups(study: StoredStudy, goal: Goal) -> dict[str, list[dict[str, Any]]]:
    return {name: score_subgroups(study, name, goal) for name in list_subgroup_columns(study.dataset)}


def score_subgroups(study: StoredStudy, name: str, goal: Goal | None = None) -> list[dict[str, Any]]:
    """Score `auto` in each group of the column `name`, at `goal` or else at the saved one."""
    held_out = study.require_held_out()
    groups = assign_subgroups(study.dataset, name)
    rows = compute_stratum_scores(
        held_out.get_predictions(AUTO), held_out.compute_decisions(AUTO, goal or study.get_goal()), groups.codes
    )
    return [row | {"group": str(groups.categories[int(row["group"])])} for row in rows]
