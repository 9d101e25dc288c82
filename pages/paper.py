"""The statistics, tables and figures that a referee asks for, and the manuscript's files."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from dxlab.models.registry import AUTO
from dxlab.reporting.exhibits.comparison import build_added_value_section, build_comparison_exhibits
from dxlab.reporting.exhibits.exhibit import Analysis, Section
from dxlab.reporting.exhibits.external import build_external_sections
from dxlab.reporting.exhibits.markers import build_markers_section
from dxlab.reporting.exhibits.participants import build_participants_section
from dxlab.reporting.exhibits.performance import build_performance_section
from dxlab.reporting.exhibits.printed_models import build_printed_models_section
from dxlab.results.model_comparison import compare
from dxlab.services.manuscript import zip_manuscript
from dxlab.services.study import Study
from dxlab.services.study_list import is_own
from dxlab.services.validating import remove_validation
from dxlab.utils.errors import InputError
from pages.components import cards, downloads, exhibits, session
from pages.components.actions import show_action_button
from pages.components.class_names import offer_class_renaming
from pages.components.feature_labels import offer_feature_labels
from pages.components.saved_state import compute_key
from pages.components.text import escape_markdown, show_error, show_headline


def show_section(build: Callable[[Analysis], Section | None], study: Study, absence: str = "") -> None:
    with st.spinner("Computing…"):
        section = build(Analysis(study))
    if section is None:
        st.info(absence)
    exhibits.show_section(section)


def show_added_value(study: Study) -> None:
    if section := build_added_value_section(Analysis(study)):
        return exhibits.show_section(section)
    if not (names := study.dataset.schema.display_names):
        st.info("For images, the baseline is the clinical columns. Choose them on the Data page.")
        return
    st.markdown("Do the other features add to a few known ones, such as age? Both are trained on this study's folds.")
    row = st.container(horizontal=True, vertical_alignment="bottom")
    options: dict = {"key": f"baseline-{study.id}", "persist_state": "session", "select_all": False}
    chosen = row.multiselect("Baseline features", list(names)[:2_000], format_func=names.__getitem__, **options)
    if row.button("Train and compare", type="primary", disabled=not (chosen and is_own(study))):
        try:
            session.start_training(study.design_with_baseline(chosen), "paper")
        except InputError as error:
            show_error(error)


def choose_model(study: Study, label: str, index: int) -> str:
    names = [row["name"] for row in study.summary["models"] if row["name"] in study.ensembles]
    options: dict = {"key": f"compared-{label}-{study.id}", "persist_state": "session", "width": 260}
    return st.selectbox(label, names, min(index, len(names) - 1), study.get_model_title, **options)


def show_comparison(study: Study) -> None:
    others = {
        e.folder.name: e
        for e in session.list_visible_studies()
        if e.folder != study.folder and e.status.state == "done"
    }
    with st.container(horizontal=True):
        first = choose_model(study, "Model", 0)
        name = st.selectbox(
            "Against",
            ["", *others],
            format_func=({"": "This study"} | session.build_study_labels(others)).__getitem__,
            key=f"compared-study-{study.id}-{compute_key(list(others))}",
            persist_state="session",
            width=340,
        )
        other = session.get_cached_study(others[name]) if name else study
        second = choose_model(other, "Its model", 0 if name else 1)
    try:
        comparison = compare(study, other, models=(first, second))
    except InputError as error:
        st.info(escape_markdown(str(error)))
        return
    st.markdown(escape_markdown(comparison.describe_result()))
    if {first, second} != {AUTO}:
        st.caption("A model that you chose for its score looks better than it is.")
    exhibits.show_exhibits(build_comparison_exhibits(comparison, "comparison", "Paired differences"))


def show_external_validations(study: Study) -> None:
    saved = study.validations
    for each, section in zip(saved, build_external_sections(Analysis(study)), strict=False):
        exhibits.show_section(section, has_title=True)
        if is_own(study):
            with st.popover("Remove", icon=":material/delete:", key=f"remove-{each.key}"):
                remove = partial(remove_validation, study, each.key)
                show_action_button("Remove this validation", remove, key=f"confirm-{each.key}", type="primary")
    if not saved:
        st.info("None is saved. Score another site's labelled patients on the Predict page, and save the result.")
    session.show_page_link("predict", "Validate on new patients")


study = session.require_finished_study()
show_headline("The numbers that a referee asks for. The manuscript has them all, with Methods, figures and checklists.")
with st.container(horizontal=True, vertical_alignment="center"):
    content = partial(zip_manuscript, study)
    help_text = "A Word file, vector figures and tables. None of them identifies a patient."
    downloads.show_download_button(
        "Manuscript", content, "manuscript.zip", "application/zip", type="primary", help=help_text
    )
    st.space("stretch")
    offer_class_renaming(study)
    offer_feature_labels(study)
views: dict[str, Callable[[Study], None]] = {
    "Performance": partial(show_section, build_performance_section),
    "Participants": partial(show_section, build_participants_section),
    "Added value": show_added_value,
    "Compare": show_comparison,
    "Single markers": partial(show_section, build_markers_section, absence="This data has no numeric marker."),
    "Printable models": partial(show_section, build_printed_models_section, absence="These are for tables."),
    "External": show_external_validations,
}
if study.settings.baseline:  # it is then the study's question
    views = {"Added value": show_added_value} | views
cards.show_tabs(views, study, key="paper-view")
