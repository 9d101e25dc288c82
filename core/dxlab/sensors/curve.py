"""The held-out score against the number of sensors, on a study's own thermograms and folds."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from dxlab.execution.job import Job
from dxlab.execution.stage import ProgressCallback
from dxlab.execution.task import Task
from dxlab.metrics.contrasts import Contrasts
from dxlab.metrics.intervals import Estimate
from dxlab.metrics.scores import (
    compute_all_scores,
    flatten_scores,
    format_estimate,
    format_score,
    format_scores,
    read_estimate,
)
from dxlab.metrics.thresholds import Goal
from dxlab.model_selection.nested import CrossValidationResult
from dxlab.models.registry import AUTO, choose_models
from dxlab.plots.sensors import plot_auc_by_sensor_count
from dxlab.results.scored_study import ScoredStudy
from dxlab.sensors.readings import Device, require_temperatures, simulate_readings
from dxlab.sensors.scoring import cross_validate_readings, with_inputs
from dxlab.sensors.sweep import Sweep

COUNTS = (2, 4, 8, 16, 24, 48, 96, 192)
CAMERA, SENSORS = "camera", "sensors"
_DISPLAYED_SCORES = ("auc", "sensitivity", "specificity")


def get_sensors_directory(study: ScoredStudy) -> Path:
    return study.store.sensors_directory


def _select_first_repeat(whole: CrossValidationResult) -> CrossValidationResult:
    return whole.replace_folds([fold for fold in whole.folds if fold.repeat == 0])


def _compute_scores(result: CrossValidationResult) -> dict[str, Estimate]:
    predictions = result.get_predictions(AUTO)
    return compute_all_scores(predictions, result.compute_decisions(AUTO, Goal.get_default(predictions.n_classes)))


def _score_device(study_directory: Path, device: Device, models: Sequence[str]) -> dict[str, Any]:
    study = ScoredStudy(study_directory)
    settings, folds, camera = study.settings, study.assignments[0], _select_first_repeat(study.require_finished())
    dataset = with_inputs(study.dataset, simulate_readings(study.dataset, device, settings.seed))
    result = cross_validate_readings(dataset, folds > 0 if settings.holdout else folds, models, settings.seed)
    result = camera.replace_folds(result.folds[: len(camera.folds)])  # one split tests one fold
    gain = Contrasts({SENSORS: result.get_predictions(AUTO), CAMERA: camera.get_predictions(AUTO)}).estimate_difference(
        [(SENSORS, CAMERA)]
    )
    return {
        "reader": SENSORS,
        "sensors": device.sensors,
        **flatten_scores(_compute_scores(result) | {"auc_less_camera": gain}),
    }


class Curve(Sweep):
    def __init__(
        self,
        study: ScoredStudy,
        device: Device,
        counts: Sequence[int] = COUNTS,
        models: str | Sequence[str] | None = None,
    ) -> None:
        require_temperatures(study.dataset)
        self.study, self.camera = study, _select_first_repeat(study.require_finished())
        names = choose_models(models, "table")
        devices = [Device(count, device.noise) for count in dict.fromkeys([device.sensors, *counts])]
        tasks = {
            f"{d.sensors} {d.noise:g} {'+'.join(names)}": Task(_score_device, (study.folder, d, names)) for d in devices
        }
        super().__init__(get_sensors_directory(study), device, tasks)

    def create_job(self) -> Job:
        self.study.require_writable()
        return super().create_job()

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each sensor count scored so far, then the camera's row."""
        points = sorted(self.read_results().values(), key=lambda point: point["sensors"])
        camera = {"reader": CAMERA, "sensors": None, **flatten_scores(_compute_scores(self.camera))}
        return pd.DataFrame([*points, camera]).astype({"sensors": "Int64"})

    def plot_results(self) -> go.Figure:
        table = self.to_frame()
        return plot_auc_by_sensor_count(table.iloc[:-1], table.iloc[-1], self.device.sensors)

    def format_table(self) -> pd.DataFrame:
        def format_row(row: dict[Any, Any]) -> dict[str, str]:
            scores = format_scores(row, _DISPLAYED_SCORES)
            if row["reader"] == CAMERA:
                return {"Sensors": "Camera", **scores, "AUC less the camera's": ""}
            gain = "{:+z.2f} ({:+z.2f} to {:+z.2f})".format(*read_estimate(row, "auc_less_camera"))
            return {"Sensors": str(row["sensors"]), **scores, "AUC less the camera's": gain}

        return pd.DataFrame(map(format_row, self.to_frame().to_dict("records")))

    def describe_result(self) -> str:
        table = self.to_frame()
        device_row, camera = table[table["sensors"] == self.device.sensors].iloc[0].to_dict(), table.iloc[-1].to_dict()
        gain = read_estimate(device_row, "auc_less_camera")
        comparison = "The difference is within chance."
        if gain.high < 0 or gain.low > 0:
            comparison = (
                f"The sensors do {'better' if gain.low > 0 else 'worse'}, by {format_score('auc', abs(gain.value))}."
            )
        aucs = [format_estimate("auc", read_estimate(row, "auc")) for row in (device_row, camera)]
        return (
            f"On held-out patients, {self.device.describe_sensors()} reach an AUC of {aucs[0]}, "
            f"and the camera {aucs[1]}. "
            f"{comparison}"
        )


def sensor_curve(
    study: ScoredStudy,
    *,
    sensors: int = Device.sensors,
    noise: float = Device.noise,
    counts: Sequence[int] = COUNTS,
    models: str | Sequence[str] | None = None,
    on_progress: ProgressCallback | None = None,
) -> pd.DataFrame:
    """Cross-validate simulated devices on the thermograms and folds of `study`, which caches the results.

    Args:
        study: A finished study of thermograms in °C.
        sensors: The device's number of sensors, which must be even and from 2 to 256.
        noise: The standard deviation of a reading in °C, from 0 to 5.
        counts: Further numbers of sensors to score.
        models: Names of table models, as a sequence or separated by commas. By default, those of a table.
        on_progress: Called with the job's `Status` as it advances.

    Returns:
        A row for each number of sensors and a last row for the camera: `reader`, `sensors`, the held-out scores with
        their confidence limits, and `auc_less_camera`.

    Raises:
        InputError: If `study` is unfinished or holds no temperatures, an argument is invalid, or the job is cancelled
            or cannot start because `study` is read-only or has another running.
    """
    curve = Curve(study, Device(sensors, noise), counts, models)
    curve.run(on_progress)
    return curve.to_frame()
