"""Choose the decision threshold, which trades false negatives against false positives."""

import streamlit as st

from dxlab.results.operating_point import OperatingPoint
from dxlab.services.study import Study
from dxlab.services.study_list import is_own
from pages.components import cards, pickers, session, threshold_views, what_if
from pages.components.fragments import make_fragment
from pages.components.goals import choose_operating_point
from pages.components.modality_views import get_views
from pages.components.text import escape_markdown


def describe_score_source(study: Study, point: OperatingPoint) -> str:
    source = "Held-out scores with 95% confidence intervals"
    if study.settings.repeats > 1:
        source += ", averaged over the repeats"
    if point.threshold is None:
        return f"{source}, for this class against the rest."
    kinds = {point.goal.kind, point.goal.rule_in_kind} - {None}
    if "fixed" in kinds:
        source += ". A threshold picked by eye flatters them a little; one set by a goal does not"
    if kinds - {"fixed"}:
        source += ". For a goal, each fold chose its own threshold from its training patients"
    return f"{source}."


def offer_saving(study: Study, point: OperatingPoint) -> None:
    saved = study.get_goal(point.model)
    # The most probable class is one rule, whichever class is shown against the rest.
    is_saved = saved == point.goal or saved.kind == point.goal.kind == "likeliest"
    st.button(
        "Saved with the model" if is_saved else "Save with the model",
        icon=":material/check:" if is_saved else ":material/save:",
        type="secondary" if is_saved else "primary",
        disabled=is_saved or not is_own(study),
        on_click=study.save_goal,
        args=(point.goal, point.model),
        key="save-threshold",
    )
    pickers.show_model_download(study, point.model, point.goal)


@make_fragment
def show_threshold_page(study: Study) -> None:
    what_if.reserve_sentence()
    with st.container(border=True, horizontal=True, vertical_alignment="bottom", key="threshold-controls"):
        model = pickers.choose_model(study)
        point = choose_operating_point(study, model, pickers.choose_class(study, model))
        st.space("stretch")
        with st.container(horizontal=True, width="content", gap="xsmall", vertical_alignment="center"):
            what_if.offer_pinning(study, point)
            offer_saving(study, point)
    what_if.show_what_if(study, point)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption(escape_markdown(describe_score_source(study, point)))
        threshold_views.offer_tables(study, point)
    views = {
        "Who changes": threshold_views.show_changed_decisions,
        "Decision curve": threshold_views.show_decision_curve,
        **get_views(study.dataset.modality.name).get_threshold_tabs(),
    }
    cards.show_tabs(views, study, point, key="threshold-view")


show_threshold_page(session.require_finished_study())
