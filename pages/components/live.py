"""A study as it trains: progress, and the results of the folds that have finished."""

from contextlib import suppress
from functools import lru_cache

import pandas as pd
import streamlit as st

from dxlab.datasets.dataset import Dataset
from dxlab.execution.cluster.choice import ClusterSelection, get_selected_cluster
from dxlab.execution.status import Status
from dxlab.metrics.curves import compute_threshold_curves
from dxlab.model_selection.nested import CrossValidationResult
from dxlab.models.registry import AUTO, is_procedure
from dxlab.plots.performance import plot_auc_ranking
from dxlab.plots.threshold import plot_metric_curves
from dxlab.results.headline import build_headline, describe_stratified_auc
from dxlab.results.stratified_scores import list_confounders
from dxlab.results.summary import build_leaderboard_rows
from dxlab.services.study import Study
from dxlab.services.study_list import is_own
from dxlab.services.training.job import TrainingJob
from dxlab.utils.errors import InputError
from pages.components import cards, comparisons, cost, session
from pages.components.actions import get_study_key
from pages.components.fragments import rerun_every
from pages.components.live_network import show_epochs
from pages.components.progress import format_time_left, show_cancel_button
from pages.components.text import escape_markdown, format_duration, show_error

_MAX_RANKED_MODELS = 16
_MAX_EARLY_RESULTS = 3
_STOP_MESSAGES = {
    "cancelled": "Training was cancelled. Finished work is kept, and it can be resumed.",
    "interrupted": "Training was interrupted when dxlab stopped. Finished work is kept, and it can be resumed.",
    "failed": "Training stopped before it finished.",
}


def describe_status(study: Study, status: Status) -> str:
    if status.state == "running":
        work = "Training" if study.settings.search is None else "Searching"
        return f"{work}. You can change pages or close the tab: it carries on."
    if status.state != "done":
        return _STOP_MESSAGES[status.state]
    if verdicts := comparisons.join_verdicts(study):
        return f"{describe_stratified_auc(study.summary)} {verdicts}".strip()
    return build_headline(study.summary)


def show_placeholder(text: str = "The leaderboard and the curves will fill in here as the folds finish.") -> None:
    with st.container(border=True, height=420, horizontal_alignment="center", vertical_alignment="center"):
        st.caption(text, width="content")


def show_progress(study: Study, rendered_status: Status) -> Status:
    """Show progress and failures, and return the status. Reruns the page if its state is not `rendered_status`'s."""
    current_status = study.status
    if current_status.state != rendered_status.state:
        st.rerun()
    held_out = study.read_held_out()
    _show_progress_bar(study, current_status, len(held_out.folds) if held_out else 0)
    show_failures(study, current_status.failures)
    return current_status


def show_training(study: Study, status: Status) -> None:
    """Includes the progress only while the job runs; otherwise the page places it."""
    settings = study.settings
    poll_seconds = 2 if settings.networks else 1 if len(settings.candidates) > _MAX_RANKED_MODELS else 0.5

    @rerun_every(poll_seconds if status.state == "running" else None)
    def show_panel() -> None:
        current_status = show_progress(study, status) if status.state == "running" else status
        held_out = study.read_held_out()
        is_running, compares = current_status.state == "running", settings.grid or settings.selection_sizes
        if current_status.state == "done":
            comparisons.show_finished(study)
        elif settings.grid:
            comparisons.show_grid_heatmap(study, current_status.aucs, "Held-out AUC, over the folds fitted so far.")
        elif settings.selection_sizes and held_out:
            comparisons.show_selection_curve(
                study, _compute_partial_results(held_out, study.dataset, True)[0], "Held-out AUC, so far."
            )
        has_early_results = is_running and not (held_out or compares) and _show_early_results(study, current_status)
        has_epochs = show_epochs(
            study, is_running=is_running, is_local=not current_status.note, has_folds=held_out is not None
        )
        if held_out and not compares:
            _show_results(study, held_out, is_final=current_status.state == "done")
        elif is_running and not (has_epochs or has_early_results or held_out or settings.grid):
            show_placeholder()

    show_panel()


def _show_early_results(study: Study, status: Status) -> bool:
    """Show the models that are fitted on every fold while others still train. Return whether there is any."""
    if status.aucs:
        with st.card("First results", caption="Mean held-out AUC over the folds. Intervals follow with the ensemble."):
            row = st.container(horizontal=True)
            for name in sorted(status.aucs, key=status.aucs.__getitem__, reverse=True)[:_MAX_EARLY_RESULTS]:
                row.metric(escape_markdown(study.get_model_title(name)), f"{status.aucs[name]:.2f}")
    return bool(status.aucs)


