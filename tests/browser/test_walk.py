import http.client
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import psutil
from playwright.sync_api import expect

import dxlab
from dxlab.services.study_list import list_studies
from tests.browser.driving import download_file, open_page, upload_file, wait_for_script_run
from tests.simulated import make_clinic_table


def test_walk_from_upload_to_exported_model_survives_reload_after_each_step(server, page, tmp_path):
    make_clinic_table().to_csv(tmp_path / "clinic.csv", index=False)
    page.goto(server.url)

    def expect_after_reload(*texts):
        for is_reloaded in (False, True):
            for text in texts:
                expect(page.get_by_text(text).first).to_be_visible()
            if not is_reloaded:
                wait_for_script_run(page)
                page.reload()

    upload_file(page, tmp_path / "clinic.csv")
    expect_after_reload("90 samples from 45 patients, with 4 features")
    page.get_by_role("combobox", name="Ignored columns").fill("Age")
    page.get_by_role("option", name="Age", exact=True).click()
    expect_after_reload("with 3 features")

    open_page(page, "Train")
    page.get_by_text("Expand", exact=True).click()
    expect_after_reload("90 rows × 12 columns")
    page.get_by_text("Models and validation").click()
    page.get_by_label("Repeats").fill("6")
    page.get_by_label("Repeats").press("Enter")
    wait_for_script_run(page)
    page.reload()
    page.get_by_role("button", name="Train 14 models").click()
    expect(page.get_by_text("intervals, so far")).to_be_visible()
    expect_after_reload(re.compile(r"\d+ of 30 folds"), "90 rows × 12 columns")
    open_page(page, "Results")
    expect_after_reload("On new patients, expect an AUC")

    open_page(page, "Threshold")
    slider = page.get_by_role("slider", name="Threshold", exact=True)
    slider.press("Home")
    expect(page.get_by_text("finds 44 of the 44 sick samples")).to_be_visible()
    for _ in range(3):
        slider.press("PageUp")
    page.get_by_role("spinbutton", name="Prevalence").fill("0.04")
    page.keyboard.press("Enter")
    expect_after_reload("At a threshold of 0.30", "Of 100,000 people, 40 have the condition")
    page.get_by_role("button", name="Pin", exact=False).first.dblclick()
    page.get_by_role("tab", name="Decision curve").click()
    expect_after_reload("Pinned: ", "At a prevalence of 0.04%")
    page.get_by_role("button", name="Save with the model").click()
    expect_after_reload("Saved with the model")

    open_page(page, "Explain")
    expect(page.get_by_text("depends most on Glucose [mg/dL]")).to_be_visible()
    page.get_by_role("tab", name="One patient").click()
    (study,) = list_studies()
    expect_after_reload(f"probability of sick, {study.predictions['probability'][0]:.1%}")

    server.restart()
    page.goto(f"{server.url}/?study={study.folder.name}")
    expect(page.get_by_text("90 samples from 45 patients, with 3 features")).to_be_visible()
    page.goto(f"{server.url}/studies?study={study.folder.name}")
    expect(page.get_by_test_id("stSidebar").get_by_text("clinic.csv")).to_be_visible()  # drawn by app.py alone
    page.get_by_role("button", name="Export").click()
    download_file(page, "Download model", tmp_path / "model.zip")
    page.keyboard.press("Escape")
    assert len(pd.read_csv(download_file(page, "Download predictions", tmp_path / "held_out.csv"))) == 90 * 6 * 15

    subprocess.run(
        [sys.executable, "-m", "dxlab", "predict", "model.zip", "clinic.csv", "--out", "new.csv"],
        cwd=tmp_path,
        check=True,
    )
    scored = pd.read_csv(tmp_path / "new.csv")
    np.testing.assert_allclose(
        scored["probability"], study.model().predict_proba(make_clinic_table())[:, 1], atol=1e-12
    )
    assert (scored["decision"] == (scored["probability"] >= 0.3)).all()


def test_user_text_is_escaped_on_pages(server, page):
    image, link = "![x](http://127.0.0.1:9/x.png) :smile:", '<a href="http://127.0.0.1:9">y</a> **b** $x$'
    table = make_clinic_table(classes=("healthy", image)).rename(columns={"Glucose [mg/dL]": link})
    study = dxlab.train(dxlab.load(table), models="logistic", repeats=1, name=link)
    for name in ("train", "results", "threshold", "explain", "studies"):
        page.goto(f"{server.url}/{name}?study={study.folder.name}")
        page.locator(".js-plotly-plot, .what-if svg, [data-testid=stDataFrame]").first.wait_for()
        wait_for_script_run(page)
        text = page.locator("body").inner_text().replace("\u2060", "")
        assert link in text and (image in text or name in ("results", "studies"))
        assert page.locator("[href='http://127.0.0.1:9'], [src^='http://127.0.0.1:9/'], svg a, .katex").count() == 0


def test_server_accepts_only_local_requests(server):
    listening = [c.laddr.ip for c in psutil.Process(server.process.pid).net_connections() if c.status == "LISTEN"]
    assert listening == ["127.0.0.1"]
    upgrade = {
        "Connection": "Upgrade",
        "Upgrade": "websocket",
        "Sec-WebSocket-Version": "13",
        "Sec-WebSocket-Key": "A" * 22 + "==",
    }

    def get_status(path, headers):
        connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=60)
        connection.request("GET", path, headers=headers)
        return connection.getresponse().status

    assert get_status("/", {}) == 200
    assert get_status("/", {"Host": "other.example"}) == 400
    assert get_status("/_stcore/stream", upgrade | {"Origin": server.url}) == 101
    assert get_status("/_stcore/stream", upgrade | {"Origin": "http://other.example"}) == 403
    assert get_status("/_stcore/stream", upgrade | {"Host": "other.example"}) in (400, 403)
