"""Where the Data page gets its data: an upload, a folder or an example."""

from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn

import streamlit as st

from dxlab.io.detection import are_tables, is_table
from dxlab.services.example_studies import EXAMPLE_STUDIES
from dxlab.services.examples import EXAMPLES, Example
from dxlab.utils.errors import InputError
from dxlab.utils.workspace import is_owner
from pages.components import session
from pages.components.example_studies import offer_drafts, offer_example_studies, preload_charts
from pages.components.read_options import TableFiles
from pages.components.text import parse_typed_path, show_error
from pages.modalities.image.source import read_image_path, read_uploaded_images
from pages.modalities.table.source import TableSource, offer_corrections, use_table


def _use_new_table(files: TableFiles) -> None:
    try:
        use_table(files)
    except InputError as error:
        show_error(error)
        offer_corrections(files, None, key=files.name, is_open=True)


def _use_images(uploads: list[tuple[str, bytes]], name: str, **proposals: Any) -> NoReturn:
    session.use_source(read_uploaded_images(uploads, name, **proposals))


def _use_uploads(uploads: list[tuple[str, bytes]]) -> None:
    if are_tables(uploads):
        data, *labels = sorted(uploads, key=lambda upload: -len(upload[1]))
        return _use_new_table(TableFiles(*data, next(iter(labels), None)))
    name = uploads[0][0]
    if len(uploads) > 1:
        name = name.split("/")[0] if "/" in name else f"{name} and {len(uploads) - 1:,} more"
    _use_images(uploads, name)


def _use_path(typed: str) -> None:
    path = parse_typed_path(typed)
    if path.is_file() and is_table(path):
        return _use_new_table(TableFiles(path.name, path.resolve()))
    session.use_source(read_image_path(path))


def _use_example(example: Example) -> NoReturn:
    with st.spinner("Loading…"):
        table = example.fetch_table()
    session.use_source(TableSource(table))


def _use_simulation() -> NoReturn:
    from dxlab.simulation.thermograms import NAME, simulate_thermograms

    with st.spinner("Solving the heat equation…"):
        files = list(simulate_thermograms().encode_files())
    _use_images(files, NAME)


def _use_cooling_test() -> NoReturn:
    from dxlab.simulation.thermograms import COOLING_NAME, simulate_thermograms

    with st.spinner("Solving the heat equation over time…"):
        files = list(simulate_thermograms(56, 20, is_cooling_test=True).encode_files())
    _use_images(files, COOLING_NAME, is_by_patient=True)


def _use_simulated_cells() -> NoReturn:
    from dxlab.simulation import cells

    with st.spinner("Drawing the cells…"):
        files = list(cells.encode_files(cells.simulate_cells()))
    _use_images(files, cells.NAME, positive=(cells.TUMOUR,))


def choose_source() -> None:
    uploads = st.file_uploader(
        "A table (CSV, Excel, SPSS, Stata or Parquet), or images, DICOM too (a zip, or many files)",
        accept_multiple_files=True,
    )
    with st.expander("Images in a folder", type="compact"):
        uploads = uploads or st.file_uploader("Upload a folder", accept_multiple_files="directory")
        typed = ""
        if is_owner():  # a shared server's visitors may not name its files
            typed = st.text_input("Or, quicker for gigabytes, type the path of a folder or file on this machine")
    outcome = st.container()
    offer_drafts()
    offer_example_studies()
    st.markdown("**Or start from example data**, and train it yourself:")
    action = _choose_example()
    if action is None and uploads:
        action = partial(_use_uploads, [(upload.name, upload.getvalue()) for upload in uploads])
    if action is None and typed:
        action = partial(_use_path, typed)
    if action is not None:
        with outcome:
            try:
                action()
            except InputError as error:
                show_error(error)
    preload_charts()


def _choose_example() -> Callable[[], None] | None:
    offers: dict[str, tuple[str, str, Callable[[], None]]] = {
        key: (each.title, f"{each.summary} {each.credit}.", partial(_use_example, each))
        for key, each in EXAMPLES.items()
    }
    simulations = {
        "simulated": (EXAMPLE_STUDIES["thermograms"], _use_simulation),
        "cells": (EXAMPLE_STUDIES["cells"], _use_simulated_cells),
    }
    offers |= {key: (each.title, each.summary, action) for key, (each, action) in simulations.items()}
    description = "56 simulated women, 20 frames each as the skin rewarms. One answer for each woman."
    offers["cooling"] = ("Simulated cooling test", description, _use_cooling_test)
    chosen, grid = None, st.grid(3, min_column_width=240)
    for key, (title, description, action) in offers.items():
        is_remote = key in EXAMPLES and EXAMPLES[key].url is not None
        label, icon = (f"{title} (from UCI)", "cloud_download") if is_remote else (title, "play_arrow")
        if grid.button(label, f"example-{key}", description, icon=f":material/{icon}:", width="stretch"):
            chosen = action
    return chosen
