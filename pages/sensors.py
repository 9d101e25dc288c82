"""How a device with a few temperature sensors would do in place of the camera."""

import streamlit as st

from dxlab.sensors.readings import holds_temperatures
from pages.components import cards, sensor_views, session

study = session.get_current_study()
headline = st.container()
views = {
    "On your thermograms": sensor_views.show_thermogram_view,
    "On simulated tumours": sensor_views.show_simulation_view,
}
device = sensor_views.choose_device(study if study and holds_temperatures(study.dataset) else None)
cards.show_tabs(views, headline, device, key="sensors-view")
