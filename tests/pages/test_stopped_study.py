from dxlab.execution.executor import get_shared_pool
from dxlab.execution.status import Status, write_status
from tests.services.test_jobs import create_study
from tests.waiting import wait_until


def test_pages_show_cost_reject_oversized_study_and_finish_without_model(visitor, workspace, monkeypatch):
    study = create_study(workspace / "stopped", models="knn,tree")
    write_status(study.folder, Status("failed", error="The memory ran out.", blocking_model="tree"))
    for page in ("tune", "train"):
        assert "GB** of memory" in visitor.open_page(page, study).text
    with monkeypatch.context() as patch:
        patch.setattr(get_shared_pool(), "largest_memory", 1e8)
        assert "a worker can have 0.1 GB" in visitor.run().text
        assert not [button for button in visitor.app.button if button.label.startswith("Train")]
    assert "The memory ran out." in visitor.run().text
    visitor.click("Finish without Decision tree")
    wait_until((study.folder / "report.html").exists)
    assert sorted(study.leaderboard.index) == ["auto", "fourier", "knn"]
