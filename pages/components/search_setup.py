"""The controls of a hyperparameter search: models, method, budget and ranges."""

from typing import Any

import streamlit as st

from dxlab.datasets.dataset import Dataset
from dxlab.model_selection.search.budget import MAX_TRIALS, METHODS, Search
from dxlab.model_selection.settings import design_study
from dxlab.models.registry import REGISTRIES
from dxlab.models.spaces import Space
from dxlab.utils.errors import InputError
from pages.components import cost, session
from pages.components.modality_views import get_views
from pages.components.networks import is_model_offered
from pages.components.saved_state import scope_key
from pages.components.text import escape_markdown, show_error


def _get_widget_options(name: str) -> dict[str, Any]:
    return {"key": scope_key(f"tune-{name}"), "persist_state": "session"}


def _choose_ranges(space: Space, initial: Space, key: str) -> dict[str, Any]:
    grid, edits = st.grid(4, min_column_width=220), {}
    for name, each in space.items():
        start = initial.get(name, each)
        if each.choices:
            edits[name] = grid.pills(
                name,
                each.choices,
                selection_mode="multi",
                default=[choice for choice in each.choices if choice in start.choices],
                **_get_widget_options(f"{key}-{name}"),
            )
            continue
        number: Any = int if each.is_integer else float
        row = grid.container(horizontal=True, gap="xsmall", wrap=False, vertical_alignment="bottom")
        edits[name] = [
            row.number_input(
                label,
                *map(number, (*each.limits, end)),
                format="%d" if each.is_integer else "%g",
                **_get_widget_options(f"{key}-{name}-{label}"),
            )
            for label, end in ((escape_markdown(name), start.low), ("up to", start.high))
        ]
    return edits


def show_search_setup(dataset: Dataset, *, is_running: bool) -> None:
    specs = {name: spec for name, spec in REGISTRIES[dataset.kind].items() if spec.space}
    specs = {name: spec for name, spec in specs.items() if is_model_offered(dataset, name)}
    views = get_views(dataset.modality.name)
    initial = session.get_initial_settings(dataset)
    spaces = {name: space for name, space in initial.spaces.items() if name in specs} if initial else {}
    earlier = initial.search if initial and initial.search else Search(trials=views.search_trial_count)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        models = st.multiselect(
            "Models",
            specs,
            list(spaces or views.search_models) or list(specs)[:1],
            lambda name: specs[name].title,
            select_all=False,
            **_get_widget_options(f"models-{dataset.modality.name}"),
        )
        help_text = "TPE looks where earlier trials did well. A grid tries evenly spaced values, in shuffled order."
        method = st.segmented_control(
            "Search",
            METHODS,
            default=earlier.method,
            format_func=lambda name: METHODS[name][0].upper() + METHODS[name][1:],
            required=True,
            help=help_text,
            **_get_widget_options("method"),
        )
        help_text = "Trials count for each model in each fold. Minutes count for all of them together."
        unit = st.segmented_control(
            "Budget in",
            ["Trials", "Minutes"],
            default="Trials" if earlier.trials else "Minutes",
            required=True,
            help=help_text,
            **_get_widget_options("unit"),
        )
        budget: dict[str, Any]
        if unit == "Trials":
            budget = {
                "trials": st.number_input(
                    "Trials",
                    1,
                    MAX_TRIALS,
                    earlier.trials or views.search_trial_count,
                    50,
                    width=150,
                    **_get_widget_options(f"trials-{dataset.kind}"),
                )
            }
        else:
            budget = {
                "minutes": st.number_input(
                    "Minutes",
                    0.01,
                    10_000.0,
                    float(earlier.minutes or 1),
                    1.0,
                    "%g",
                    width=150,
                    **_get_widget_options("minutes"),
                )
            }
    ranges = {}
    for name in models:
        with st.expander(f"Ranges for {specs[name].title}", type="compact"):
            ranges[name] = _choose_ranges(specs[name].space or {}, spaces.get(name, {}), name)
    try:
        search = Search(method=method, ranges=ranges, **budget)
        design = design_study(dataset, models=models, tune=search, **views.get_search_choices(dataset))
        expected = cost.estimate_cost(design.dataset, design.settings)
    except InputError as error:
        show_error(error)
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        if st.button(
            "Start the search",
            type="primary",
            icon=":material/play_arrow:",
            disabled=is_running or not session.can_train(),
        ):
            session.start_training(design, "tune")
        st.caption(
            escape_markdown(
                f"{dataset.name} · {design.settings.recipe.describe_steps()} · {design.settings.describe_validation()}"
            ),
            width="content",
        )
        session.show_page_link("train", "Change the preprocessing or folds")
    if not is_running:
        cost.show_cost(expected, design.settings)
