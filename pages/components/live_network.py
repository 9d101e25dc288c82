"""The network that is training now: its epochs, its speed and its validation curves."""

import numpy as np
import pandas as pd
import streamlit as st

from dxlab.metrics.curves import compute_threshold_curves
from dxlab.metrics.predictions import Predictions
from dxlab.model_selection.plan import FINAL
from dxlab.plots.learning import plot_training_history
from dxlab.plots.threshold import plot_metric_curves
from dxlab.services.study import Study
from dxlab.storage.epochs import read_all_epochs
from pages.components import cards
from pages.components.devices import describe_device
from pages.components.text import escape_markdown


def show_epochs(study: Study, *, is_running: bool, is_local: bool, has_folds: bool) -> bool:
    """Return whether any epoch has been recorded."""
    epochs = pd.DataFrame(read_all_epochs(study.folder))
    if epochs.empty:
        return False
    # Workers' epochs interleave. Following the oldest unfinished fit keeps the chart stable.
    unfinished = [
        fit
        for (key, model), fit in epochs.groupby(["fit", "model"])
        if not study.store.get_fit_path(key, model).exists()
    ]
    followed = unfinished[0] if unfinished and is_running else epochs[epochs["model"] == epochs["model"].iloc[-1]]
    last = followed.iloc[-1]
    shown = pd.concat([epochs[epochs["model"] == last["model"]].drop(followed.index), followed])
    shown = shown.drop(columns=["probabilities", "labels"])
    if is_running:
        where = "all patients" if last["fit"] == FINAL else f"fold {int(last['fit'].split('-')[1]) + 1}"
        speed = (followed["images"] / followed["seconds"]).tail(5).median()
        status = f"{study.get_model_title(last['model'])}, {where}: epoch {last['epoch']} of {last['epochs']}, "
        st.caption(
            escape_markdown(
                f"{status}{speed:,.0f} images a second in each worker. {describe_device() if is_local else ''}"
            )
        )
    with st.grid(2, min_column_width=300):
        for score, title in (("loss", "Loss"), ("auc", "AUC")):
            cards.show_chart(
                f"{title} by epoch", plot_training_history(shown, score, title), shown, key=f"epoch-{score}"
            )
    if not has_folds:
        curves = _compute_validation_curves(np.array(last["probabilities"]), np.array(last["labels"]) == 1)
        caption = "On validation patients, at the latest epoch. Held-out scores follow with the first fold."
        cards.show_chart(
            "Scores by threshold", plot_metric_curves(curves, height=240), curves, key="forming", caption=caption
        )
    return True


def _compute_validation_curves(probability: np.ndarray, truth: np.ndarray) -> pd.DataFrame:
    rows = np.arange(len(truth))
    return compute_threshold_curves(
        Predictions(rows, 0 * rows, truth.astype(int), rows, np.column_stack([1 - probability, probability]))
    )
