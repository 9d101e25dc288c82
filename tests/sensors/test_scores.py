import argparse
import json
import threading

import numpy as np
import pandas as pd
import pytest

import dxlab
from dxlab.cli.commands import sensors as command
from dxlab.cli.options.sensors import add_sensors_command
from dxlab.sensors.curve import Curve, sensor_curve
from dxlab.sensors.detection import Detection, estimate_detection_rates, sensor_detection
from dxlab.sensors.readings import Device, sensor_table
from tests.waiting import wait_until

pytestmark = pytest.mark.slow


@pytest.fixture
def own(thermogram_zip):
    return dxlab.train(dxlab.load(thermogram_zip), models="logistic_asymmetry")


def test_sensor_curve_matches_training_on_exported_table(own):
    curve = sensor_curve(own, sensors=96, counts=[2], models="logistic,svm").set_index("sensors")
    table = sensor_table(own.dataset, sensors=96).assign(fold=own.assignments[0])
    summary = dxlab.train(dxlab.load(table), models="logistic,svm", split_by="fold").summary
    trained = summary["estimate"] | summary["pooled_estimate"]
    for name in ("auc", "auc_low", "sensitivity"):
        assert curve.loc[96, name] == pytest.approx(trained[name])
        assert curve[name].iloc[-1] == pytest.approx(own.estimate[name])
    assert curve.loc[96, "auc_less_camera"] == pytest.approx(trained["auc"] - own.estimate["auc"])
    assert curve.loc[96, "auc_low"] > curve.loc[2, "auc"]


def test_single_split_is_compared_on_test_patients_only(thermogram_zip):
    study = dxlab.train(dxlab.load(thermogram_zip), models="logistic_asymmetry", holdout=True)
    curve = sensor_curve(study, counts=[], models="logistic")
    assert curve["auc_less_camera"][0] == pytest.approx(curve["auc"][0] - study.estimate["auc"])


def test_cancelled_sensor_run_resumes_and_is_deleted_with_study(own, workspace):
    curve = Curve(own, Device(), range(2, 30, 2), "logistic")
    curve.create_job().start()
    curve.cancel()
    wait_until(lambda: curve.status.state != "running")
    kept = curve.read_results()
    curve.run()
    assert len(curve.read_results()) == 14 and kept.items() <= curve.read_results().items()
    own.delete()
    assert not [path for path in workspace.rglob("*") if path.is_file()]


def test_sensor_run_stops_when_study_is_deleted(own):
    deleting = threading.Thread(target=own.delete)
    with pytest.raises(dxlab.InputError, match="cancelled"):
        sensor_curve(own, models="logistic", on_progress=lambda _: deleting.ident or deleting.start())
    deleting.join()
    assert not own.folder.exists()


def test_detection_rate_follows_normal_distribution_at_fixed_specificity():
    shifts = np.array([0, 0, 1.5, 3])
    inputs = np.random.default_rng(0).normal(size=(1500, 4, 1)) + shifts[:, None]
    rates = estimate_detection_rates(inputs, np.tile(shifts, (1500, 1)), 0.9, ["logistic"], 0)
    np.testing.assert_allclose([rate.value for rate in rates], [0.1, 0.1, 0.586, 0.957], atol=0.04)


def test_shallow_tumour_is_detected_and_small_deep_tumour_is_not():
    options = {"patients": 40, "models": "logistic"}
    table = sensor_detection(sensors=96, **options).set_index(["diameter_mm", "depth_mm"])
    assert table.loc[[(30, 17)], "seen"].all() and not table.loc[[(10, 25)], "seen"].any()
    assert table.loc[[(10, 25)], "warmth"].max() < 0.05
    assert "cannot be seen by 96 sensors" in Detection(Device(96), **options).describe_result()


def test_sensors_command_writes_readings_scores_and_plot(own, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    add_sensors_command((parser := argparse.ArgumentParser()).add_subparsers())
    files = "--export readings.csv --out scores.csv --plot plot.html"
    command.run(parser.parse_args(["sensors", str(own.folder), *f"--counts 4 --models knn --json {files}".split()]))
    scores = json.loads(capsys.readouterr().out)["scores"]
    assert [row["sensors"] for row in scores] == [4, 24, None]
    np.testing.assert_allclose(pd.read_csv("scores.csv")["auc"], [row["auc"] for row in scores])
    assert pd.read_csv("readings.csv").shape == (80, 32) and "The device: 24" in (tmp_path / "plot.html").read_text(
        "utf-8"
    )
    with pytest.raises(dxlab.InputError, match="goes with a study"):
        command.run(parser.parse_args(["sensors", "--simulate", "--export", "readings.csv"]))
