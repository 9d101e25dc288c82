import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dxlab
from dxlab.execution.status import Status, write_status
from dxlab.results import reserved_scores
from dxlab.results.headline import build_headline
from dxlab.services import derived_files
from dxlab.services.training.runner import FitStage
from tests.simulated import make_clinic_table


@pytest.fixture
def small_study(trained, tmp_path):
    table = make_clinic_table(50).assign(part=np.where(np.arange(100) >= 80, "test", "train"))
    options = {"models": "logistic", "folds": 3, "repeats": 1, "test_set": "part=test"}
    study = trained("small", lambda: dxlab.train(dxlab.load(table, target="diagnosis"), **options))
    return dxlab.open_study(shutil.copytree(study.folder, tmp_path / "small"))


def assert_files_follow_sources(study):
    threshold = study.get_goal().value
    titles = study.dataset.class_titles
    model = dxlab.load_model(study.folder / "model.zip")
    summary = json.loads((study.folder / "summary.json").read_text())
    assert model.threshold == summary["estimate"]["threshold"] == summary["test_estimate"]["threshold"] == threshold
    assert model.class_titles == tuple(summary["class_names"].values()) == titles
    held_out = pd.read_csv(study.folder / "predictions.csv").query("model == 'auto'")
    for table in (held_out, pd.read_csv(study.folder / "test_predictions.csv")):
        assert table["predicted_class"].tolist() == [titles[int(each >= threshold)] for each in table["probability"]]
    assert f"at a threshold of {threshold:.3f}" in (study.folder / "report.html").read_text("utf-8")


def test_concurrent_saves_leave_consistent_files(small_study):
    tabs = [dxlab.open_study(small_study.folder) for _ in range(4)]
    with ThreadPoolExecutor(4) as threads:
        futures = [
            threads.submit(tabs[0].save_goal, dxlab.Goal("fixed", 0.1)),
            threads.submit(tabs[1].rename_classes, {"healthy": "control"}),
            threads.submit(tabs[2].save_goal, dxlab.Goal("fixed", 0.9)),
            threads.submit(tabs[3].rename_classes, {"sick": "case"}),
        ]
    for future in futures:
        future.result()
    assert small_study.dataset.class_titles == ("control", "case")
    assert_files_follow_sources(small_study)


def test_resume_repairs_interrupted_save(small_study, monkeypatch):
    def raise_interrupt(*arguments):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(derived_files, "build_predictions_table", raise_interrupt)
        with pytest.raises(KeyboardInterrupt):
            small_study.save_goal(dxlab.Goal("fixed", 0.2))
    assert small_study.estimate["threshold"] == 0.2
    assert_files_follow_sources(dxlab.resume(small_study))


@pytest.mark.parametrize("has_stored_probabilities", [True, False])
def test_runner_end_keeps_goal_and_stored_probabilities(small_study, monkeypatch, has_stored_probabilities):
    small_study.save_goal(dxlab.Goal("fixed", 0.2))
    expected = small_study.summary["test_estimate"]
    if has_stored_probabilities:
        monkeypatch.delattr(reserved_scores, "_predict_test_set")
    else:
        (small_study.folder / "test" / "probabilities.npz").unlink()
    for name in ("model.zip", "predictions.csv", "summary.json"):
        (small_study.folder / name).write_bytes(b"")
    runner = FitStage(small_study, reserved_scores.get_shared_pool(), Status(), (0.0, 1.0))
    write_status(small_study.folder, Status())
    runner.finalize_results()
    write_status(small_study.folder, Status("done"))
    assert_files_follow_sources(small_study)
    assert dxlab.open_study(small_study.folder).summary["test_estimate"] == expected


def test_save_goal_rejects_unknown_class_and_deleted_study(small_study):
    with pytest.raises(dxlab.InputError, match="between 0 and 1; received 2"):
        small_study.save_goal(dxlab.Goal("f1", positive=2))
    small_study.delete()
    with pytest.raises(dxlab.InputError, match="deleted"):
        small_study.rename_classes({"sick": "case"})
    assert not small_study.folder.exists()


@pytest.mark.parametrize("version", [1, 3])
def test_older_study_follows_saved_goal_without_being_rewritten(version, tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "formats" / f"{version}-simulated-table.zip", tmp_path)
    study = dxlab.open_study(tmp_path / "study")
    saved_summary = (study.folder / "summary.json").read_bytes()
    model = dxlab.load_model(study.folder / "model.zip")
    cases = study.predictions.query("model == 'auto' and label == 1")
    assert study.estimate["sensitivity"] == pytest.approx(cases["decision"].mean())
    assert study.estimate["accuracy"] == pytest.approx(model.about["scores"]["accuracy"])
    assert f"threshold of {model.threshold:.3f} (at least 90% sensitivity)" in build_headline(study.summary)
    assert (study.folder / "summary.json").read_bytes() == saved_summary
    with pytest.warns(UserWarning, match="No decision"):
        assert model.predict(dict.fromkeys(model.schema.names)).tolist() == [None]
