"""An external validation: scores, calibration, shifts, and the offer to recalibrate."""

from functools import partial

import numpy as np
import pandas as pd
import streamlit as st

from dxlab.inference.external_validation import Validation
from dxlab.metrics.curves import compute_calibration_curve, compute_operating_points
from dxlab.metrics.scores import HEADLINE_SCORES, TITLES, compute_confusion_matrix, format_estimate
from dxlab.models.registry import AUTO
from dxlab.plots import inference as inference_plots
from dxlab.plots import performance
from dxlab.services.saved_models import SavedModel
from dxlab.services.study_list import is_own
from dxlab.services.validating import compute_validation_key, save_validation
from dxlab.utils.errors import InputError
from pages.components import cards, session
from pages.components.actions import show_action_button
from pages.components.downloads import show_download_button
from pages.components.modality_views import get_views
from pages.components.text import escape_markdown

_SHIFT_TITLES = {
    "input": "Feature",
    "shift": "Shift",
    "training_median": "Median in training",
    "median": "Median here",
    "outside": "Outside the range",
    "training_gaps": "Missing in training",
    "gaps": "Missing here",
}


def offer_saving(saved: SavedModel, validation: Validation) -> None:
    """Only a study's own model has a study to save the validation with."""
    study = session.get_current_study()
    if study is None or study.folder != saved.path or not is_own(study):
        return
    key = compute_validation_key(validation)
    if any(
        each.key == key and np.array_equal(each.labels, validation.predictions.labels) for each in study.validations
    ):
        session.show_page_link("paper", "Saved with the study: see it under Paper, and in the report")
        return
    options: dict = {
        "type": "primary",
        "icon": ":material/save:",
        "help": "It then has a section in the report and the manuscript.",
    }
    show_action_button("Save with the study", partial(save_validation, study, validation), key=f"save-{key}", **options)


def show_validation(validation: Validation) -> None:
    model, scores = validation.model, validation.scores
    for warning in validation.warnings:
        st.warning(escape_markdown(warning), icon=":material/warning:")
    cards.show_score_tiles({name: scores[name] for name in HEADLINE_SCORES})
    st.caption(escape_markdown(" ".join(["95% confidence intervals, by patient.", *validation.notes])))
    binary, kind = validation.predictions.to_one_vs_rest(model.goal.positive), model.schema.kind
    with st.grid(2, min_column_width=340):
        bins, caption = compute_calibration_curve(binary), validation.describe_calibration(model.goal.positive)
        cards.show_chart(
            "Calibration", performance.plot_calibration(bins, AUTO, kind), bins, key="calibration", caption=caption
        )
        if (shift := validation.shift) is not None:
            cards.show_chart(
                "Shift",
                inference_plots.plot_feature_shifts(shift),
                shift,
                key="shift",
                caption=validation.describe_shift(),
            )
        matrix = compute_confusion_matrix(validation.predictions, validation.decisions, model.class_titles)
        cards.show_chart(
            "Confusion matrix",
            performance.plot_confusion_matrix(matrix),
            matrix.reset_index(),
            key="confusion",
            caption=f"Decided {model.describe_rule()}.",
        )
        if 0 < binary.labels.mean() < 1:
            points = compute_operating_points(binary).assign(model=AUTO)
            cards.show_chart("ROC curve", performance.plot_roc(points, AUTO, kind), points, key="roc")
    if shift is None:
        st.caption(validation.describe_shift())
    else:
        with st.expander("Each feature, here and in training", type="compact"):
            fraction_columns = ("shift", "outside", "training_gaps", "gaps")
            columns = {
                _SHIFT_TITLES[name]: st.column_config.NumberColumn(format="percent") for name in fraction_columns
            }
            shown = shift[list(_SHIFT_TITLES)].round(dict.fromkeys(fraction_columns, 2)).rename(columns=_SHIFT_TITLES)
            cards.show_table("Features", shown, shift, key="inputs", column_config=columns, placeholder="")
    _offer_recalibration(validation)


def _offer_recalibration(validation: Validation) -> None:
    try:
        recalibration = validation.recalibration
    except InputError as error:
        st.caption(escape_markdown(error))
        return
    shown = pd.DataFrame(
        {
            "Model": title,
            "Threshold": "–" if model.threshold is None else f"{model.threshold:.3f}",
            **{TITLES[name]: format_estimate(name, scores[name]) for name in ("brier", "sensitivity", "specificity")},
        }
        for title, model, scores in [
            ("As it is", validation.model, validation.scores),
            ("Recalibrated", recalibration.model, recalibration.scores),
        ]
    )
    gain = validation.scores["brier"].value - recalibration.scores["brier"].value
    caption = "Its probabilities would be better here." if gain > 0.002 else "It would gain little or nothing here."
    if validation.shift is not None and validation.shift["other_unit"].any():
        caption = "Correct the units first: recalibrating would only hide them."
    caption += " Each patient is scored by a recalibration on the others. The ranking stays the same."
    card = cards.show_table("Recalibrate for this site", shown, key="recalibration", caption=caption)
    model = validation.model
    if model.training is not None and get_views(model.schema.modality.name).can_hold_patient_data(model):
        card.caption("This model may hold patient data. To download it recalibrated, export it and upload that file.")
        return
    rows_note = " It holds training rows." if recalibration.model.members_with_rows else ""
    with card.container(horizontal=True, vertical_alignment="center"):
        show_download_button("Download the recalibrated model", recalibration.model.to_bytes, "model-recalibrated.zip")
        st.caption(f"Upload it on this page to predict with it.{rows_note}")