def show_failures(study: Study, failures: dict[str, str]) -> None:
    for name, reason in failures.items():
        st.warning(
            escape_markdown(f"{study.get_model_title(name)} failed and is left out. {reason}"),
            icon=":material/warning:",
        )


def _show_progress_bar(study: Study, status: Status, folds_done: int) -> None:
    settings = study.settings
    text = f"{folds_done} of {settings.tested_folds} folds"
    if settings.search and not study.searches.read_final_counts():
        text = f"Searching on all patients, and inside each of {settings.tested_folds} folds"
    if status.state == "running" and status.embedded_fraction is not None:
        text = f"Embedding the images: {status.embedded_fraction:.0%}"
    elif status.state == "running":
        text += f" · {format_time_left(status)}"
    elif status.state == "done":
        text += f" in {format_duration(status.seconds)}"
    with st.container(border=True, gap="xsmall"):
        with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
            st.progress(min(status.progress, 1.0), text)
            if status.state == "running":
                show_cancel_button(study.cancel, is_own(study), key=get_study_key(study))
            elif status.state != "done":
                _offer_to_resume(study, status)
            elif st.button("See the results", type="primary", icon=":material/arrow_forward:"):
                session.switch_page("results", study=study.folder.name)
        st.caption(escape_markdown(f"{study.name} · {settings.describe_recipe()} · {settings.describe_validation()}"))
        if status.state == "running":
            cost = _describe_expected_cost(study, get_selected_cluster(), is_timed=status.seconds_left is not None)
            st.caption(f"{cost} {escape_markdown(status.note)}")
    if status.error:
        show_error(status.error)


def _offer_to_resume(study: Study, status: Status) -> None:
    def resume_training(*without: str) -> None:
        TrainingJob(study, without=without).start()

    st.button("Resume", icon=":material/play_arrow:", on_click=resume_training, disabled=not is_own(study))
    if status.blocking_model and len(study.settings.models) > 1:
        label = escape_markdown(f"Finish without {study.get_model_title(status.blocking_model)}")
        st.button(label, on_click=resume_training, args=(status.blocking_model,), disabled=not is_own(study))


@lru_cache(maxsize=4)
def _describe_expected_cost(study: Study, cluster: ClusterSelection | None, *, is_timed: bool) -> str:
    """With `is_timed`, omit the estimated time, which would contradict the measured one."""
    with suppress(InputError):  # the job reports the same error
        expected = cost.estimate_cost(study.dataset, study.settings)
        return (
            f"About {expected.describe_memory()} of memory."
            if is_timed
            else cost.describe_cost(expected, study.settings)
        )
    return ""


@lru_cache(maxsize=4)
def _compute_partial_results(
    held_out: CrossValidationResult, dataset: Dataset, procedures_only: bool
) -> tuple[list[dict], pd.DataFrame]:
    curves = compute_threshold_curves(held_out.get_predictions(AUTO).to_one_vs_rest(1))
    names = list(filter(is_procedure, held_out.models)) if procedures_only else None
    return build_leaderboard_rows(held_out, dataset, names), curves


def _describe_auc(study: Study) -> str:
    if study.settings.auc_within_folds:
        return "Held-out AUC within folds,"
    return "Pooled held-out AUC" if list_confounders(study.dataset, study.settings) else "Held-out AUC"


def _show_results(study: Study, held_out: CrossValidationResult, is_final: bool) -> None:
    titles = study.dataset.class_titles
    rows, curves = _compute_partial_results(held_out, study.dataset, False)
    leaderboard = pd.DataFrame(study.summary["models"] if is_final else rows)
    suffix = "" if is_final else ", so far"
    with st.grid(2, min_column_width=300):
        caption = f"{_describe_auc(study)} with 95% confidence intervals{suffix}"
        ranking = plot_auc_ranking(leaderboard[:_MAX_RANKED_MODELS], study.dataset.kind)
        cards.show_chart("Leaderboard", ranking, leaderboard, key="ranking", caption=caption)
        caption = f"auto, detecting {titles[1]}{suffix}"
        cards.show_chart(
            "Scores by threshold",
            plot_metric_curves(curves, height=ranking.layout.height),
            curves,
            key="curves",
            caption=caption,
        )
