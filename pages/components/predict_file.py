"""The Predict page for a file: the predictions and, where it has labels, an external validation."""

from functools import lru_cache, partial

import pandas as pd
import streamlit as st

from dxlab.datasets.classes import MAX_CLASSES
from dxlab.datasets.sample_filter import SampleFilter
from dxlab.export.model import Model
from dxlab.inference.external_validation import Validation, list_batch_columns, read_batch_column
from dxlab.inference.ground_truth import propose_patient, propose_target
from dxlab.inference.patient_predictions import aggregate_by_patient
from dxlab.inference.prediction_batch import PredictionBatch
from dxlab.metrics.thresholds import ZONES
from dxlab.services.saved_models import SavedModel
from dxlab.utils.errors import InputError, format_count
from dxlab.utils.spreadsheet import to_excel_bytes
from pages.compat import Container
from pages.components import cards, external, uploads
from pages.components.modality_views import get_views
from pages.components.sample_filter import choose_filter
from pages.components.saved_state import UNSAVED
from pages.components.text import escape_markdown, show_error, show_headline
from pages.components.verdict import get_prevalence

_MAX_ROWS_SHOWN = 1_000
_MAX_COLUMNS_SHOWN = 40
_EXCEL_MIME_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


def show_file_predictions(saved: SavedModel, top: Container) -> None:
    model = saved.open_model()
    views = get_views(model.schema.modality.name)
    scored = uploads.upload_and_score(
        views.describe_upload(model),
        model.schema.kind,
        saved,
        Model.predict_batch,
        views.correct_uploads,
        offers_directory=True,
    )
    if scored is None:
        with top:
            show_headline(
                "Drop in new patients to score them all. If the file has their diagnoses, it also tests the model."
            )
        return
    validation = _choose_validation(saved, scored)
    with top:
        show_headline(validation.describe_performance() if validation else _summarise_predictions(model, scored))
    for note in scored.notes[:8]:
        st.warning(escape_markdown(note), icon=":material/warning:")
    if validation:
        external.offer_saving(saved, validation)
        external.show_validation(validation)
    scored = scored.add_risk(model, get_prevalence())
    _show_patients(model, scored)
    views.show_prediction_details(saved, scored, uploads.get_uploads(model.schema.kind))
    _show_predictions(model, scored)


def _summarise_predictions(model: Model, scored: PredictionBatch) -> str:
    predicted = scored.predictions["predicted_class"]
    calls = ", ".join(f"{(predicted == title).sum():,} {title}" for title in model.class_titles[::-1])
    sentence = (
        f"Of {format_count(len(scored), 'sample')} in {scored.name}, the model calls {calls} {model.describe_rule()}."
    )
    undecided_count = int(predicted.isna().sum())
    if "zone" in scored.predictions:
        sentence += f" Indeterminate, between its two thresholds: {(scored.predictions['zone'] == ZONES[1]).sum():,}."
    return f"{sentence} No decision: {undecided_count:,}." if undecided_count else sentence


@lru_cache(maxsize=4)
def _validate_model(
    saved: SavedModel,
    scored: PredictionBatch,
    target: str,
    patient: str,
    positive: tuple[str, ...],
    sample_filter: SampleFilter,
) -> Validation:
    return Validation.from_batch(
        saved.open_model(), scored, target=target, patient=patient, positive=positive, sample_filter=sample_filter
    )


def _choose_validation(saved: SavedModel, scored: PredictionBatch) -> Validation | None:
    extras, model, key = scored.extras, saved.open_model(), f"{UNSAVED}-{hash(saved.path)}-{scored.name}-{len(scored)}"
    if extras is None or scored.locations is not None:  # a field's class is not that of its cells
        return None
    names = list(extras.columns)[:500]
    targets = ["", *(name for name in names if 0 < extras[name].distinct_count <= MAX_CLASSES)]
    options: dict = {"persist_state": "session", "width": 230}
    row, proposed = st.container(horizontal=True), propose_target(extras, model)
    start = targets.index(proposed) if proposed in targets else 0
    target = row.selectbox("True class", targets, start, lambda n: n or "Not known", f"truth-{key}", **options)
    if not target:
        return None
    patient_columns, proposed = ["", *(name for name in names if name != target)], propose_patient(extras, target)
    start, key = patient_columns.index(proposed) if proposed in patient_columns else 0, f"{key}-{target}"
    patient = row.selectbox("Patient", patient_columns, start, lambda n: n or "One a row", f"who-{key}", **options)
    positive: list[str] = []
    if len(model.class_names) == 2:
        values = list(extras[target].categories.categories)
        if len(values) == 1 and values[0] != model.class_names[1]:  # a set of controls lacks the positive class
            values.append(model.class_names[1])
        help_text = "Needed where the file spells its classes otherwise."
        options |= {"placeholder": "As named", "help": help_text, "select_all": False}
        positive = row.multiselect(
            escape_markdown(f"Counts as {model.class_titles[1]}"), values, key=f"as-{key}", **options
        )
    sample_filter = choose_filter(list_batch_columns(model, scored), partial(read_batch_column, model, scored), key)
    try:
        return _validate_model(saved, scored, target, patient, tuple(positive), sample_filter)
    except InputError as error:
        show_error(error)
        return None


def _show_patients(model: Model, scored: PredictionBatch) -> None:
    """Shown only if some patient has several samples."""
    patients = aggregate_by_patient(model, scored)
    if len(table := patients.table) == len(scored) and not scored.empty_patients:
        return
    terms, positive = model.schema.modality.terms, model.class_titles[model.goal.positive]
    shown = pd.DataFrame(
        {terms.patient.capitalize(): table["patient"], f"{terms.sample.capitalize()}s": table["sample_count"]}
    )
    shown[f"Called {positive}"] = table["positive_count"]
    shown["Fraction (95% interval)"] = [
        "" if pd.isna(fraction) else f"{fraction:.1%} ({low:.1%} to {high:.1%})"
        for fraction, low, high in table.filter(like="positive_fraction").to_numpy()
    ]
    if table["predicted_class"].notna().any():
        shown["Mean probability"] = (
            table.filter(regex="^probability")
            .iloc[:, -1 if len(model.class_names) == 2 else model.goal.positive]
            .round(3)
        )
        shown["Decision"] = table.get("zone", table["predicted_class"])
        if "risk" in table:
            shown["Risk"] = table["risk"].round(4)
    cards.show_table(
        f"By {terms.patient}", shown[:_MAX_ROWS_SHOWN], table, key="by-patient", caption=patients.note, placeholder=""
    )


def _show_predictions(model: Model, scored: PredictionBatch) -> None:
    table = scored.table
    probability_column = st.column_config.NumberColumn(format="%.3f")
    columns = {name: probability_column for name in scored.predictions if name.startswith("probability")}
    caption = f"Decided {model.describe_rule()}. With each sample's flags, and the file's other columns."
    if len(table) > _MAX_ROWS_SHOWN:
        caption += f" The first {_MAX_ROWS_SHOWN:,} are shown; the downloads hold all."
    shown: pd.DataFrame = table.iloc[:_MAX_ROWS_SHOWN, :_MAX_COLUMNS_SHOWN]
    card = cards.show_table(
        "Predictions", shown, table, key="predictions", caption=caption, column_config=columns, placeholder=""
    )
    cards.show_header_download(card, "Excel", lambda: to_excel_bytes(table), "predictions.xlsx", _EXCEL_MIME_TYPE)
