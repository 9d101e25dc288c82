from dxlab.execution import job
from dxlab.sensors.detection import Detection
from dxlab.sensors.readings import Device
from dxlab.services.training.job import TrainingJob
from tests.services.test_jobs import create_study


def test_study_reads_as_interrupted_after_server_stops(visitor, workspace, monkeypatch):
    monkeypatch.setattr(job, "close_shared_pool", lambda: None)
    study = create_study(workspace / "stopped", models="forest", repeats=100)
    TrainingJob(study).start()
    job.shut_down()
    assert "interrupted when dxlab stopped" in visitor.open_page("train", study).text


def test_sensors_page_names_other_device_that_is_being_scored(visitor):
    running = Detection(Device(48, 0.1), 0.9).create_job()  # it holds the lock from here on
    visitor.open_page("sensors").select_tab("sensors-view", "On simulated tumours")
    assert "Scoring." in visitor.set("number_input", "Sensors", 48).text
    assert "Another device is being scored: 48 sensors" in visitor.set("number_input", "Sensors", 12).text
    running._lock.release()
