"""The model export menu."""

from dataclasses import replace
from functools import partial

import streamlit as st

from dxlab.export.native import NO_NATIVE_FILES
from dxlab.results.row_free import build_row_free_ensemble
from dxlab.services.exporting import Export
from dxlab.utils.errors import InputError
from pages.compat import Container
from pages.components.downloads import show_download_button
from pages.components.text import escape_markdown, show_error


def show_exports(export: Export) -> None:
    goal = export.effective_goal
    threshold = goal.describe_criterion() if goal.kind == "fixed" else f"chosen for {goal.describe_criterion()}"
    decides = "The likeliest class is called" if goal.kind == "likeliest" else f"Its threshold is {threshold}"
    st.markdown(
        f"**{escape_markdown(export.study.get_model_title(export.name))}**, refitted on all samples. "
        f"{escape_markdown(decides)}."
    )
    if (chosen := _choose_training_rows(export)) is None:
        return
    export = chosen
    button, note = _create_button_row()
    with button:
        _show_wide_download_button("Download model", export.bundle, "model.zip", type="primary")
    note.caption("For dxlab's Predict page, its command line and Python. With a model card.")
    _offer_onnx(export)
    _offer_native(export)


def _choose_training_rows(export: Export) -> Export | None:
    """Training rows are left out until the user asks for them, whichever model the page shows."""
    if withheld := export.describe_withheld():
        st.caption(withheld)
    if not export.members_with_rows:
        return export
    notice = st.container()
    with_rows = st.toggle("Include the training rows", key=f"with-rows-{export.study.id}-{export.name}")
    export = replace(export, with_rows=with_rows, without_rows=not with_rows)
    if with_rows:
        notice.warning(escape_markdown(export.describe_privacy_risk()), icon=":material/warning:")
    elif build_row_free_ensemble(export.study, export.name) is None:
        notice.warning("Every model of this study keeps training rows.", icon=":material/warning:")
        return None
    else:
        notice.success(escape_markdown(export.describe_substitution()), icon=":material/shield:")
    return export


def _offer_onnx(export: Export) -> None:
    button, note = _create_button_row()
    if (check := export.read_onnx_check()) is None:
        note.caption("For devices and other languages, with the preprocessing and calibration inside.")
        if not button.button("Convert to ONNX", icon=":material/sync_alt:", width="stretch"):
            return
        try:
            with note, st.spinner("Converting and checking"):
                check = export.check_onnx()
        except InputError as error:
            show_error(error)
            return
    with button:
        _show_wide_download_button("Download ONNX", export.onnx, "model.onnx")
    note.caption(escape_markdown(check.describe_result()))


def _offer_native(export: Export) -> None:
    (button, note), titles = _create_button_row(), ", ".join(map(export.study.get_model_title, export.native_members))
    with button:
        _show_wide_download_button("Download native files", export.native, "native.zip", disabled=not titles)
    note.caption(
        escape_markdown(f"{titles} alone, without preprocessing or calibration." if titles else NO_NATIVE_FILES)
    )


def _create_button_row() -> list[Container]:
    """Return placeholders for a button and its caption."""
    return [column.empty() for column in st.columns([2, 3], vertical_alignment="center")]


_show_wide_download_button = partial(show_download_button, width="stretch")
