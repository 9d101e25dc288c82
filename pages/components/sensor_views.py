"""The Sensors page's two views: the open study's thermograms, and simulated tumours."""

from functools import lru_cache, partial

import pandas as pd
import streamlit as st

from dxlab.datasets.dataset import Dataset
from dxlab.datasets.schema import narrow_type
from dxlab.execution.executor import get_shared_pool
from dxlab.io.images.image_set import ImageSet
from dxlab.modalities.image.masking import find_breasts
from dxlab.plots.sensors import plot_sensor_layout
from dxlab.sensors.curve import Curve, get_sensors_directory
from dxlab.sensors.detection import PATIENTS, SPECIFICITY, Detection, get_simulation_directory
from dxlab.sensors.placement import locate_sites, select_sites
from dxlab.sensors.readings import MAX_NOISE, MAX_SENSORS, Device, holds_temperatures, sensor_table
from dxlab.sensors.sweep import Sweep, read_last_device
from dxlab.services.study import Study
from dxlab.services.study_list import is_own
from pages.compat import Container
from pages.components import cards, session
from pages.components.fragments import rerun_every
from pages.components.progress import show_job_progress
from pages.components.text import show_error, show_headline


def choose_device(study: Study | None) -> Device:
    """After a page reload, the default is the last device scored."""
    start = st.session_state.setdefault(
        "device", read_last_device(get_sensors_directory(study) if study else get_simulation_directory())
    )
    row = st.container(horizontal=True, gap="medium")
    sensors = row.number_input(
        "Sensors",
        2,
        MAX_SENSORS,
        start.sensors,
        2,
        help="Half lie on each breast.",
        key="sensors",
        persist_state="session",
        width=150,
    )
    noise = row.number_input(
        "Noise, °C",
        0.0,
        MAX_NOISE,
        float(start.noise),
        0.05,
        help="The standard deviation of one reading.",
        key="sensor-noise",
        persist_state="session",
        width=150,
    )
    return Device(sensors, round(noise, 3))


@rerun_every(1)
def _show_sweep_progress(sweep: Sweep, may_run: bool) -> None:
    show_job_progress(sweep.status, sweep.cancel, may_run, key="/".join(sweep.folder.parts[-2:]))


def _show_sweep_status(
    sweep: Curve | Detection, headline: Container, prompt: str, label: str, may_run: bool = True
) -> bool:
    """Show the verdict, the progress or the start button of `sweep`. Return whether it is complete."""
    status, is_complete = sweep.status, sweep.is_complete
    is_running = status is not None and status.state == "running"
    running = read_last_device(sweep.folder)
    with headline:
        waiting = "Scoring. You can change pages or close the tab: it carries on." if is_running else prompt
        if is_running and running != sweep.device:
            waiting = (
                f"Another device is being scored: {running.sensors} sensors with {running.noise:g} °C of noise. "
                "This one can start when that ends, or is cancelled."
            )
        show_headline(sweep.describe_result() if is_complete else waiting)
    if is_complete:
        return True
    if is_running:
        _show_sweep_progress(sweep, may_run)
        return False
    if status and status.error:
        show_error(status.error)
    if not may_run:
        st.caption("Only the study's owner can score other devices on it.")
    elif st.button(label, type="primary", icon=":material/play_arrow:"):
        sweep.create_job().start()
        st.rerun()
    return False


def show_thermogram_view(headline: Container, device: Device) -> None:
    dataset, study = session.get_current_dataset(), session.get_current_study()
    dataset = study.dataset if study else dataset
    if dataset is None or not holds_temperatures(dataset):
        with headline:
            show_headline(
                "Sensors are sampled from thermograms in °C, and none are open. Simulated tumours need no data."
            )
        session.show_page_link("data", "Load thermograms")
        return
    curve = Curve(study, device) if study and study.status.state == "done" else None
    if curve is None:
        with headline:
            show_headline(
                "Finish a study of these thermograms first. It gives the folds, and the camera's score to compare with."
            )
        session.show_page_link("train", "Go to Train")
    invitation = f"Find out how much of the camera's score is left with {device.describe_sensors()}."
    if curve and _show_sweep_status(curve, headline, invitation, "Score the sensors", is_own(curve.study)):
        left, right = st.columns(2)
        with left:
            caption = "On the study's own folds, with 95% confidence intervals. The grey band is the camera's."
            cards.show_chart(
                "Score by number of sensors",
                curve.plot_results(),
                curve.to_frame(),
                key="sensor-curve",
                caption=caption,
            )
        with right:
            _show_layout(dataset, device)
        caption = (
            "Sensors inherit the thermograms' confounders, such as a warmer room for one class. The Audit page "
            "looks for those."
        )
        cards.show_table(
            "Held-out scores", curve.format_table(), curve.to_frame(), key="sensor-scores", caption=caption
        )
    else:
        _show_layout(dataset, device)
    if study is None or is_own(study):
        with st.spinner("Reading the sensors…"):
            table = _compute_readings(dataset, device, study.settings.seed if study else 0)
        caption = (
            "In °C, with patient ids. Load this table on the Data page to train it, or to combine it with other tests."
        )
        cards.show_table(f"Readings of {device.describe_sensors()}", table, key="sensor-readings", caption=caption)


@lru_cache(maxsize=4)
def _compute_readings(dataset: Dataset, device: Device, seed: int) -> pd.DataFrame:
    return get_shared_pool().submit(partial(sensor_table, dataset, **vars(device), seed=seed)).result()


def _show_layout(dataset: Dataset, device: Device) -> None:
    values, _ = next(iter(narrow_type(dataset.inputs, ImageSet)))
    image = values.mean(axis=2)
    region = find_breasts(image)
    positions = select_sites(locate_sites(region), device.sensors)
    position_table = pd.DataFrame({"sensor": device.names, "row": positions[0].ravel(), "column": positions[1].ravel()})
    caption = "On the first thermogram, inside its mask."
    cards.show_chart(
        "Where they lie",
        plot_sensor_layout(image, region, positions, device.names),
        position_table,
        key="sensor-places",
        caption=caption,
    )


def show_simulation_view(headline: Container, device: Device) -> None:
    specificity = st.segmented_control(
        "Specificity",
        [0.8, SPECIFICITY, 0.95],
        default=SPECIFICITY,
        required=True,
        format_func="{:.0%}".format,
        key="sensor-specificity",
        persist_state="session",
    )
    detection = Detection(device, specificity)
    invitation = f"Find out which tumours {device.describe_sensors()} can see, on {PATIENTS} simulated patients."
    if not _show_sweep_status(detection, headline, invitation, "Simulate"):
        return
    table = detection.to_frame()
    caption = (
        f"{PATIENTS} simulated patients, each held out and read with every tumour and with none. The threshold is set "
        f"on the training patients for {specificity:.0%} specificity, so the grey band is flagged with no "
        "tumour at all."
    )
    cards.show_chart(
        "Simulated tumours found, by size and depth", detection.plot_results(), table, key="detection", caption=caption
    )
    caption = "A tumour counts as seen when its 95% confidence interval lies above that of the false positive rate."
    cards.show_table(
        "Simulated patients flagged", detection.format_table(), table, key="detection-table", caption=caption
    )
