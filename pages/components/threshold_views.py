"""The Threshold page's tabs, which follow once a slider is released."""

from functools import lru_cache, partial

import streamlit as st

from dxlab.metrics.screening import compute_decision_curve
from dxlab.metrics.thresholds import format_threshold
from dxlab.plots import screening
from dxlab.reporting.what_if import tabulate_operating_points
from dxlab.results.operating_point import OperatingPoint, list_changed_decisions
from dxlab.services.study import Study
from dxlab.utils.errors import format_count
from pages.components import cards, what_if
from pages.components.goals import compute_point
from pages.components.text import escape_markdown

_MAX_ROWS_SHOWN = 200
_list_changes = lru_cache(maxsize=8)(list_changed_decisions)


def show_changed_decisions(study: Study, point: OperatingPoint) -> None:
    pinned = what_if.get_pinned_scenario(study, point.goal.positive)
    before = pinned.point if pinned else compute_point(study, point.model, study.get_goal(point.model))
    reference = (
        f"the {'pinned scenario' if pinned else 'saved goal'}: {study.get_model_title(before.model)}, "
        f"{before.goal.describe_rule(before.threshold, study.dataset.class_titles)}"
    )
    if before.rule_in and before.rule_in.threshold is not None:
        reference += f", ruling in from {format_threshold(before.rule_in.threshold)}"
    if pinned and pinned.prevalence:
        reference += f", pinned at a prevalence of {100 * pinned.prevalence:g}%"
    changes = _list_changes(study, before, point)
    if changes.empty:
        st.caption(escape_markdown(f"No decision differs from {reference}."))
        return
    patients = format_count(changes["patient"].nunique(), study.dataset.modality.terms.patient)
    caption = f"{format_count(changes['sample'].nunique(), 'sample')} of {patients}, against {reference}."
    if {point.goal.kind, point.goal.rule_in_kind} - {"fixed", "likeliest", None}:
        caption += " Under a goal each fold has its own threshold."
    hidden = [] if study.dataset.has_patients else ["patient"]
    if study.settings.repeats > 1:
        caption += (
            f" Each of the {study.settings.repeats} repeats decides anew; the last column counts those that change."
        )
    else:
        hidden.append("repeats")
    if len(changes) > _MAX_ROWS_SHOWN:
        caption += f" The first {_MAX_ROWS_SHOWN} are shown; the download holds all."
    shown = changes[:_MAX_ROWS_SHOWN].drop(columns=hidden).round(3).rename(columns=str.capitalize)
    cards.show_table("Decisions that change", shown, changes, key="changed-decisions", caption=caption)


def show_decision_curve(study: Study, point: OperatingPoint) -> None:
    binary = study.require_finished().get_predictions(point.model).to_one_vs_rest(point.goal.positive)
    prevalence = what_if.get_prevalence(study, point.goal.positive) or float(binary.labels.mean())
    benefit = compute_decision_curve(binary, prevalence)
    caption = f"At a prevalence of {100 * prevalence:.3g}%. The model is worth using where its curve is the highest."
    cards.show_chart(
        "Decision curve", screening.plot_net_benefit(benefit), benefit, key="decision-curve", caption=caption
    )


def offer_tables(study: Study, point: OperatingPoint) -> None:
    predictions = study.require_finished().get_predictions(point.model)
    table = partial(tabulate_operating_points, predictions, point.goal.positive)
    cards.show_csv_download("Operating points", table, "operating-points")
    cards.show_csv_download("Confusion matrix", point.confusion.reset_index(), "confusion")
