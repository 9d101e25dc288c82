import numpy as np
from playwright.sync_api import expect

import dxlab
from dxlab.services.study_list import list_studies
from tests.browser.driving import download_file, open_page, upload_file, wait_for_script_run


def test_image_workflow_from_zip_upload_to_network_download(server, page, thermogram_zip, tmp_path):
    page.goto(server.url)
    upload_file(page, thermogram_zip)
    expect(page.get_by_text("80 thermograms in °C from 40 patients")).to_be_visible()

    open_page(page, "Train")
    expect(page.get_by_text("Before and after")).to_be_visible()
    expect(page.get_by_text("GB in use")).to_be_visible()
    page.get_by_text("Models and validation").click()
    page.get_by_label("Epochs, at most").fill("4")
    page.get_by_label("Epochs, at most").press("Enter")
    wait_for_script_run(page)
    page.get_by_role("spinbutton", name="Number").fill("2")
    page.get_by_role("spinbutton", name="Number").press("Enter")
    wait_for_script_run(page)
    page.get_by_role("button", name="Train 5 models").click()
    expect(page.get_by_text("images a second")).to_be_visible()
    expect(page.get_by_text("Loss by epoch")).to_be_visible()
    page.get_by_role("button", name="See the results").click()
    page.get_by_role("button", name="Export").click()
    model = dxlab.load_model(download_file(page, "Download model", tmp_path / "model.zip"))
    page.keyboard.press("Escape")

    open_page(page, "Explain")
    expect(page.get_by_text("Mean maps")).to_be_visible()
    expected = list_studies()[0].model().predict_proba(thermogram_zip)
    np.testing.assert_allclose(model.predict_proba(thermogram_zip), expected, atol=1e-9)
