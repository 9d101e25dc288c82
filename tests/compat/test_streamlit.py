from streamlit.testing.v1 import AppTest

from pages.compat import is_in_script_run

SCRIPT = """
import streamlit as st
from pages.compat import Container, is_in_script_run

st.session_state["is_container"] = isinstance(st.container(), Container)
st.session_state["in_script"] = is_in_script_run()
st.button("Run", on_click=lambda: st.session_state.update(in_callback=is_in_script_run()))
"""


def test_script_run_is_detected_only_in_pages_and_callbacks():
    app = AppTest.from_string(SCRIPT, default_timeout=60).run()
    app.button[0].click().run()
    assert app.session_state["is_container"]
    assert app.session_state["in_script"]
    assert app.session_state["in_callback"]
    assert not is_in_script_run()
