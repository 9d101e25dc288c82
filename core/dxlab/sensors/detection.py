"""Detection rates of simulated tumours by size and depth, at a stated specificity."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from dxlab.datasets.dataset import Dataset
from dxlab.execution.stage import ProgressCallback
from dxlab.execution.task import Task
from dxlab.metrics import intervals
from dxlab.metrics.scores import flatten_scores, format_estimate, format_score, read_estimate
from dxlab.metrics.thresholds import Goal
from dxlab.model_selection.cross_validation import draw_new_folds
from dxlab.models.registry import AUTO, choose_models
from dxlab.plots import sensors as plots
from dxlab.sensors.curve import CAMERA, SENSORS
from dxlab.sensors.readings import Device
from dxlab.sensors.scoring import build_schema, cross_validate_readings
from dxlab.sensors.simulated_patients import TARGET, TUMOURS, read_patient
from dxlab.sensors.sweep import Sweep
from dxlab.utils.errors import require_range
from dxlab.utils.files import read_json
from dxlab.utils.workspace import get_workspace

PATIENTS, SPECIFICITY = 200, 0.9
_SIMULATOR_VERSION = 1  # increment when the simulated patients change, to invalidate cached results
_PATIENTS_PER_TASK = 25
_CLASSES = ("no tumour", "tumour")


def get_simulation_directory() -> Path:
    return get_workspace() / ".detection"


def _read_patients(numbers: range, device: Device, seed: int) -> list[dict[str, Any]]:
    return [read_patient(number, device, seed) for number in numbers]


def estimate_detection_rates(
    inputs: np.ndarray, warmths: np.ndarray, specificity: float, models: Sequence[str], seed: int
) -> list[intervals.Estimate]:
    """Return each case's fraction of held-out patients flagged. Arrays are by patient and case, no tumour first.

    The models learn from each training patient twice: without a tumour, and with one. That one is drawn in proportion
    to its warmth, since tumours with no surface signal would add only label noise.
    """
    patients, cases = np.indices(warmths.shape).reshape(2, -1)
    table, rng = pd.DataFrame(inputs.reshape(len(cases), -1)), np.random.default_rng(seed)
    dataset = Dataset(
        name="Simulated tumours",
        schema=build_schema(table),
        inputs=table.to_numpy(float),
        labels=(cases > 0).astype(int),
        classes=_CLASSES,
        class_titles=_CLASSES,
        target="tumour",
        samples=np.arange(len(cases)),
        patients=patients,
        duplicate_group_ids=patients,
    )
    training_cases = np.array([rng.choice(len(row), p=row / row.sum()) for row in warmths.clip(min=0)])
    result = cross_validate_readings(
        dataset, draw_new_folds(dataset, seed), models, seed, (cases == 0) | (cases == training_cases[patients])
    )
    flagged = result.sort_by_sample(result.compute_decisions(AUTO, Goal("specificity", specificity))).reshape(
        warmths.shape
    )
    return [intervals.estimate_interval([intervals.compute_ratio(each, np.ones(len(each)))]) for each in flagged.T]


def _score_reader(
    parts: list[Path], reader: str, specificity: float, models: Sequence[str], seed: int
) -> list[dict[str, Any]]:
    patients = [patient for part in parts for patient in read_json(part)]
    inputs, warmths = (np.array([patient[name] for patient in patients]) for name in (reader, "warmth"))
    rates = estimate_detection_rates(inputs, warmths, specificity, models, seed)
    return [
        {"reader": reader, "diameter_mm": diameter, "depth_mm": depth, "warmth": float(warmth)}
        | flatten_scores({"flagged": rate})
        | {"seen": rate.low > rates[0].high}
        for (diameter, depth), warmth, rate in zip([(0, 0), *TUMOURS], warmths.mean(axis=0), rates, strict=True)
    ]


class Detection(Sweep):
    def __init__(
        self,
        device: Device,
        specificity: float = SPECIFICITY,
        patients: int = PATIENTS,
        models: str | Sequence[str] | None = None,
        seed: int = 0,
    ) -> None:
        require_range("The specificity", specificity, 0.5, 0.99)
        # With fewer, a training part has too few patients to set a threshold that strict.
        require_range("At this specificity, the number of patients", patients, round(2 / (1 - specificity)), 5_000)
        require_range("The seed", seed, 0, 2**32 - 1)
        self.folder, self.specificity, self.patients = get_simulation_directory(), specificity, patients
        parts = [
            range(patients)[start : start + _PATIENTS_PER_TASK] for start in range(0, patients, _PATIENTS_PER_TASK)
        ]
        reading = {_hash_task_name(part, device, seed): Task(_read_patients, (part, device, seed)) for part in parts}
        paths = list(map(self.get_result_path, reading))
        choices = (specificity, choose_models(models, "table"), seed)
        scoring = {
            _hash_task_name(*reading, r, *choices): Task(_score_reader, (paths, r, *choices)) for r in (SENSORS, CAMERA)
        }
        super().__init__(self.folder, device, reading, scoring)

    def to_frame(self) -> pd.DataFrame:
        """A diameter of 0 is no tumour, which gives the false positive rate. `seen` is a rate clearly above that."""
        return pd.DataFrame([row for rows in self.read_results().values() for row in rows])

    def _split_by_reader(self) -> dict[str, pd.DataFrame]:
        table, titles = self.to_frame(), {SENSORS: f"{self.device.sensors} sensors", CAMERA: "Camera"}
        return {title: table[table["reader"] == reader] for reader, title in titles.items()}

    def plot_results(self) -> go.Figure:
        return plots.plot_detection_rates(self._split_by_reader(), TARGET)

    def format_table(self) -> pd.DataFrame:
        def format_rate(row: dict[Any, Any]) -> str:
            remark = "" if row["seen"] else ", not seen" if row["diameter_mm"] else ", false positives"
            return format_estimate("sensitivity", read_estimate(row, "flagged")) + remark

        tables = self._split_by_reader()
        columns = {
            "Simulated tumour": [
                "None",
                *(f"{diameter / 10:g} cm wide, {depth / 10:g} cm deep" for diameter, depth in TUMOURS),
            ],
            "Warms the skin by": [f"{warmth:.2f} °C" for warmth in tables["Camera"]["warmth"]],
        }
        return pd.DataFrame(
            columns | {title: list(map(format_rate, t.to_dict("records"))) for title, t in tables.items()}
        )

    def describe_result(self) -> str:
        table = self.to_frame().set_index(["reader", "diameter_mm", "depth_mm"])
        sensors, camera, no_tumour = (
            table.loc[key] for key in [(SENSORS, *TARGET), (CAMERA, *TARGET), (SENSORS, 0, 0)]
        )
        rate = format_estimate("sensitivity", read_estimate(sensors.to_dict(), "flagged"))
        return (
            f"A simulated tumour {TARGET[0] / 10:g} cm wide and {TARGET[1] / 10:g} cm deep "
            f"{'can' if sensors['seen'] else 'cannot'} be seen by {self.device.describe_sensors()}: "
            f"they flag {rate} of the "
            f"patients who have it, and {format_score('sensitivity', no_tumour['flagged'])} of those who have none. "
            f"It warms the skin by {sensors['warmth']:.2f} °C, and the camera "
            f"{'sees' if camera['seen'] else 'does not see'} it"
            f"{'' if sensors['seen'] or camera['seen'] else ' either'}."
        )


def _hash_task_name(*parameters: object) -> str:
    return hashlib.sha256(repr((_SIMULATOR_VERSION, *parameters)).encode()).hexdigest()[:24]


def sensor_detection(
    *,
    sensors: int = Device.sensors,
    noise: float = Device.noise,
    specificity: float = SPECIFICITY,
    patients: int = PATIENTS,
    models: str | Sequence[str] | None = None,
    seed: int = 0,
    on_progress: ProgressCallback | None = None,
) -> pd.DataFrame:
    """Estimate the detection rate of simulated tumours by diameter and depth. The workspace caches the results.

    Args:
        sensors: The device's number of sensors, which must be even and from 2 to 256.
        noise: The standard deviation of a reading in °C, from 0 to 5.
        specificity: The target of the decision threshold, from 0.5 to 0.99.
        patients: The number of simulated patients, from 2 / (1 - `specificity`) to 5,000.
        models: Names of table models, as a sequence or separated by commas. By default, those of a table.
        seed: From 0 to 2**32 - 1. It determines the patients, the noise and the folds.
        on_progress: Called with the job's `Status` as it advances.

    Returns:
        A row for each `reader` (sensors or camera), `diameter_mm` and `depth_mm`: `warmth` in °C, the fraction
        `flagged` with its confidence limits, and `seen`. A diameter of 0 gives the false positive rate, and `seen` is
        true where the confidence interval lies above that of the false positive rate.

    Raises:
        InputError: If an argument is invalid, another such job is running, or this one is cancelled.
    """
    detection = Detection(Device(sensors, noise), specificity, patients, models, seed)
    detection.run(on_progress)
    return detection.to_frame()
