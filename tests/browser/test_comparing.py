from playwright.sync_api import expect

from dxlab.services.study_list import list_studies
from tests.browser.driving import open_page, upload_file, wait_for_script_run
from tests.simulated import make_clinic_table


def test_explore_table_then_monitor_cancel_and_resume_search(server, page, tmp_path):
    make_clinic_table().to_csv(tmp_path / "clinic.csv", index=False)
    page.goto(server.url)
    upload_file(page, tmp_path / "clinic.csv")
    expect(page.get_by_text("90 samples from 45 patients")).to_be_visible()

    open_page(page, "Explore")
    page.get_by_role("tab", name="Projections").click()
    page.get_by_role("radio", name="t-SNE").click()
    expect(page.get_by_text("t-SNE 2")).to_be_visible()
    expect(page.locator(".js-plotly-plot .scatterlayer .point")).to_have_count(90)

    open_page(page, "Tune")
    page.get_by_role("spinbutton", name="Trials").fill("120")
    page.get_by_role("spinbutton", name="Trials").press("Enter")
    wait_for_script_run(page)
    page.get_by_role("button", name="Start the search").first.click()
    expect(page.get_by_text("Loss by trial")).to_be_visible()
    page.get_by_role("button", name="Cancel").click()
    page.get_by_role("button", name="Resume").click()
    expect(page.get_by_text("Gain from tuning")).to_be_visible()
    (study,) = list_studies()
    assert len(study.trials("xgboost")) == 120
    expect(page.get_by_text(f"{study.summary['tuning']['models'][0]['search_auc']:.3f}").first).to_be_visible()
