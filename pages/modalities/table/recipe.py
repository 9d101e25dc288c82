"""The table preprocessing toggles, each with its effect and output shape."""

from dataclasses import replace

import streamlit as st

from dxlab.datasets.dataset import Dataset
from dxlab.modalities.table.recipe import TableRecipe
from pages.components import saved_state

# Title, caption and, for a step with an integer parameter, its range. A value below the range disables the step.
_STEPS = {
    "unskew": ("Yeo-Johnson transform", "Pulls in the long tails that lab values have.", None),
    "select": ("Feature selection", "Keeps the most useful features, chosen anew in each fold.", (1, 100_000)),
    "scale": ("Scale", "Brings each column to mean 0 and standard deviation 1.", None),
    "augment": ("Augment", "Adds training rows that mix the values of patients of one class.", (2, 20)),
    "expand": ("Expand", "Adds seven statistics of each row, from its minimum to its kurtosis.", None),
    "polynomial": ("Polynomial", "Adds the products of the columns, up to a degree.", (2, 5)),
}


def _get_step_key(name: str, start: int) -> str:
    """With the initial value, so that the controls follow when a remedy on the Data page changes it."""
    return saved_state.scope_key(f"{name}-{start:d}")


def get_selected_count(start: int) -> int:
    """Return the feature count of the controls that started from `start`, or 0 if selection is off."""
    key = _get_step_key("select", start)
    return saved_state.get_value(f"{key}-degree", start) if saved_state.get_value(key, start) else 0


def choose_table_recipe(dataset: Dataset, initial: TableRecipe) -> TableRecipe:
    recipe = TableRecipe(scale=False, unskew=False)
    for name, (title, effect, degrees) in _STEPS.items():
        start = getattr(initial, name)
        key = _get_step_key(name, start)
        st.session_state.setdefault(key, start >= degrees[0] if degrees else start)
        with st.container(gap="xxsmall"):
            row = st.container(
                horizontal=True, horizontal_alignment="distribute", vertical_alignment="center", wrap=False
            )
            on = row.toggle(f"**{title}**", key=key, persist_state="session")
            value: int = on
            if degrees and on:
                value = row.number_input(
                    "Features to select" if name == "select" else f"{title} degree",
                    *degrees,
                    max(start, degrees[0]) if start else 4,
                    key=f"{key}-degree",
                    persist_state="session",
                    label_visibility="collapsed",
                    width=120,
                )
            recipe = replace(recipe, **{name: max(value, degrees[0] - 1) if degrees else on})  # type: ignore[arg-type]
            rows, width = recipe.compute_shape(dataset.matrix, dataset.schema.is_category)
            st.caption(f"{effect} **{rows:,}&nbsp;rows&nbsp;×&nbsp;{width:,}&nbsp;columns**" if on else effect)
    return recipe
