from playwright.sync_api import expect

import dxlab
from tests.simulated import make_clinic_table

TRAP = "</script><img src=x onerror=document.title='run'>"


def test_report_slider_works_offline_and_names_are_escaped(page, tmp_path):
    table = make_clinic_table(classes=("healthy", TRAP)).rename(
        columns={"Age": f"<a href='https://example.org'>{TRAP}</a>"}
    )
    study = dxlab.train(dxlab.load(table), models="logistic", repeats=1, name=TRAP, out=tmp_path / "study")
    requests, errors = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.goto((study.folder / "report.html").as_uri())
    expect(page.locator(".js-plotly-plot")).to_have_count(8)
    scored = study.predictions.query("model == 'auto'")
    for step in (20, 70):
        page.get_by_role("slider", name="Threshold").fill(str(step / 100))
        called = scored[scored["probability"] >= step / 100]["label"]
        expect(page.locator("#what-if-sentence")).to_contain_text(f"finds {called.sum()} of the 44 {TRAP} samples")
        expect(page.locator("#what-if-sentence")).to_contain_text(f"false positive for {(called == 0).sum()} ")
    assert page.title().startswith(TRAP) and not page.locator("img, a").count()
    assert len(requests) == 1 and not errors
