import ast
import re
import shutil
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dxlab
from dxlab.services import example_studies, setups
from dxlab.services.study_list import list_studies
from pages.components import session
from pages.components.text import escape_markdown
from tests.pages.visitor import Visitor
from tests.simulated import make_clinic_table
from tests.waiting import wait_until


@pytest.fixture
def without_jobs(monkeypatch):
    monkeypatch.setattr(session.TrainingJob, "start", lambda job, on_done: job._lock.release())


def upload_table(visitor, table=None, name="clinic.csv"):
    return visitor.upload(name, (make_clinic_table() if table is None else table).to_csv(index=False).encode())


def read_form(visitor):
    numbers = [visitor.find_widget("number_input", label).value for label in ("Number", "Repeats", "Seed")]
    return (
        *numbers,
        visitor.find_widget("toggle", "**Expand").value,
        visitor.find_widget("button_group", "Models").value,
    )


def list_uploads(workspace):
    return list(workspace.glob(".setups/upload-*"))


def test_study_keeps_its_setup_and_changing_target_starts_another(visitor, workspace, without_jobs):
    upload_table(visitor).set("multiselect", "Ignored columns", ["Age"]).open_page("train")
    visitor.set("number_input", "Number", 3).set("number_input", "Seed", 7).set("toggle", "**Expand", True)
    session.SOURCES_IN_MEMORY.clear()  # as after a restart
    visitor = visitor.set("button_group", "Models", ["logistic"]).reload_page("train").click("Train 1 model")
    (study,) = list_studies()
    assert study.name.startswith("clinic.csv: sick · without Age · Logistic regression · expand ·")
    assert study.name.endswith("expand · 3 folds · seed 7")

    visitor = Visitor().open_page("data", study)
    assert visitor.find_widget("multiselect", "Ignored columns").value == ["Age"]
    assert "study" in visitor.app.query_params
    visitor.set("selectbox", "Target", "Therapy")
    assert "study" not in visitor.app.query_params
    assert visitor.find_widget("multiselect", "Ignored columns").value[-1:] == ["Age"]
    visitor = visitor.reload_page("train")
    assert "classes of Therapy apart" in visitor.text
    assert read_form(visitor) == (3, None, 7, True, ["logistic"])
    assert visitor.open_page("data", study).find_widget("selectbox", "Target").value == "diagnosis"


def test_train_page_shows_each_study_settings_and_duplicate_discards_edits(visitor, without_reports):
    dataset = dxlab.load(make_clinic_table())
    first = dxlab.train(dataset, models="tree", folds=3, repeats=2, seed=4, recipe=dxlab.TableRecipe(expand=True))
    second = dxlab.train(dxlab.load(make_clinic_table(), ignore="Age"), models="knn", folds=2, repeats=1)
    assert read_form(visitor.open_page("train", first)) == (3, 2, 4, True, ["tree"])
    assert read_form(visitor.set("number_input", "Seed", 5).reload_page("train"))[2] == 5
    assert read_form(visitor.open_page("train", second)) == (2, 1, 0, False, ["knn"])
    assert "partly chance" in "".join(
        str(each.proto) for each in visitor.open_page("studies").app.main if hasattr(each, "proto")
    )
    visitor.set("selectbox", "Study", first.folder.name).click("Duplicate and change")
    assert read_form(visitor) == (3, 2, 4, True, ["tree"])


def test_feature_count_remedy_reaches_tune_and_not_next_file(visitor):
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 40))).add_prefix("m").assign(diagnosis=[0, 1] * 30)
    upload_table(visitor, wide).open_page("train").open_page("data")
    count = visitor.find_widget("button", "Let each fold pick").label.split()[-1]
    visitor.click("Let each fold pick")
    expected = dxlab.TableRecipe(select=int(count)).describe_steps()
    assert expected in visitor.reload_page("tune").text
    assert visitor.open_page("train").find_widget("number_input", "Features to select").value == int(count)
    upload_table(visitor.open_page("data").click("Load other data"), wide, "other.csv")
    assert not visitor.open_page("train").find_widget("toggle", "**Feature selection").value
    assert expected not in visitor.open_page("tune").text


def test_uploads_go_with_last_study_and_drafts_expire(visitor, workspace, without_jobs, monkeypatch):
    upload_table(visitor).click("Train with defaults").click("Train 14 models")
    for study in list_studies():
        assert list_uploads(workspace)
        study.delete()
    assert not list_uploads(workspace) and not setups.list_drafts()

    visitor = upload_table(Visitor())
    assert "clinic" in Visitor().find_widget("button", "clinic").label
    later = time.time() + (setups.RETENTION_DAYS + 1) * 86_400
    monkeypatch.setattr(setups.time, "time", lambda: later)
    assert "names data that is not in this workspace" in visitor.reload_page("train").text
    assert not list_uploads(workspace)


def test_combine_selection_survives_reload_and_rename(visitor, saved, workspace):
    for name in ("second", "third"):
        shutil.copytree(saved.folder, workspace / name)
    visitor.open_page("combine", saved).set("multiselect", "Tests", ["second", "third"])
    dxlab.open_study(workspace / "second").set_name("Renamed")
    for tab in (visitor.run(), visitor.reload_page("combine")):
        assert tab.find_widget("multiselect", "Tests").value == ["second", "third"]


