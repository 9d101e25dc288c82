"""Milliseconds from a pointer move to the painted numbers: python -m benchmarks.what_if [--before CHECKOUT]

CHECKOUT is a clone of version 0.5.0, whose Threshold page answers from the server once the slider is released.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager, nullcontext
from pathlib import Path

import numpy as np
import psutil

from benchmarks.speed import inputs
from benchmarks.speed.browser import open_dashboard
from benchmarks.timing import ROOT
from tests.waiting import wait_until

# A task that is posted from an animation frame runs once that frame is painted.
_WATCH_MOVES = """() => {
  const sentence = document.getElementById("what-if-sentence");
  window.latencies = [];
  addEventListener("pointermove", event => {
    const before = sentence.textContent, channel = new MessageChannel();
    channel.port1.onmessage = () =>
      before !== sentence.textContent && latencies.push(performance.now() - event.timeStamp);
    requestAnimationFrame(() => channel.port2.postMessage(0));
  }, true);
}"""
_SIZES = (100, 100_000)


def time_dragging(tab):
    page = tab.page
    page.get_by_text("the model finds").wait_for()
    page.evaluate(_WATCH_MOVES)
    for control in (page.get_by_role("slider").first, page.locator("[data-chart=histogram] .canvas")):
        box = control.bounding_box()
        page.mouse.move(box["x"] + box["width"] / 2, y := box["y"] + box["height"] / 2)
        page.mouse.down()
        for angle in np.linspace(0, 4 * np.pi, 120):
            page.mouse.move(box["x"] + box["width"] * (0.55 + 0.35 * np.sin(angle)), y)
        page.mouse.up()
    return page.evaluate("latencies")


def time_releasing(tab):
    """By keyboard, which counts as a release at each step."""
    tab.move_slider("Home")
    return [1000 * tab.move_slider(key) for key in ["PageUp"] * 9 + ["PageDown"] * 6]


@contextmanager
def run_search(directory):
    command = [sys.executable, "-m", "dxlab", "train", directory / "100.csv", "--models", "xgboost", "--tune", "100000"]
    with tempfile.TemporaryDirectory() as output_directory:
        job = subprocess.Popen(
            [*command, "--out", output_directory], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        try:
            wait_until(lambda: psutil.cpu_percent(3) > 95)
            yield
            assert job.poll() is None
        finally:
            job.terminate()  # a background shell ignores SIGINT
            job.wait()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--before", type=Path)
    sides = {"Today": (ROOT, time_dragging)}
    if before := parser.parse_args().before:
        sides = {"Before": (before.resolve(), time_releasing), **sides}
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        os.environ["DXLAB_WORKSPACE"] = name
        for title, (checkout, measure) in sides.items():
            os.environ["PYTHONPATH"] = os.pathsep.join(map(str, (checkout / "core", checkout)))
            for size in _SIZES:
                if not (directory / str(size)).exists():  # the earlier version trains, since both open its format
                    inputs.make_table(size, 10).to_csv(path := directory / f"{size}.csv", index=False)
                    command = ["train", path, "--models", "logistic", "--repeats", "1", "--out", directory / str(size)]
                    subprocess.run([sys.executable, "-m", "dxlab", *command], check=True, capture_output=True)
            with open_dashboard(directory, app=checkout / "app.py") as tab:
                for size, is_busy in ((100, False), (100_000, False), (100_000, True)):
                    with run_search(directory) if is_busy else nullcontext():
                        opening = tab.visit_path(f"threshold?study={size}")
                        tab.page.set_default_timeout(30_000)
                        times = measure(tab)
                    median, high = np.percentile(times, [50, 95])
                    load = "both cores busy" if is_busy else "idle"
                    print(
                        f"{title}, {size:,} predictions, {load}: median {median:.0f} ms, 95th percentile {high:.0f} ms "
                        f"over {len(times)} moves; the page opened in {opening:.1f} s",
                        flush=True,
                    )


if __name__ == "__main__":
    main()
