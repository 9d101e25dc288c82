"""Seconds from an action in Chromium to the last frame that it changed."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.browser.driving import Server, upload_file

_WATCH = """
window.clock = {acted: 0, changed: 0, painted: 0};
for (const kind of ["pointerup", "keydown", "change"])
  addEventListener(kind, () => clock.acted ??= performance.now(), true);
new MutationObserver(changes => {
  // The spinner in the corner has a timer of its own, and so has the unseen copy of a table for screen readers.
  if (!changes.some(c => !c.target.closest || !c.target.closest("header, canvas"))) return;
  clock.changed = performance.now();
  requestAnimationFrame(() => setTimeout(() => clock.painted = performance.now()));
}).observe(document, {subtree: true, childList: true, characterData: true});
"""
_IS_DONE = """text => {
  const count = selector => document.querySelectorAll(selector).length;
  return clock.acted !== null && clock.painted > clock.acted && performance.now() - clock.changed > 500
    && count("[data-test-script-state=notRunning]") && !count("[data-testid=stSkeleton]")
    && count(".js-plotly-plot") >= count("[data-testid=stPlotlyChart]") && document.body.innerText.includes(text);
}"""


class Tab:
    def __init__(self, page, server):
        self.page, self.server = page, server

    def time_until_paint(self, action, text=""):
        self.page.evaluate("window.clock && (clock.acted = null)")
        action()
        self.page.wait_for_function(_IS_DONE, arg=text, polling=250)
        return self.page.evaluate("(clock.painted - clock.acted) / 1000")

    def visit_path(self, path="", text=""):
        return self.time_until_paint(lambda: self.page.goto(f"{self.server.url}/{path}"), text)

    def open_page(self, title, text=""):
        return self.time_until_paint(self.page.get_by_test_id("stSidebar").get_by_role("link", name=title).click, text)

    def press_button(self, label, text="", role="button"):
        return self.time_until_paint(self.page.get_by_role(role, name=label).first.click, text)

    def type_value(self, label, value, text=""):
        field = self.page.get_by_label(label).and_(self.page.locator("input")).first
        field.fill(str(value))
        return self.time_until_paint(lambda: field.press("Enter"), text)

    def upload_file(self, path, text):
        return self.time_until_paint(lambda: upload_file(self.page, path), text)

    def move_slider(self, key):
        return self.time_until_paint(lambda: self.page.get_by_role("slider").first.press(key))

    def train_study(self, label):
        before = self.page.url

        def start():
            self.page.get_by_role("button", name=label).first.click()
            self.page.wait_for_url(lambda url: url != before)

        return self.time_until_paint(start, "See the results")


@contextmanager
def open_dashboard(folder, **server_options):
    """On a server whose workers have started, as they do while a user looks for the file."""
    with Server(folder, **server_options) as server, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(
            viewport={"width": 1366, "height": 900}
        )
        page.set_default_timeout(600_000)
        page.add_init_script(_WATCH)
        tab = Tab(page, server)
        tab.visit_path()
        server.wait_until_idle()
        yield tab
