"""Each feature's seconds through the dashboard, the command line and Python, with the peak memory of each way."""

import json
import os
import sys
import tempfile
from functools import partial
from pathlib import Path

import dxlab
from benchmarks.speed import inputs
from benchmarks.speed.browser import open_dashboard
from benchmarks.timing import ROOT, PeakMemory, time_call, time_process
from dxlab.execution.executor import close_shared_pool
from dxlab.simulation.cells import TUMOUR

_table = partial(inputs.write_table, has_ids=True)
INPUTS = {
    "100x20": partial(_table, rows=100),
    "1000x20": partial(_table, rows=1_000),
    "10000x20": partial(_table, rows=10_000),
    "100000x20": partial(_table, rows=100_000),
    "200x500": partial(_table, rows=200, columns=500),
    "200x5000": partial(_table, rows=200, columns=5_000),
    "112-thermograms": partial(inputs.write_matrices, count=112, frames=2),
    "1120-thermograms": partial(inputs.write_matrices, count=1_120),
    "1500-cells": partial(inputs.write_cells, count=1_500),
    "15000-cells": partial(inputs.write_cells, count=15_000),
}
_TENFOLD = [(0, 1), (1, 2), (2, 3), (4, 5), (6, 7), (8, 9)]  # among the inputs
_MAX_GROWTH = 12
_EPOCHS = 1  # an epoch shows a network's speed, and its default number would take hours here
_WAYS = ("dashboard", "command line", "Python")
_TRIALS = 20
_EXPLAINED_IMAGES = 12


def _get_positive_class(path):
    return TUMOUR if "cells" in path.name else None


def time_dashboard(path, folder):
    with open_dashboard(folder) as tab, PeakMemory(tab.server.process.pid) as memory:
        is_table, seconds = path.suffix == ".csv", {}
        if is_table:
            seconds["Load"] = tab.upload_file(path, "Train with defaults")
        else:
            tab.page.get_by_text("Images in a folder").click()
            seconds["Load"] = tab.type_value("type the path", path, "Train with defaults")
        if _get_positive_class(path):
            tab.page.get_by_role("combobox", name="Positive").click()
            tab.press_button(_get_positive_class(path), role="option")
            tab.page.keyboard.press("Escape")
        seconds["Explore"] = tab.open_page("Explore")
        tab.open_page("Train")
        if not is_table:
            tab.page.get_by_text("Models and validation").click()
            tab.type_value("Epochs, at most", _EPOCHS)
        seconds["Train"] = tab.train_study("models")
        seconds |= {title: tab.open_page(title) for title in ("Results", "Threshold", "Explain")}
        tab.open_page("Predict")
        tab.press_button("A file of patients" if is_table else "Many images", role="tab")
        new = tab.page.locator("[data-testid=stTabs] input[type=file]").first
        if path.is_file():
            seconds["Predict"] = tab.time_until_paint(lambda: new.set_input_files(path), "other columns")
        else:
            tab.page.get_by_text("A folder, or a path").click()
            seconds["Predict"] = tab.type_value("type the path", path, "other columns")
        if "thermograms" in path.name:
            tab.open_page("Sensors")
            seconds["Sensors"] = tab.press_button("Score the sensors", "Held-out scores")
        tab.open_page("Audit")
        seconds["Audit"] = tab.press_button("Run the audit", "Audit again")
        if is_table:
            tab.open_page("Tune")
            tab.type_value("Trials", _TRIALS)
            seconds["Tune"] = tab.train_study("Start the search")
            tab.open_page("Combine")
            tab.page.get_by_role("combobox", name="Tests").click()
            tab.time_until_paint(tab.page.get_by_role("option").last.click, "common folds")
            tab.page.keyboard.press("Escape")
            seconds["Combine"] = tab.press_button("Train on common folds", "Alone and together")
    return seconds, memory.peak


