import shutil

import pytest
from playwright.sync_api import expect

import dxlab
from dxlab.metrics.scores import RATIOS, format_mean_count, format_score
from dxlab.results.operating_point import OperatingPoint
from tests.browser.driving import wait_for_script_run

# It fires no "change", so nothing reaches the server.
READ_AT_EACH_THRESHOLD = """(root, thresholds) => thresholds.map(threshold => {
  const slider = root.querySelector("[name=threshold-0]");
  if (threshold !== null) slider.value = threshold, slider.dispatchEvent(new Event("input"));
  const texts = [...root.querySelectorAll("[data-text]")].map(each => [each.dataset.text, each.textContent]);
  return {...Object.fromEntries(texts), sentence: document.getElementById("what-if-sentence").textContent};
})"""


def assert_shows_point(texts, point):
    assert texts["sentence"] == point.describe_counts()
    assert [texts[f"count-{row}-{column}"] for row in (0, 1) for column in (0, 2)] == list(
        map(format_mean_count, point.counts)
    )
    for name in RATIOS:
        value, low, high = (format_score(name, each) for each in point.scores[name])
        assert (texts[name], texts[f"{name}-interval"]) == (
            value,
            f"{low} to {high}" if value != "–" else "undefined here",
        )


def test_page_and_report_equal_python_and_follow_pointer_and_touch(server, page, study, workspace):
    study = dxlab.open_study(shutil.copytree(study.folder, workspace / "saved"))
    thresholds = [index / 100 for index in range(101)]
    goals = [dxlab.Goal(), *(dxlab.Goal("fixed", each) for each in thresholds)]
    points = [OperatingPoint.from_study(study, "auto", goal) for goal in goals]
    for url in ((study.folder / "report.html").as_uri(), f"{server.url}/threshold?study=saved"):
        page.goto(url)
        expect(page.locator("#what-if-sentence")).to_contain_text("Aiming for")
        root = page.locator("div.what-if")
        for texts, point in zip(root.evaluate(READ_AT_EACH_THRESHOLD, [None, *thresholds]), points, strict=True):
            assert_shows_point(texts, point)

    page.get_by_role("spinbutton", name="Prevalence").fill("2")
    (texts,) = root.evaluate(READ_AT_EACH_THRESHOLD, [0.3])
    held_out = study.predictions.query("model == 'auto'")
    false_rate, true_rate = (held_out["probability"] >= 0.3).groupby(held_out["label"]).mean()
    assert float(texts["ppv"][:-1]) == pytest.approx(200 * true_rate / (2 * true_rate + 98 * false_rate), abs=0.05)
    assert texts["recalled"].startswith(f"{round(980 * false_rate)} ")

    slider = page.get_by_role("slider", name="Threshold", exact=True)
    box = page.locator("[data-chart=histogram] .canvas").bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] + 30, box["y"] + 50, steps=3)
    expect(page.locator("#what-if-sentence")).to_contain_text("At a threshold of 1.00")  # before the release
    page.mouse.up()
    expect(page.get_by_text("Decisions that change")).to_be_visible()

    roc = page.locator("[data-chart=roc] .canvas")
    roc.scroll_into_view_if_needed()
    box = roc.bounding_box()
    touch = page.context.new_cdp_session(page)
    for kind, fraction in (("touchStart", 0.5), ("touchMove", 0.8), ("touchMove", 0.99), ("touchEnd", None)):
        points = [{"x": box["x"] + fraction * box["width"], "y": box["y"] + 12}] if fraction else []
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    expect(slider).to_have_attribute("aria-valuetext", "0.000: sensitivity 100%, specificity 0%")
    wait_for_script_run(page)
    page.get_by_role("button", name="Save with the model").click()
    expect(page.get_by_role("button", name="Saved with the model")).to_be_visible()
    assert study.model().threshold == 0
