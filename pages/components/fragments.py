"""Fragments that report an `InputError` as a page does."""

from collections.abc import Callable
from functools import partial, wraps
from typing import Any

import streamlit as st

from dxlab.utils.errors import InputError
from pages.components import saved_state
from pages.components.text import show_error


def make_fragment(function: Callable[..., None], run_every: float | None = None) -> Callable[..., None]:
    """As `st.fragment`. A fragment reruns outside `show_page`, possibly after its study was deleted."""

    @wraps(function)
    def run(*arguments: Any, **options: Any) -> None:
        try:
            function(*arguments, **options)
        except InputError as error:
            show_error(error)
        saved_state.save_values()

    return st.fragment(run, run_every=run_every)


def rerun_every(seconds: float | None) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Return a decorator for a fragment that reruns every `seconds`; None disables polling."""
    return partial(make_fragment, run_every=seconds)
