"""The targets for the pages themselves."""

import statistics

import dxlab
from benchmarks.speed import inputs
from benchmarks.speed.browser import open_dashboard
from benchmarks.speed.comparison import Comparison
from benchmarks.timing import ROOT
from dxlab.services.study_list import list_studies
from dxlab.utils.workspace import get_workspace
from pages.components.navigation import PAGE_TITLES

_BARE = "A bare page"
_PAGES = [title for title in PAGE_TITLES if title != "Sensors"]  # which a table does not have


def _measure_median(action, times=5):
    return statistics.median(action() for _ in range(times))


def _time_page_changes(tab, titles, rounds=3):
    """After a first round, which computes what each page keeps."""
    seconds = [[tab.open_page(title) for title in titles] for _ in range(rounds + 1)][1:]
    return dict(zip(titles, map(statistics.median, zip(*seconds, strict=True)), strict=True))


def compare_with_bare_page(data, folder):
    dxlab.train(dxlab.load(inputs.make_table(100, 10)), repeats=1, out=get_workspace() / "100")
    dxlab.train(
        dxlab.load(inputs.make_table(200, 10)), models="logistic", out=get_workspace() / "second"
    )  # for Combine
    with open_dashboard(folder, app=ROOT / "benchmarks" / "sides" / "bare_page.py") as tab:
        first = _measure_median(tab.visit_path)
        change = statistics.mean(_time_page_changes(tab, ["Second", "First"]).values())
    with open_dashboard(folder) as tab:
        yield Comparison("The first screen", _BARE, first, _measure_median(tab.visit_path), within=1.5)
        tab.visit_path("threshold?study=100")
        idle = _time_page_changes(tab, _PAGES)
        for is_slow in (False, True):
            if some := {title: each for title, each in idle.items() if (each > 2 * change) == is_slow}:
                note = ", ".join(f"{title} {each:.2f}" for title, each in some.items())
                yield Comparison(
                    f"Changing page, the slowest of {len(some)}", _BARE, change, max(some.values()), within=2, note=note
                )

        tab.open_page("Tune")
        tab.type_value("Trials", 20_000)
        tab.page.get_by_role("button", name="Start the search").click()
        tab.page.get_by_role("button", name="Cancel").wait_for()
        tab.visit_path("threshold?study=100")
        busy = _time_page_changes(tab, _PAGES, 1)
        assert any(study.status.state == "running" for study in list_studies())
        worst = max(busy, key=lambda title: busy[title] / idle[title])
        work = "The worst page, while a job fills both cores"
        yield Comparison(work, "Itself, idle", idle[worst], busy[worst], within=3, note=worst)
