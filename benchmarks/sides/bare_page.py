"""The least that a Streamlit page with a slider and a chart can be, twice over, so as to change between them."""

import numpy as np
import plotly.graph_objects as go
import streamlit as st


def show_page(title):
    st.title(title)
    threshold, x = st.slider("Threshold", 0.0, 1.0, 0.5), np.linspace(0, 1, 101)
    st.plotly_chart(go.Figure(go.Scatter(x=x, y=x ** (threshold + 0.1))), key=title)


pages = [st.Page(lambda title=title: show_page(title), title=title, url_path=title) for title in ("First", "Second")]
st.navigation(pages).run()