def time_command_line(path, folder):
    roles = ["--positive", _get_positive_class(path)] * bool(_get_positive_class(path))
    commands = {
        "Load": ["check", path, *roles],
        "Train": ["train", path, *roles, *["--epochs", str(_EPOCHS)] * (path.suffix != ".csv"), "--out", "study"],
        "Predict": ["predict", "study/model.zip", path, "--out", "scored.csv"],
        "Report": ["report", "study", "--out", "report.html"],
        "ONNX": ["export", "study", "--out", "model.onnx"],
        "Audit": ["audit", "study"],
    }
    if "thermograms" in path.name:
        commands["Sensors"] = ["sensors", "study"]
    if path.suffix == ".csv":
        commands["Tune"] = ["train", path, "--models", "xgboost", "--tune", str(_TRIALS), "--out", "tuned"]
        commands["Combine"] = ["combine", "study", "tuned"]
    with PeakMemory(os.getpid(), children_only=True) as memory:
        seconds = {
            name: time_process([sys.executable, "-m", "dxlab", *words], folder)[0] for name, words in commands.items()
        }
    return seconds, memory.peak


def time_python_api(path, folder):
    with PeakMemory(os.getpid(), children_only=True) as memory:
        printed = time_process([sys.executable, "-m", __name__, path], ROOT)[1]
    return json.loads(printed.splitlines()[-1]), memory.peak


def _time_in_process(path):
    seconds, is_table = {}, path.suffix == ".csv"
    seconds["Load"], dataset = time_call(lambda: dxlab.load(path, positive=_get_positive_class(path)))
    seconds["Train"], study = time_call(lambda: dxlab.train(dataset, epochs=None if is_table else _EPOCHS))
    if is_table:
        seconds["Explain"] = time_call(study.explain)[0]
    else:
        images = [record.read_raw() for record in dataset.inputs.records[:_EXPLAINED_IMAGES]]
        seconds["Explain"] = time_call(study.model().grad_cam, images)[0]
    seconds["Predict"] = time_call(lambda: study.model().predict_proba(path))[0]
    if "thermograms" in path.name:
        seconds["Sensors"] = time_call(dxlab.sensor_curve, study)[0]
    seconds["Audit"] = time_call(dxlab.audit, study)[0]
    if is_table:
        seconds["Tune"], tuned = time_call(dxlab.train, dataset, models="xgboost", tune=_TRIALS)
        seconds["Combine"] = time_call(dxlab.combine, [study, tuned])[0]
    return seconds


def measure_interfaces(name, folder):
    """Each way has a workspace of its own, so that none finds the images in another's cache."""
    close_shared_pool()
    path = folder / (f"{name}.csv" if "x" in name else f"{name}.zip" if "cells" in name else name)
    INPUTS[name](path)
    results = []
    for way in (time_dashboard, time_command_line, time_python_api):
        with tempfile.TemporaryDirectory(dir=folder) as own:
            os.environ["DXLAB_WORKSPACE"] = str(Path(own) / "studies")
            seconds, peak = way(path, Path(own))
        results.append(seconds | {"Peak memory, GB": peak / 1e9})
        print(name, way.__name__, {step: round(value, 2) for step, value in results[-1].items()}, file=sys.stderr)
    return results


def format_timings(timings):
    lines = ["| Way | Step | " + " | ".join(timings) + " |", "| --- " * (len(timings) + 2) + "|"]
    for index, way in enumerate(_WAYS):
        for step in sorted(
            dict.fromkeys(s for each in timings.values() for s in each[index]), key=lambda s: "memory" in s
        ):
            values = (each[index].get(step) for each in timings.values())
            cells = ["n/a" if value is None else f"{value:.{1 if value < 10 else 0}f}" for value in values]
            lines.append(f"| {way} | {step} | " + " | ".join(cells) + " |")
    return "\n".join(lines)


def format_growth(timings):
    """The steps that grow most when the data grows tenfold."""
    names = list(INPUTS)
    ratios = [
        (large[step] / small[step], f"{step} ({way}), {names[low]} to {names[high]}")
        for low, high in _TENFOLD
        if {names[low], names[high]} <= timings.keys()
        for way, small, large in zip(_WAYS, timings[names[low]], timings[names[high]], strict=True)
        for step in small.keys() & large.keys()
    ]
    return "\n".join(
        f"{ratio:.1f}×, {'met' if ratio <= _MAX_GROWTH else '**missed**'}: {what}"
        for index, (ratio, what) in enumerate(sorted(ratios, reverse=True))
        if index < 3 or ratio > _MAX_GROWTH
    )


if __name__ == "__main__":
    print(json.dumps(_time_in_process(Path(sys.argv[1]))))
