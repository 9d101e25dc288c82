"""The controls' values, saved in the workspace under the set-up that the URL names.

Every widget with `persist_state="session"` is saved. A key that holds the data source's token is a choice about the
data; those of a study are fixed when it starts.
"""

import re
import time
import zlib
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import streamlit as st

from dxlab.services import setups
from dxlab.services.publishing import list_visible_directories
from dxlab.utils.errors import InputError
from pages.compat import list_persistent_widget_keys

SOURCE = "source-record"  # the value from which the data source is read again
UNSAVED = "in-memory-only"  # part of the key of a widget that holds a new patient's data, which is never stored
_HOME = "home"  # the set-up of a URL that names none
_STATE_KEY = "saved-state"
_LOADED_KEYS = ("source", "dataset", "labelled", "labelled-table", "built")  # rebuilt from the saved values


@dataclass
class _State:
    name: str
    values: dict[str, Any] = field(default_factory=dict)
    written: dict[str, Any] = field(default_factory=dict)  # `values`, encoded, as last read or written
    origin: dict[str, Any] = field(default_factory=dict)  # the open study's choices about the data, encoded


def _encode_value(value: Any) -> Any:
    """JSON has no tuples, which are the values of range sliders and of some options."""
    if isinstance(value, tuple):
        return {"__tuple__": _encode_value(list(value))}
    if isinstance(value, list):
        return list(map(_encode_value, value))
    if isinstance(value, dict):
        return {key: _encode_value(each) for key, each in value.items()}
    return value.item() if isinstance(value, np.generic) else value


def _decode_value(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_decode_value, value))
    if not isinstance(value, dict):
        return value
    decoded = {key: _decode_value(each) for key, each in value.items()}
    return tuple(decoded["__tuple__"]) if "__tuple__" in decoded else decoded


def _get_state() -> _State:
    return st.session_state.setdefault(_STATE_KEY, _State(""))


def _get_requested_name() -> str:
    if (study := st.query_params.get("study")) in list_visible_directories():
        return setups.VIEW + study
    draft = st.query_params.get("setup", "")
    return setups.DRAFT + draft if re.fullmatch(r"[0-9a-f]{12}", draft) else _HOME


def get_value(key: str, default: Any = None) -> Any:
    return _get_state().values.get(key, default)


def set_value(key: str, value: Any) -> None:
    """Save a value that no widget holds, or change a widget's."""
    _get_state().values[key] = st.session_state[key] = value


def scope_key(key: str) -> str:
    """Return a widget key of this set-up alone. With an unchanged key, the browser would keep another's value."""
    return f"{key}-{_get_state().name}"


def compute_key(value: object) -> str:
    """Return a part of a widget key for `value`. Unlike `hash`, it is the same after a restart."""
    return f"{zlib.crc32(repr(value).encode()):08x}"


def restore_values() -> None:
    """Load the set-up that the URL names, unless it is this session's already. Call before any widget."""
    state, name = _get_state(), _get_requested_name()
    if state.name == name:
        save_values()  # now too, since a page that calls `st.stop` does not return
        return
    if not state.name:
        setups.sweep_setups()
    for key in (*state.values, *_LOADED_KEYS):
        st.session_state.pop(key, None)
    is_study = name.startswith(setups.VIEW)
    origin = _read_values(setups.ORIGIN + name.removeprefix(setups.VIEW)) if is_study else {}
    written = _read_values(name) | origin
    state = st.session_state[_STATE_KEY] = _State(name, _decode_value(written), written, origin)
    st.session_state.update(state.values)


def _read_values(name: str) -> dict[str, Any]:
    return (setups.read_setup(name) or {}).get("values", {})


def _write_values(name: str, values: dict[str, Any]) -> None:
    setups.write_setup(name, {"saved": time.time(), "values": values})


def _collect_values() -> dict[str, Any]:
    values = _get_state().values
    values |= {key: st.session_state[key] for key in list_persistent_widget_keys() if UNSAVED not in key}
    return _encode_value(values)


def _select_data_values(values: dict[str, Any]) -> dict[str, Any]:
    source = values.get(SOURCE)
    return {key: each for key, each in values.items() if source and (key == SOURCE or source["token"] in key)}


def save_values() -> None:
    state = _get_state()
    if (values := _collect_values()) == state.written or state.name != _get_requested_name():
        return
    fixed = _select_data_values(values) if state.name.startswith(setups.VIEW) else {}
    with suppress(OSError, InputError):  # the page still works on a full disk
        # Only this tab's changes replace saved values, so that another tab's stay.
        changes = {key: each for key, each in values.items() if key not in state.written or state.written[key] != each}
        merged = values | _read_values(state.name) | changes
        _write_values(state.name, {key: each for key, each in merged.items() if key not in fixed})
        state.written = values


def start_draft(*, keeps_values: bool) -> None:
    """Close the study, and name a draft in the URL: a new one, or the open one if its values are kept."""
    state = _get_state()
    _collect_values()
    if not keeps_values:
        for key in state.values:
            st.session_state.pop(key, None)
        state.values = {}
    if not (keeps_values and state.name.startswith(setups.DRAFT)):
        state = st.session_state[_STATE_KEY] = _State(setups.generate_draft_name(), state.values)
    kept = {"view": st.query_params["view"]} if "view" in st.query_params else {}
    st.query_params.from_dict({"setup": state.name.removeprefix(setups.DRAFT), **kept})  # one step of the history


def has_changed_data() -> bool:
    """Whether a choice about the data differs from the one that the open study was trained with."""
    values = _collect_values()
    return any(values.get(key) != each for key, each in _get_state().origin.items())


def save_origin(study_directory_name: str) -> None:
    """Fix the current choices about the data as those of a new study."""
    state = _get_state()
    save_values()
    if values := state.origin or _select_data_values(_collect_values()):
        _write_values(setups.ORIGIN + study_directory_name, values)


def reset_view(study_directory_name: str, *, keeps_results: bool) -> None:
    """Return that study's training controls to its settings. `keeps_results` leaves those of its other pages."""
    name = setups.VIEW + study_directory_name
    _write_values(name, {key: each for key, each in _read_values(name).items() if keeps_results and name not in key})
    if (state := _get_state()).name == name:
        state.name = _HOME  # so that the next run loads it again


def drop_loaded_data() -> None:
    for key in _LOADED_KEYS:
        st.session_state.pop(key, None)
