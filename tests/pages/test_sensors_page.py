import pytest

import dxlab
from dxlab.models import registry
from dxlab.sensors.detection import Detection
from pages.components import sensor_views
from tests.waiting import wait_until


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setitem(registry.DEFAULT_MODELS, "table", ("logistic",))
    monkeypatch.setattr(sensor_views, "Detection", lambda device, specificity: Detection(device, specificity, 20))


def test_sensors_page_goes_from_empty_state_to_score_curve(visitor, thermogram_zip):
    assert "none are open" in visitor.open_page("sensors").text
    visitor.open_page("data").upload("simulated.zip", thermogram_zip.read_bytes()).open_page("sensors")
    assert "Finish a study" in visitor.text and visitor.app.dataframe[0].value.shape == (80, 32)
    visitor.open_page("sensors", dxlab.train(dxlab.load(thermogram_zip), models="logistic")).click("Score the sensors")
    wait_until(lambda: "24 sensors with 0.1 °C of noise reach an AUC" in visitor.run().text)
    assert visitor.charts == 2 and len(visitor.app.dataframe[0].value) == 9
    assert "48 sensors with 0.1 °C of noise reach" in visitor.set("number_input", "Sensors", 48).text
    assert "is left with 48 sensors with 0.5 °C" in visitor.set("number_input", "Noise", 0.5).text


def test_tumour_simulation_runs_without_dataset(visitor):
    visitor.open_page("sensors").select_tab("sensors-view", "On simulated tumours").click("Simulate")
    wait_until(lambda: "cannot be seen" in visitor.run().text)
    assert visitor.charts == 1 and "false positives" in visitor.app.dataframe[0].value["Camera"][0]
