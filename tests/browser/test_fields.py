import numpy as np
import pandas as pd
from playwright.sync_api import expect

from dxlab.simulation.cells import encode_files, simulate_cells
from dxlab.simulation.fields import compose_field
from tests.browser.driving import open_page, upload_file, wait_for_script_run
from tests.simulated import write_files


def test_zip_of_fields_gives_counts_by_donor(server, page, cell_study, tmp_path):
    cells, rng = list(simulate_cells(2, 40, side=40, seed=7)), np.random.default_rng(0)
    fields = [
        (
            cells[start][0],
            "fields",
            compose_field([cell for *_, cell in cells[start : start + 20]], (300, 400), 40, rng)[0],
        )
        for start in range(0, 80, 20)
    ]
    archive = write_files(tmp_path / "fields.zip", encode_files(fields))
    (tmp_path / "model.zip").write_bytes((model := cell_study.model("additive_intensity")).to_bytes())
    page.goto(server.url)
    open_page(page, "Predict")
    upload_file(page, tmp_path / "model.zip")
    page.get_by_role("tab", name="Many images").click()
    wait_for_script_run(page)
    page.get_by_test_id("stFileUploader").filter(has_text="whole fields").locator("input").set_input_files(archive)
    expect(page.get_by_text("in 4 fields")).to_be_visible()

    page.locator(".scatterlayer .point").first.click(force=True)
    batch = model.predict_batch(archive).table
    first_field = batch[batch["field"] == batch["field"][0]]
    clicked = first_field.loc[first_field["predicted_class"].fillna("no decision").sort_values(kind="stable").index[0]]
    expect(page.get_by_text(f"Cell at x {clicked['x']}, y {clicked['y']}")).to_be_visible()

    with page.expect_download() as started:
        page.get_by_role("button", name="CSV").first.click()
    donors, expected = pd.read_csv(started.value.path()), model.predict_patients(archive)
    assert donors["patient"].tolist() == ["donor01", "donor02"]
    assert donors["positive_count"].tolist() == expected["positive_count"].tolist()
