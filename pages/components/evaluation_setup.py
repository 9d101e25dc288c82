"""The Train page's controls for the folds, a confounder to adjust for, and a test set."""

from typing import Any

import pandas as pd
import streamlit as st

from dxlab.datasets.dataset import Dataset
from dxlab.grouping.folds import DEFAULT_FOLDS
from dxlab.model_selection.folds import MAX_FOLDS
from dxlab.model_selection.settings import Settings, find_requested_repeats
from pages.components import session
from pages.components.saved_state import scope_key
from pages.components.text import escape_markdown

_HOLDOUT = " holdout"  # no column's name starts with a space
_MAX_COLUMNS = 200
_MAX_TEST_VALUES = 30  # of one column


def choose_adjustment(dataset: Dataset, initial: Settings | None, key: str) -> str | None:
    confounders = {each.name: each for each in dataset.confounders}
    previous = initial.adjust_for if initial else None
    names = list(dict.fromkeys(["", *confounders, *dataset.metadata, *dataset.schema.names[:_MAX_COLUMNS]]))

    def format_option(name: str) -> str:
        if name in confounders and confounders[name].predicts_class:
            return f"{name} (confounder, AUC {confounders[name].auc.value:.2f} alone)"
        return name or "Nothing"

    name = st.selectbox(
        "Adjust for",
        names,
        names.index(previous) if previous in names else 0,
        format_option,
        help="Each training set is subsampled so that this column says nothing about the class. It is then no feature.",
        key=f"adjust-{key}",
        persist_state="session",
    )
    return name or None


def choose_test_set(dataset: Dataset, initial: Settings | None, key: str) -> str | None:
    if study := session.get_study_with_reserved_samples():
        st.caption(escape_markdown(f"The test set '{study.settings.test_set}' stays set aside."))
        return None
    predefined = [each.subject for each in dataset.findings if each.code == "predefined-split" and not each.is_handled]
    previous = initial.test_set if initial and initial.test_set else ""
    selectors = list(dict.fromkeys(["", *predefined, previous, *_list_selectors(dataset)]))
    selector = st.selectbox(
        "Test set",
        selectors,
        selectors.index(previous),
        lambda each: f"{each} (predefined split)" if each in predefined else each or "None",
        help="These samples shape nothing, and are scored once. You can also type COLUMN=V1,V2.",
        accept_new_options=True,
        key=f"test-set-{key}",
        persist_state="session",
    )
    return selector or None


def _list_selectors(dataset: Dataset) -> list[str]:
    columns = {name: sorted(filter(None, pd.unique(values))) for name, values in dataset.metadata.items()}
    for feature in dataset.schema.features[:_MAX_COLUMNS]:
        columns[feature.name] = list(feature.categories or ())
    return [
        f"{name}={value}" for name, values in columns.items() if 1 < len(values) <= _MAX_TEST_VALUES for value in values
    ]


def choose_validation(
    dataset: Dataset, initial: Settings | None, key: str, *, offers_holdout: bool = False
) -> dict[str, Any]:
    columns: list[Any] = ["", *[_HOLDOUT] * offers_holdout, *dataset.metadata, *dataset.schema.names[:200]]
    default = initial and (_HOLDOUT if initial.holdout else initial.split_by)
    titles = {"": "At random, by patient", _HOLDOUT: "One split of 80, 10 and 10%"}
    split_by = st.selectbox(
        "Folds",
        columns,
        columns.index(default) if default in columns else 0,
        lambda name: titles.get(name, f"One for each value of {name}"),
        help="Splitting by a site or a year tests whether the model generalises. That column is then no feature.",
        key=f"split-{key}",
        persist_state="session",
    )
    left, middle, right = st.columns(3)
    options: dict = {"persist_state": "session", "disabled": bool(split_by)}
    is_random = initial is not None and not default
    folds = left.number_input(
        "Number",
        2,
        MAX_FOLDS,
        initial.folds if initial and is_random else DEFAULT_FOLDS,
        key=scope_key("folds"),
        **options,
    )
    # Through the state, since only a field that starts empty can be emptied again.
    st.session_state.setdefault(scope_key("repeats"), initial and find_requested_repeats(dataset, initial))
    repeats = middle.number_input("Repeats", 1, 100, None, placeholder="Auto", key=scope_key("repeats"), **options)
    seed = right.number_input(
        "Seed", 0, 2**32 - 1, initial.seed if initial else 0, key=scope_key("seed"), persist_state="session"
    )
    common = {
        "seed": seed,
        "adjust_for": choose_adjustment(dataset, initial, key),
        "test_set": choose_test_set(dataset, initial, key),
    }
    if split_by == _HOLDOUT:
        return common | {"holdout": True}
    return common | ({"folds": folds, "repeats": repeats} if not split_by else {"split_by": split_by})
