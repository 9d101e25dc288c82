"""A seeded random walk through the pages, on simulated data whose names hold Markdown, HTML and formulas."""

import json
import random
import re
import shutil

import dxlab
from dxlab.services.study_list import list_studies
from dxlab.simulation.thermograms import simulate_thermograms
from dxlab.utils.workspace import get_workspace
from pages.components.navigation import PAGE_TITLES
from tests.pages.visitor import Visitor
from tests.simulated import make_clinic_table, write_files

TRAP = "**trap**<a href=x>"
NAMES = ("alfa", "bravo", "charlie")
# These reach the network or another machine, or replace the data with some that has none of the names.
_NOT_PRESSED = re.compile(r"^example-|Download \d|onnect")
_WIDGETS = ("button", "selectbox", "multiselect", "toggle", "slider", "number_input", "button_group", "radio", "tab")
_MARKDOWN_FIELDS = {"body", "label", "help", "text", "caption", "title", "content"}


def write_edge_case_files(folder):
    """Each file's name, columns and classes hold its own word."""
    files = {}
    for word, classes in zip(NAMES, (("no", "yes"), ("a", "b", "c")), strict=False):
        table = make_clinic_table(30, classes=[f"={word} {TRAP} {each}" for each in classes], seed=len(classes))
        table["diagnosis"] = table["diagnosis"].replace(f"={word} {TRAP} no", "healthy")
        table["Therapy"] += f" {word} {TRAP}"
        table["patient_id"] = f"{word}{TRAP}" + table["patient_id"]
        names = {name: f"={word} {TRAP} {name}" for name in table.columns[1:-1]}
        files[word] = folder / f"{word} {TRAP}.csv"
        table.rename(columns=names).to_csv(files[word], index=False)
    images = simulate_thermograms(12, 1, diameter_mm=(30, 40), cover_mm=(1.5, 3)).encode_files()
    renamed = {name.replace("sick/", f"={NAMES[2]} {TRAP}/"): content for name, content in images}
    return files | {NAMES[2]: write_files(folder / f"{NAMES[2]} {TRAP}.zip", renamed)}


def train_edge_case_studies(files, folder):
    for word, path in files.items():
        models = "logistic" if word == NAMES[2] else "logistic,tree"
        dxlab.train(dxlab.load(path), models=models, folds=3, repeats=1, out=folder / word)
    return folder


def run_random_walk(seed, steps, files, studies):
    """In an empty workspace. Raises at a traceback, at markup that got through, or at a mix of two data sets."""
    shutil.copytree(studies, get_workspace(), dirs_exist_ok=True)
    rng, visitor, page, trail = random.Random(seed), Visitor(), "data", []
    try:
        for _ in range(steps):
            choice = rng.random()
            if choice < 0.3 or not (widgets := _list_enabled_widgets(visitor.app)):
                page, opened = rng.choice(PAGE_TITLES).lower(), list_studies()
                study = rng.choice(opened) if opened and rng.random() < 0.4 else None
                trail.append(f"go to {page}, {study}")
                visitor.open_page(page, study)
            elif choice < 0.4:
                page, path = "data", files[rng.choice(NAMES)]
                trail.append(f"load {path.name}")
                if not visitor.open_page(page).app.file_uploader or any(
                    "Load other" in b.label for b in visitor.app.button
                ):
                    visitor.click("Load other data")
                visitor.upload(path.name, path.read_bytes())
            else:
                kind, widget = rng.choice(widgets)
                trail.append(f"{kind} {widget.label!r}")
                _operate_widget(kind, widget, visitor.app, rng)
                visitor.run()
            _check_page(visitor.app)
            if rng.random() < 0.3:
                _stop_jobs()
    except Exception as error:
        error.add_note(f"Seed {seed}: " + "; ".join(trail[-8:]))
        raise
    finally:
        _stop_jobs()


def _stop_jobs():
    for study in list_studies():
        study.cancel()
        study.cancel_audit()


def _list_enabled_widgets(app):
    return [
        (kind, each)
        for kind in _WIDGETS
        for each in app.main.get(kind)
        if not getattr(each.proto, "disabled", False)
        and not _NOT_PRESSED.search(f"{getattr(each, 'key', '')} {each.label}")
    ]


def _operate_widget(kind, widget, app, rng):
    if kind == "tab":
        for block in _iter_nodes(app.main):
            if any(child is widget for child in getattr(block, "children", {}).values()):
                app.session_state[block.proto.tab_container.id.split("-", 2)[2]] = widget.label
    elif kind == "button":
        widget.click()
    elif kind == "toggle":
        widget.set_value(not widget.value)
    elif kind in ("slider", "number_input"):
        low, high = (widget.min, widget.max) if widget.min is not None and widget.max is not None else (-1e3, 1e3)
        value = rng.choice(
            [
                low,
                min(high, low + widget.step),
                min(high, low + 3 * widget.step),
                rng.uniform(low, min(high, low + 100)),
            ]
        )
        widget.set_value(round(value) if widget.proto.data_type == 0 else float(value))
    elif widget.options:
        _select_option(kind, widget, app, rng)


def _select_option(kind, widget, app, rng):
    """By its label, as a browser does; AppTest's own setters want the value behind it."""
    labels = [getattr(each, "content", each) for each in widget.options]
    is_many = kind == "multiselect" or (kind == "button_group" and widget.proto.click_mode == 1)
    chosen = rng.sample(labels, rng.randint(0, min(3, len(labels)))) if is_many else rng.choice(labels)
    facts = app._session_state._state._new_widget_state.widget_metadata[widget.id]
    widget.set_value(facts.deserializer([chosen] if kind == "button_group" and not is_many else chosen))


def _iter_nodes(node):
    yield node
    for child in getattr(node, "children", {}).values():
        yield from _iter_nodes(child)


def _check_page(app):
    seen = " ".join(each.value for each in app.sidebar.markdown)
    for node in _iter_nodes(app.main):
        if node.type == "plotly_chart":
            text = json.dumps(json.loads(node.proto.spec))
            assert "<a href=" not in text, f"a link in the chart {node.proto.id}"
            seen += re.sub(r'"(bdata|source)": "[^"]*"', "", text)
        elif getattr(node, "proto", None) is not None:
            for text in _iter_markdown(node.proto):
                assert "<a href=" not in text and ("**trap" not in text or node.type == "html"), (
                    f"markup in a {node.type}: {text}"
                )
                seen += f" {text}" * (node.type != "error")
            seen += node.value.to_csv() if node.type == "dataframe" else ""
    words = [word for word in NAMES if word in seen]
    title = app.title[0].value
    is_first_screen = title == "Data" and not any("Load other" in button.label for button in app.button)
    lists_datasets = is_first_screen or title in ("Studies", "Combine")
    assert len(words) < 2 or lists_datasets, f"{words} on {title}"


def _iter_markdown(message):
    for field, value in message.ListFields():
        for each in value if field.is_repeated else [value]:
            if isinstance(each, str) and field.name in _MARKDOWN_FIELDS:
                yield each
            elif hasattr(each, "ListFields"):
                yield from _iter_markdown(each)
