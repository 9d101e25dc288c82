"""The what-if component on the Threshold page, and the scenario that it is compared with."""

from collections.abc import Callable
from typing import Any, NamedTuple

import streamlit as st

from dxlab.metrics.thresholds import Goal
from dxlab.reporting.what_if import build_what_if_data, read_asset
from dxlab.results.operating_point import OperatingPoint
from dxlab.services.study import Study
from dxlab.utils.serialization import from_record, to_record
from pages.components import saved_state
from pages.components.goals import compute_point, fix_thresholds


class Scenario(NamedTuple):
    point: OperatingPoint
    prevalence: float | None  # None for the study's own


def get_prevalence(study: Study, positive: int) -> float | None:
    return saved_state.get_value(f"prevalence-{study.id}-{positive}")


def get_pinned_scenario(study: Study, positive: int) -> Scenario | None:
    if (saved := saved_state.get_value(f"pinned-{study.id}-{positive}")) is None:
        return None
    return Scenario(compute_point(study, saved["model"], from_record(Goal, saved["goal"])), saved["prevalence"])


def offer_pinning(study: Study, point: OperatingPoint) -> None:
    positive = point.goal.positive
    pinned = get_pinned_scenario(study, positive)
    prevalence = get_prevalence(study, positive)
    key = f"pinned-{study.id}-{positive}"
    record = {"model": point.model, "goal": to_record(point.goal), "prevalence": prevalence}
    # Two buttons, so that a double-click does not pin and then unpin.
    st.button(
        "Pin",
        "pin",
        "Keeps this model, threshold and prevalence, to compare the next with.",
        saved_state.set_value,
        (key, record),
        icon=":material/keep:",
        disabled=saved_state.get_value(key) == record,
    )
    if pinned:
        st.button("Unpin", "unpin", on_click=saved_state.set_value, args=(key, None), type="tertiary")


def reserve_sentence() -> None:
    """The component writes the page's opening sentence here, since it changes while a slider moves."""
    st.container(key="answer").html('<p id="what-if-sentence"></p>')


def _register_component() -> Callable[..., Any]:
    # On each run, since the registry belongs to the runtime and an equal definition replaces itself silently.
    return st.components.v2.component(
        "what_if", html='<div class="what-if"></div>', css=read_asset("css"), js=read_asset("js")
    )


def show_what_if(study: Study, point: OperatingPoint) -> None:
    key = f"what-if-{study.id}"
    positive = point.goal.positive

    def apply_position() -> None:
        position = st.session_state[key]["position"]
        st.session_state[f"{key}-sequence"] = position["sequence"]
        saved_state.set_value(f"prevalence-{study.id}-{positive}", position["prevalence"])
        fix_thresholds(study.id, position["thresholds"])

    pinned = get_pinned_scenario(study, positive)
    data = build_what_if_data(study, point, pinned.point if pinned else None) | {
        "prevalence": get_prevalence(study, positive),
        "pinnedPrevalence": pinned and pinned.prevalence,
        "sequence": st.session_state.get(f"{key}-sequence", 0),
    }
    _register_component()(key=key, data=data, on_position_change=apply_position)
