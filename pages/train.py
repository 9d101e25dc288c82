"""Choose preprocessing and models, start a study, and watch it."""

import streamlit as st

from dxlab.datasets.dataset import Dataset
from dxlab.model_selection.settings import Design, Settings
from dxlab.utils.errors import InputError, format_count, format_list
from pages.compat import Container
from pages.components import cluster, cost, live, session
from pages.components.modality_views import TrainingForm, get_views
from pages.components.saved_state import scope_key
from pages.components.text import escape_markdown, show_error, show_headline
from pages.components.weights import check_weights_available


def suggest_validation(design: Design) -> None:
    """Point to the controls, which are collapsed, that would resolve an unhandled finding."""
    open_findings = [finding for finding in design.dataset.findings if not finding.is_handled]
    hints = []
    if splits := [finding.subject for finding in open_findings if finding.code == "predefined-split"]:
        hints.append(f"set the predefined test set {format_list(splits[:1])} aside")
    confounders = [finding.subject for finding in open_findings if finding.code == "confounder"]
    if confounders and design.settings.adjust_for is None:
        hints.append(f"adjust for a confounder ({format_list(confounders, 3)})")
    if hints:
        st.caption(escape_markdown(f"Under Models and validation you can {', and '.join(hints)}."))


def show_training_controls(dataset: Dataset, initial: Settings | None, is_running: bool, preview: Container) -> None:
    with st.card("Preprocessing", caption=escape_markdown(dataset.name), height="content"):
        start = st.container(gap="xsmall")
        try:
            form = TrainingForm(dataset, initial, scope_key(dataset.fingerprint[:16]), preview)
            design, show_actions = get_views(dataset.modality.name).choose_training(form)
            expected = cost.estimate_cost(design.dataset, design.settings)
        except InputError as error:
            with start:
                show_error(error)
            return
    with start:
        label = f"Train {format_count(len(design.settings.candidates), 'model')}"
        is_blocked = not check_weights_available(design.settings.pretrained) or is_running or not session.can_train()
        if st.button(
            label, type="primary", icon=":material/play_arrow:", width="stretch", disabled=is_blocked, key="train"
        ):
            session.start_training(design)
        if not session.can_train():
            st.caption("A published study is read-only. Load data of your own to train.")
        elif not is_running:
            cost.show_cost(expected, design.settings)
            session.mention_corrections(design.dataset)
            suggest_validation(design)
        if show_actions:
            show_actions(is_running or not session.can_train())


dataset, study = session.get_current_dataset(), session.get_current_study()
if study is None:
    session.require_dataset()

status = study.status if study else None
if study and session.is_duplicating():
    show_headline(f"These are the settings of {study.name}. Change what you like: training starts a new study.")
elif study and status:
    show_headline(live.describe_status(study, status))
else:
    assert dataset is not None
    titles = dataset.class_titles
    task = (
        f"{titles[1]} from {titles[0]}" if len(titles) == 2 else f"the {len(titles)} classes of {dataset.target} apart"
    )
    show_headline(f"Train models to tell {task}. Each is scored only on patients that it has not seen.")
left, right = st.columns([5, 9], gap="small")
is_running = status is not None and status.state == "running"
with right.container():
    if study and status and not is_running:
        live.show_progress(study, status)
preview, panel = right.container(), right.container()
if is_running:  # the live curves come first, so that they are in view
    panel, preview = preview, panel
with panel:
    if study and status:
        live.show_training(study, status)
    elif dataset is not None:
        get_views(dataset.modality.name).show_training_placeholder()
with left:
    if dataset is None:
        session.show_page_link("data", "Finish setting up the data")
    else:
        initial = session.get_initial_settings(dataset)
        show_training_controls(dataset, initial, is_running, preview)
    cluster.show_cluster_menu()
