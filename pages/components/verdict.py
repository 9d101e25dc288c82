"""One sample's probability and decision, on the Predict page."""

import numpy as np
import streamlit as st

from dxlab.export.model import Model
from dxlab.inference.prediction_batch import PredictionBatch
from dxlab.metrics.thresholds import decide_classes
from pages.compat import Container
from pages.components.saved_state import scope_key
from pages.components.text import escape_markdown, format_percent, show_headline


def choose_prevalence() -> None:
    st.number_input(
        "Prevalence, %",
        0.001,
        99.0,
        None,
        1.0,
        "%g",
        key=scope_key("predict-prevalence"),
        help="Adds the risk among people of whom this fraction has the condition. The decision stays the same.",
        placeholder="As in training",
        persist_state="session",
        width=190,
    )


def get_prevalence() -> float | None:
    percent = st.session_state.get(scope_key("predict-prevalence"))
    return percent / 100 if percent else None


def show_verdict(model: Model, scored: PredictionBatch, top: Container) -> int:
    """Show the probability and the decision, and return the index of the class shown."""
    probabilities, titles = scored.probabilities, model.class_titles
    if np.isnan(probabilities).any():
        with top:
            show_headline("This cell is too faint for the activity filter, so it gets no probability.")
        return model.goal.positive
    called = int(decide_classes(probabilities, model.threshold, model.goal.positive)[0])
    shown = called if model.threshold is None else model.goal.positive
    probability, rule = probabilities[0, shown], "It is the likeliest class, and so it is called."
    if model.threshold is not None:
        side = "reaches" if called == shown else "is below"
        rule = f"That {side} the threshold of {model.threshold:.1%}, so the call is {titles[called]}."
    zone = scored.predictions["zone"][0] if "zone" in scored.predictions else None
    if zone:
        limits = f"It rules out below {model.threshold:.1%} and rules in from {model.rule_in_threshold:.1%}"
        rule = f"{limits}, so the result is: {zone}."
    with top:
        show_headline(f"The probability of {titles[shown]} is {format_percent(probability)}. {rule}")
    tiles = st.grid(3, min_column_width=175)
    tiles.metric("Decision", escape_markdown(zone.capitalize() if zone else titles[called]), border=True)
    for label in [shown] if len(titles) == 2 else np.argsort(-probabilities[0])[:5]:
        tiles.metric(
            escape_markdown(f"Probability of {titles[label]}"), format_percent(probabilities[0, label]), border=True
        )
    if prevalence := get_prevalence():
        risk = format_percent(model.compute_risk(probabilities, prevalence)[0])
        subject = "" if len(titles) == 2 and model.goal.positive else f" of {titles[model.goal.positive]}"
        label = f"Risk{subject} at {100 * prevalence:g}% prevalence"
        tiles.metric(escape_markdown(label), risk, border=True)
    elif len(titles) == 2 and model.threshold is not None and not zone:
        tiles.metric("Threshold", f"{model.threshold:.1%}", border=True, help="Saved on the Threshold page.")
    return shown


def find_flagged_columns(scored: PredictionBatch, kind: str) -> np.ndarray:
    return np.flatnonzero(scored.flag_masks[kind][0]) if kind in scored.flag_masks else np.empty(0, int)
