"""The goals that set the Threshold page's one or two thresholds."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import streamlit as st

from dxlab.metrics.thresholds import Goal
from dxlab.results.operating_point import OperatingPoint
from dxlab.services.study import Study
from dxlab.utils.serialization import to_record
from pages.components import saved_state

_GOALS = {
    "likeliest": "Most probable class",
    "balanced": "Balance the two errors",
    "sensitivity": "Sensitivity of at least…",
    "specificity": "Specificity of at least…",
    "f1": "Best F1",
    "youden": "Best Youden index",
    "cost": "False negative costs N false positives",
    "fixed": "Set by hand",
}
_DEFAULT_VALUES = {"sensitivity": 90.0, "specificity": 90.0, "cost": 5.0}
_DEFAULT_ZONE_GOALS = (Goal("sensitivity", 0.95), Goal("specificity", 0.95))


def compute_point(study: Study, model: str, goal: Goal) -> OperatingPoint:
    return _compute_point(study, model, goal, study.dataset.class_titles)


@lru_cache(maxsize=256)
def _compute_point(study: Study, model: str, goal: Goal, class_titles: tuple[str, ...]) -> OperatingPoint:
    """`class_titles` is part of the key, since the classes can be renamed."""
    return OperatingPoint.from_study(study, model, goal)


def _set_controls(key: str, goal: Goal) -> None:
    st.session_state[f"goal-{key}"] = goal.kind
    if goal.kind == "fixed":
        saved_state.set_value(f"threshold-{key}", float(goal.value))
    elif goal.kind in _DEFAULT_VALUES:
        value = goal.value if goal.kind == "cost" else round(100 * goal.value, 8)
        st.session_state[f"{goal.kind}-{key}"] = float(value)


def fix_thresholds(key: str, thresholds: Sequence[float | None]) -> None:
    """Replace the goal of each threshold that is not None by that value."""
    for index, threshold in enumerate(thresholds):
        if threshold is not None:
            _set_controls(f"{key}-{index}", Goal("fixed", threshold))


def _reset_controls(key: str, goal: Goal) -> None:
    """Show the saved `goal` on the first run, and when another model or tab changes it while nothing is unsaved."""
    initial = saved_state.get_value(f"initial-goal-{key}")
    saved_state.set_value(f"initial-goal-{key}", to_record(goal))
    is_unsaved = saved_state.get_value(f"unsaved-goal-{key}")
    if f"goal-{key}-0" in st.session_state and (is_unsaved or initial == to_record(goal)):
        return
    st.session_state[f"zones-{key}"] = goal.rule_in is not None
    _set_controls(f"{key}-0", goal)
    _set_controls(f"{key}-1", goal.rule_in or _DEFAULT_ZONE_GOALS[1])


def _choose_goal(label: str, kinds: list[str], key: str, width: int) -> tuple[str, float]:
    options: dict = {"persist_state": "session"}
    kind = st.selectbox(label, kinds, format_func=_GOALS.__getitem__, key=f"goal-{key}", width=width, **options)
    if kind == "fixed":
        return kind, saved_state.get_value(f"threshold-{key}", 0.5)
    if kind not in _DEFAULT_VALUES:
        return kind, 0.0
    st.session_state.setdefault(f"{kind}-{key}", _DEFAULT_VALUES[kind])
    options |= {"key": f"{kind}-{key}", "width": 105, "step": 1.0, "format": "%g"}
    if kind == "cost":
        return kind, st.number_input("False positives", 0.0, 1e6, **options)
    return kind, round(st.number_input(f"{kind.capitalize()}, %", 0.0, 100.0, **options) / 100, 10)


def choose_operating_point(study: Study, model: str, positive: int) -> OperatingPoint:
    key = study.id
    saved = study.get_goal(model)
    _reset_controls(key, saved)
    has_zones = st.session_state.get(f"zones-{key}", False)

    def start_zones() -> None:
        if st.session_state[f"zones-{key}"] and st.session_state[f"goal-{key}-0"] in ("balanced", "likeliest"):
            _set_controls(f"{key}-0", _DEFAULT_ZONE_GOALS[0])

    kinds = [kind for kind in _GOALS if kind != "likeliest"]
    if has_zones:
        first = _choose_goal("Rule-out goal", kinds, f"{key}-0", 215)
        goal = Goal(*first, positive, *_choose_goal("Rule-in goal", kinds, f"{key}-1", 215))
    else:
        has_likeliest = len(study.dataset.classes) > 2 or saved.kind == "likeliest"
        goal = Goal(*_choose_goal("Goal", list(_GOALS) if has_likeliest else kinds, f"{key}-0", 240), positive)
    help_text = "A lower threshold rules the class out and a higher one rules it in. Between them is indeterminate."
    options: dict = {"on_change": start_zones, "persist_state": "session", "help": help_text}
    st.toggle("Two thresholds", key=f"zones-{key}", **options)
    saved_state.set_value(f"unsaved-goal-{key}", replace(goal, positive=saved.positive) != saved)
    point = compute_point(study, model, goal)
    for index, each in enumerate(filter(None, (point, point.rule_in))):
        if each.threshold is not None and each.goal.kind != "fixed":  # "Set by hand" starts from it
            saved_state.set_value(f"threshold-{key}-{index}", each.threshold)
    return point
