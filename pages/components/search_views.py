"""A hyperparameter search's progress, trials and held-out gain."""

import pandas as pd
import streamlit as st

from dxlab.execution.status import Status
from dxlab.model_selection.plan import FINAL, format_split_key
from dxlab.model_selection.search.budget import MAX_TRIALS
from dxlab.model_selection.search.trials import compute_importance
from dxlab.plots import search
from dxlab.services.study import Study
from dxlab.services.study_list import generate_study_path, is_own
from dxlab.services.training.job import TrainingJob
from dxlab.utils.errors import format_count
from pages.components import cards, live, session
from pages.components.fragments import rerun_every


def show_search(study: Study, status: Status) -> None:
    @rerun_every(1.5 if status.state == "running" else None)
    def show_panel() -> None:
        current_status = live.show_progress(study, status)
        settings = study.settings
        folds = {FINAL: "All patients"} | {
            format_split_key(0, fold): f"Fold {fold + 1}'s training part" for fold in range(settings.folds)
        }
        with st.container(horizontal=True, vertical_alignment="bottom"):
            options: dict = {"persist_state": "session", "width": 230}
            model = st.selectbox("Model", settings.spaces, 0, study.get_model_title, f"searched-{study.id}", **options)
            help_text = (
                "The saved model uses the search on all patients. Each fold's own search gives the held-out score."
            )
            key = st.selectbox("Search on", folds, 0, folds.__getitem__, f"search-{study.id}", help_text, **options)
            if current_status.state == "done" and is_own(study):
                st.space("stretch")
                _offer_extension(study)
        if current_status.state == "done":
            _show_outcome(study, model)
        _show_trials(study, model, key)

    show_panel()


def _offer_extension(study: Study) -> None:
    extra_trials = st.number_input(
        "More trials", 1, MAX_TRIALS, 200, 50, key="more-trials", persist_state="session", width=150
    )
    if st.button("Extend", icon=":material/add:", help="Goes on from these trials, in a new study. This one is kept."):
        extended = study.create_extension(
            generate_study_path(), max(study.searches.read_final_counts().values()) + extra_trials, None
        )
        TrainingJob(extended).start()
        session.switch_page("tune", study=extended.folder.name)


def _show_outcome(study: Study, model: str) -> None:
    for row in (row for row in study.summary.get("tuning", {}).get("models", []) if row["model"] == model):
        tiles = {
            "The search's own best AUC": (
                f"{row['search_auc']:.3f}",
                f"the best of {format_count(row['trials'], 'trial')}: inflated",
            ),
            "Held-out AUC, tuned": (f"{row['auc']:.3f}", f"{row['auc_low']:.3f} to {row['auc_high']:.3f}"),
            "Held-out AUC, untuned": (f"{row['untuned_auc']:.3f}", "on the same folds"),
            "Gain from tuning": (f"{row['gain']:+.3f}", f"{row['gain_low']:+.3f} to {row['gain_high']:+.3f}"),
        }
        grid = st.grid(len(tiles), min_column_width=160)
        for title, (value, note) in tiles.items():
            grid.metric(title, value, border=True, delta_description=note)


def _show_trials(study: Study, model: str, key: str) -> None:
    trials, space = study.trials(model, key), study.settings.spaces[model]
    if trials["loss"].isna().all():
        live.show_placeholder("The trials will fill in here." if trials.empty else "No trial could be trained so far.")
        return
    with st.grid(2, min_column_width=340):
        caption = (
            f"{format_count(len(trials), 'trial')}. Lower is better. A trial far behind after one fold is stopped."
        )
        cards.show_chart("Loss by trial", search.plot_loss_by_trial(trials), trials, key="trials", caption=caption)
        importances = compute_importance(trials, space)
        caption = "How much each hyperparameter alone decides a trial's rank."
        cards.show_chart(
            "Hyperparameter importance",
            search.plot_importance(importances),
            importances,
            key="settings",
            caption=caption,
        )
    if len(importances):
        figure = search.plot_hyperparameters_by_trial(trials, space)
        cards.show_chart(
            "Hyperparameters by trial", figure, trials, key="by-trial", caption="The ten best trials are starred."
        )
        figure = search.plot_parallel_coordinates(trials, space)
        cards.show_chart(
            "Parallel coordinates", figure, trials, key="parallel", caption="One line per trial, through its values."
        )
    best: pd.DataFrame = (
        trials[trials["state"] == "complete"].nsmallest(10, "loss").drop(columns=["state", "best so far"])
    )
    cards.show_table("The best trials", best.round(4), best, key="best-trials")