def test_two_thresholds_and_pin_survive_reload_and_are_saved(visitor, saved):
    visitor.open_page("threshold", saved).click("Pin").set("toggle", "Two thresholds", True)
    visitor = visitor.release_slider(0.1, 0.8, 0.03).reload_page("threshold")
    assert [each["threshold"] for each in visitor.what_if["current"]] == [0.1, 0.8]
    assert visitor.what_if["prevalence"] == 0.03
    assert visitor.what_if["pinned"][0]["threshold"] == saved.model().threshold
    assert "indeterminate" in set(visitor.app.dataframe[0].value["After"])
    visitor.click("Save with the model").open_page("predict").set("number_input", "Prevalence", 1.0)
    visitor.set("number_input", "Age", 123.456)
    assert not any("123.456" in path.read_text() for path in saved.folder.parent.glob(".setups/*.json"))
    assert visitor.tiles["Decision"] in ("Rule out", "Indeterminate", "Rule in")
    assert dxlab.load_model(saved.folder / "model.zip").rule_in_threshold == 0.8
    assert "Risk at 1% prevalence" in visitor.select_tab("patient-view", "What if").app.metric[-1].label.replace(
        "\\", ""
    )


def test_example_is_built_opened_and_replayed(workspace, tmp_path, monkeypatch, without_reports):
    monkeypatch.setenv("DXLAB_EXAMPLES", str(tmp_path / "examples"))
    example = example_studies.ExampleStudy("Simulated clinic", "", "", lambda _: dxlab.load(make_clinic_table(20)))
    for key in list(example_studies.EXAMPLE_STUDIES):
        monkeypatch.delitem(example_studies.EXAMPLE_STUDIES, key)
    monkeypatch.setitem(example_studies.EXAMPLE_STUDIES, "clinic", example)
    monkeypatch.setitem(dxlab.models.registry.DEFAULT_MODELS, "table", ("logistic",))
    assert Visitor().find_widget("button", "Open the study").disabled
    example_studies.build_examples(lambda study: None)
    assert "expect an AUC" in Visitor().click("Open the study").text
    (study,) = list_studies()
    assert study.audit and study.store.get_explanation_path("auto").exists()
    Visitor().click("Replay")
    wait_until(lambda: list_studies()[0].status.state == "done")
    assert list_studies()[0].id != study.id and list_studies()[0].estimate["auc"] == study.estimate["auc"]


def test_navigation_hides_pages_that_do_not_apply(visitor, saved):
    def list_links():
        return [each.proto.label for each in visitor.app.sidebar.get("page_link")]

    assert list_links() == ["Data", "Predict", "Sensors", "Studies"]
    visitor.open_page("results", saved)
    assert "Tune" in list_links() and not {"Sensors", "Combine"} & set(list_links())
    visitor.set("toggle", "Presentation", True)
    visitor = visitor.reload_page("results")
    assert "Threshold" in list_links() and "Tune" not in list_links()


def test_no_message_shows_command_line_option_on_page():
    core = Path(dxlab.__file__).parent
    for path in core.rglob("*.py"):
        if path.relative_to(core).parts[0] == "cli" or path.stem in ("command", "reporting", "card", "gpus", "devices"):
            continue  # commands for a terminal
        tree = ast.parse(path.read_text("utf-8"))
        skipped = {id(each.value) for each in ast.walk(tree) if isinstance(each, ast.Expr)}  # docstrings
        skipped |= {id(part) for each in ast.walk(tree) if isinstance(each, ast.JoinedStr) for part in each.values}
        for node in ast.walk(tree):
            if isinstance(node, ast.Constant | ast.JoinedStr) and id(node) not in skipped:
                text = "".join(
                    str(getattr(each, "value", "")) if isinstance(each, ast.Constant) else "x"
                    for each in getattr(node, "values", [node])
                )
                assert not re.search(r"[ (]--[a-z]", escape_markdown(text).replace("\\", "")), (path, text)


def test_derived_setup_survives_deletion_of_studies(visitor, without_jobs):
    upload_table(visitor).open_page("train").set("toggle", "**Expand", True).click("Train 14 models")
    (first,) = list_studies()
    derived = visitor.reload_page("data").set("multiselect", "Ignored columns", ["Age"])
    visitor.click("Train 14 models")
    for study in list_studies():  # the later one first
        study.delete()
        assert derived.reload_page("train").find_widget("toggle", "**Expand").value
    assert not first.folder.exists()


def test_two_tabs_keep_both_changes_and_unsaved_threshold_survives_model_change(visitor, saved):
    other = visitor.open_page("train", saved).reload_page("train")
    visitor.set("number_input", "Seed", 3)
    other.set("number_input", "Number", 4)
    assert read_form(visitor.reload_page("train"))[:3:2] == (4, 3)
    saved.save_goal(dxlab.Goal("fixed", 0.7), "logistic")
    visitor.open_page("threshold").set("selectbox", "Model", "logistic").release_slider(0.6).click("Pin")
    visitor.set("selectbox", "Model", "auto").set("selectbox", "Model", "logistic")
    data = visitor.open_page("studies").click("Open").open_page("threshold").what_if
    assert data["current"][0]["threshold"] == data["pinned"][0]["threshold"] == 0.6
