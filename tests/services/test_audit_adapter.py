import pytest

import dxlab
from dxlab.modalities.adapters.audit import AuditAdapter
from dxlab.services.training.job import TrainingJob
from tests.services.test_jobs import InProcess, create_study

pytestmark = pytest.mark.slow


def test_audit_runs_on_default_adapter(tmp_path, monkeypatch):
    monkeypatch.setattr(AuditAdapter, "get", lambda modality: AuditAdapter())
    monkeypatch.setattr("dxlab.services.study_job.get_shared_pool", InProcess)
    study = TrainingJob(create_study(tmp_path, models="logistic", folds=2)).run_to_completion()
    results = dxlab.audit(study, shuffles=19)
    assert not results["failures"]
    assert not results["attention"]
    assert "Augmenting before the split" in [step["protocol"] for step in results["inflated"]["steps"]]
    with pytest.raises(dxlab.InputError, match="thermograms"):
        dxlab.sensor_table(study.dataset)
