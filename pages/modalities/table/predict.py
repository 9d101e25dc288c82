"""The Predict page for one patient."""

from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from dxlab.export.model import Model
from dxlab.inference.prediction_batch import PredictionBatch
from dxlab.inference.sample_explanation import ExplainedRow, compute_feature_curve, explain_row
from dxlab.modalities.adapters.inference import MISSING_FLAG, OUT_OF_RANGE_FLAG
from dxlab.modalities.adapters.reference import MEDIAN_INDEX
from dxlab.plots import shap
from dxlab.plots.inference import plot_risk_curve
from dxlab.services.saved_models import SavedModel
from dxlab.utils.errors import format_list
from pages.compat import Container
from pages.components import cards
from pages.components.saved_state import UNSAVED
from pages.components.text import escape_markdown, show_headline, show_notes
from pages.components.verdict import find_flagged_columns, get_prevalence, show_verdict

_MAX_FIELDS = 40


def _build_widget_key(saved: SavedModel) -> str:
    """Shared by the models of one study, so that a patient can be tried on each."""
    return f"{UNSAVED}-{hash(saved.path)}-{hash(saved.open_model().schema)}"


def _get_typical_value(model: Model, column: int) -> Any:
    feature = model.schema.features[column]
    if model.reference is None or np.isnan(middle := model.reference.quantiles[MEDIAN_INDEX, column]):
        return None
    if feature.categories is None:
        return float(middle)
    return feature.categories[np.bincount(model.reference.quantiles[:, column].astype(int)).argmax()]


def _format_range(model: Model, column: int) -> str:
    return "{:.5g} to {:.5g}".format(*model.reference.limits[:, column]) if model.reference else ""


def _choose_values_in_form(model: Model, key: str) -> dict[str, Any]:
    features = model.schema.features
    values: dict[str, Any] = {}
    grid = st.container(height=520 if len(features) > 14 else "content", border=False).grid(2, min_column_width=150)
    for column, feature in enumerate(features):
        label, field = escape_markdown(feature.title), f"field-{key}-{column}"
        options: dict = {"key": field, "persist_state": "session", "placeholder": "Unknown"}
        # Through the state, since only a field that starts empty can be emptied again.
        st.session_state.setdefault(field, _get_typical_value(model, column))
        if feature.categories is not None:
            values[feature.name] = grid.selectbox(label, feature.categories, None, **options)
            continue
        value_range = np.ptp(model.reference.quantiles[:, column]) if model.reference else 0
        step = 10.0 ** np.floor(np.log10(value_range / 5)) if value_range > 0 else 1.0
        if model.reference and (model.reference.quantiles[:, column] % 1 == 0).all():
            step = max(step, 1.0)
        help_text = f"In training: {_format_range(model, column)}" if model.reference else None
        values[feature.name] = grid.number_input(label, value=None, step=step, format="%g", help=help_text, **options)
    return values


def _choose_values_in_editor(model: Model, key: str) -> dict[str, Any]:
    """Used for models with more than `_MAX_FIELDS` features."""
    names = model.schema.names
    typed = st.session_state.setdefault(f"typed-{key}", {})
    start = {name: _get_typical_value(model, column) for column, name in enumerate(names)}
    shown = {
        "Feature": [feature.title for feature in model.schema.features],
        "Value": [
            str(typed.get(name, start[name]) or "") if typed.get(name, start[name]) != 0 else "0" for name in names
        ],
        "In training": [
            _format_range(model, c) if f.categories is None else "" for c, f in enumerate(model.schema.features)
        ],
    }

    def store_edits() -> None:
        edits = st.session_state[f"sheet-{key}"]["edited_rows"]
        typed.update({names[int(row)]: change["Value"] for row, change in edits.items()})

    options: dict = {"hide_index": True, "disabled": ["Feature", "In training"], "height": 520}
    options["column_config"] = {name: st.column_config.Column(width=130) for name in shown}
    st.data_editor(pd.DataFrame(shown), key=f"sheet-{key}", on_change=store_edits, **options)
    return start | typed


def _show_withheld(scored: PredictionBatch, top: Container) -> None:
    """No probability is shown, since it would describe the imputed values and not this patient."""
    missing = find_flagged_columns(scored, MISSING_FLAG)
    is_empty = len(missing) == len(scored.columns)
    with top:
        show_headline(
            f"No decision: {'every feature is' if is_empty else 'most of the important features are'} missing."
        )
    st.metric("Decision", "No decision", border=True)
    show_notes([f"Fill in what is known of {format_list(scored.columns[column] for column in missing)}."])


def show_patient_form(saved: SavedModel, top: Container) -> None:
    model = saved.open_model()
    left, right = st.columns([5, 7], gap="small")
    with left.card("Patient", caption="It starts from typical values. Empty what is not known.", height="content"):
        patient = (_choose_values_in_form if len(model.schema.names) <= _MAX_FIELDS else _choose_values_in_editor)(
            model, _build_widget_key(saved)
        )
    with right:
        if st.session_state.get("explained", [None])[0] != (saved, patient):
            st.session_state["explained"] = (saved, patient), saved.run(explain_row, patient)
        explained = st.session_state["explained"][1]
        scored = explained.batch
        if scored.is_withheld[0]:
            _show_withheld(scored, top)
            return
        shown = show_verdict(model, scored, top)
        for column in find_flagged_columns(scored, OUT_OF_RANGE_FLAG)[:5]:
            fact = f"{scored.columns[column]} is outside the training range of {_format_range(model, column)}"
            st.warning(escape_markdown(f"{fact}, so the model is untested here."), icon=":material/warning:")
        if len(unknown := np.flatnonzero(np.isnan(scored.values[0]))):
            show_notes([f"Unknown, and so imputed as in training: {format_list(scored.columns[c] for c in unknown)}."])
        views = {"Why": _show_contributions, "What if": _show_feature_curve}
        cards.show_tabs(views, saved, explained, shown, key="patient-view")


def _show_feature_curve(saved: SavedModel, explained: ExplainedRow, shown: int) -> None:
    model, scored = saved.open_model(), explained.batch
    features = model.schema.features
    column = st.selectbox(
        "Feature",
        range(len(features)),
        int(model.feature_importance.argmax()),
        lambda index: features[index].title,
        f"curve-{_build_widget_key(saved)}",
        persist_state="session",
    )
    values, probabilities = saved.run(compute_feature_curve, scored.values[0], column)
    probabilities = np.r_[probabilities, scored.probabilities]
    risks, title = probabilities[:, shown], f"Probability of {model.class_titles[shown]}"
    if prevalence := get_prevalence():
        risks = model.compute_risk(probabilities, prevalence)
        title = f"Risk of {model.class_titles[model.goal.positive]} at {100 * prevalence:g}% prevalence"
    curve = pd.DataFrame({"value": values, "risk": risks[:-1]})
    figure = plot_risk_curve(curve, features[column], (scored.values[0, column], risks[-1]))
    if categories := features[column].categories:
        curve["value"] = categories
    caption = "The other features keep this patient's values. It shows the model, not the effect of a treatment."
    cards.show_chart(title, figure, curve, key="risk-curve", caption=caption)


def _show_contributions(saved: SavedModel, explained: ExplainedRow, shown: int) -> None:
    model = saved.open_model()
    table, base = explained.to_frame(model.schema, shown), explained.base[shown]
    caption = f"What moves the probability of {model.class_titles[shown]}, in points, from a typical mix of values."
    cards.show_chart("Why", shap.plot_waterfall(table, base), table, key="why", caption=caption)
