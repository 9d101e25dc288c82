"""The dashboard's entry point: `streamlit run app.py`."""

from pathlib import Path

import streamlit as st

from pages.components import frame, navigation
from pages.server import setup

HERE = Path(__file__).parent


def main() -> None:
    # The icons go on the links: a page's own icon becomes the favicon, which would be fetched from Google.
    pages = {title: st.Page(HERE / "pages" / f"{title.lower()}.py", title=title) for title in navigation.PAGE_TITLES}
    frame.show_page(st.navigation(list(pages.values()), position="hidden"), pages, HERE / "assets")


setup.require_login_if_shared()
# A callable, so that a deep link to a cold server cannot bypass main() by way of pages/.
app = st.App(main, lifespan=setup.run_lifespan, middleware=setup.MIDDLEWARE, on_script_error=frame.handle_page_error)
