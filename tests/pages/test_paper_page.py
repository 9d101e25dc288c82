import pytest

import dxlab
from dxlab.services.study_list import list_studies
from tests.simulated import make_marker_table
from tests.waiting import wait_until


@pytest.mark.usefixtures("without_reports")
def test_paper_page_adds_a_baseline_and_shows_a_saved_validation(visitor, workspace):
    study = dxlab.train(dxlab.load(make_marker_table()), models="logistic,points", repeats=1, out=workspace / "first")
    study.label_features({"marker": "Troponin [ng/L]"})
    assert "calibration slope" in visitor.open_page("paper", study).text and visitor.charts == 3
    expected = {
        "Participants": "Riley",
        "Compare": "auto (ensemble) is",
        "Single markers": "Troponin",
        "Printable models": "exp(",
    }
    for tab, text in expected.items():
        assert text in visitor.select_tab("paper-view", tab).text
    assert "depends most on Troponin" in visitor.open_page("explain", study).text

    visitor.open_page("predict", study).select_tab("predict-view-table", "A file of patients")
    visitor.app.session_state["predict-view-table"] = "A file of patients"
    uploader = visitor.find_widget("file_uploader", "A table with")
    uploader.upload("site.csv", make_marker_table(3, "OTHER").to_csv(index=False).encode())
    visitor.run().select_tab("predict-view-table", "A file of patients").click("Save with the study")
    assert "240 new patients" in visitor.open_page("paper", study).select_tab("paper-view", "External").text

    visitor.select_tab("paper-view", "Added value").set("multiselect", "Baseline", ["age"])
    visitor.select_tab("paper-view", "Added value").click("Train and compare")
    (second,) = (each for each in list_studies() if each.id != study.id)
    wait_until(lambda: second.status.state == "done")
    assert "against age alone" in visitor.open_page("paper", second).text
