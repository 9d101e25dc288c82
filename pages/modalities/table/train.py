"""The Train page for a table: its recipe, models and comparisons."""

from dataclasses import replace
from typing import Any

import streamlit as st

from dxlab.datasets.dataset import Dataset
from dxlab.datasets.schema import narrow_type
from dxlab.modalities.table.recipe import TableRecipe
from dxlab.model_selection.settings import Settings, design_study
from dxlab.models.registry import DEFAULT_MODELS, MODELS
from dxlab.utils.errors import InputError
from pages.components import cost, remedies, saved_state, session
from pages.components.evaluation_setup import choose_validation
from pages.components.text import show_error
from pages.modalities.table.recipe import choose_table_recipe, get_selected_count

_MAX_BASELINE_OPTIONS = 2_000


def get_suggested_feature_count() -> int:
    """Return the count that the Data page's remedy set, or 0."""
    record = saved_state.get_value(saved_state.SOURCE)
    return remedies.get_selected_feature_count(record["token"]) if record else 0


def _get_initial_recipe(initial: Settings | None) -> TableRecipe:
    recipe = narrow_type(initial.recipe, TableRecipe) if initial else TableRecipe()
    count = 0 if session.get_current_study() else get_suggested_feature_count()
    return replace(recipe, select=count) if count else recipe


def apply_feature_selection(recipe: TableRecipe, initial: Settings | None) -> TableRecipe:
    """Return `recipe` with the selection that the Train page would show, which a remedy may have changed since."""
    return replace(recipe, select=get_selected_count(_get_initial_recipe(initial).select))


def choose_training_options(dataset: Dataset, initial: Settings | None, key: str) -> dict[str, Any]:
    recipe = choose_table_recipe(dataset, _get_initial_recipe(initial))
    models_key = saved_state.scope_key("models")
    st.session_state.setdefault(models_key, list(initial.models if initial else DEFAULT_MODELS["table"]))
    with st.expander("Models and validation"):
        models = st.pills(
            "Models",
            list(MODELS),
            selection_mode="multi",
            format_func=lambda name: MODELS[name].title,
            key=models_key,
            persist_state="session",
            wrap=True,
        )
        validation = choose_validation(dataset, initial, key)
        names = dataset.schema.display_names
        baseline = st.multiselect(
            "Baseline features",
            list(names)[:_MAX_BASELINE_OPTIONS],
            [name for name in (initial.baseline if initial else ()) if name in list(names)[:_MAX_BASELINE_OPTIONS]],
            names.__getitem__,
            key=f"baseline-{key}",
            help="Also trains on these alone, such as age and BMI, and tests what the other features add.",
            placeholder="None",
            persist_state="session",
            select_all=False,
        )
    session.store_training_choices(dataset, {"recipe": recipe, **validation})
    return {
        "recipe": recipe,
        "models": None if set(models) == set(DEFAULT_MODELS["table"]) else models,
        "baseline": baseline,
        **validation,
    }


def offer_comparisons(dataset: Dataset, options: dict[str, Any], is_running: bool) -> None:
    offers = {
        "grid": (
            "Compare 16 configurations",
            "Trains each model with scale, augment, expand and polynomial on and off.",
        ),
        "select_curve": ("Find the fewest features", "Scores the best one, two, three… features against all of them."),
    }
    row = st.container(horizontal=True, gap="xsmall", key="expert-comparisons")
    for option, (label, help_text) in offers.items():
        if row.button(label, key=f"start-{option}", help=help_text, width="stretch", disabled=is_running):
            try:
                options[option] = True
                design = design_study(dataset, **options)
                cost.estimate_cost(design.dataset, design.settings)
                session.start_training(design)
            except InputError as error:
                show_error(error)
