"""Every use of Streamlit's internals. `tests/compat/test_streamlit.py` shows when an upgrade breaks one."""

from streamlit.delta_generator import DeltaGenerator
from streamlit.runtime.scriptrunner import get_script_run_ctx

Container = DeltaGenerator  # what `st.container` returns; `streamlit.typing` has no name for it


def is_in_script_run() -> bool:
    """Whether this thread runs a page or one of its callbacks."""
    return get_script_run_ctx(suppress_warning=True) is not None


def list_persistent_widget_keys() -> list[str]:
    """The keys of this session's widgets that have `persist_state="session"`."""
    context = get_script_run_ctx()
    assert context is not None
    state = context.session_state._state
    ids = {key: state.get_widget_id_from_key(key) for key in context.session_state.filtered_state}
    return [key for key, each in ids.items() if each and state._persist_tracker.scope_of(each) == "session"]
