"""What the user has chosen or computed survives a mistake, a damaged file or a repeated click."""

import shutil

import pytest
import streamlit as st

import dxlab
from dxlab.execution.status import Status, write_status
from dxlab.services.publishing import PublishedStudy, set_published
from dxlab.services.saved_models import list_uploaded_models, save_upload
from dxlab.utils import workspace as home
from pages.components.frame import handle_page_error
from tests.services.test_repair import damage_file
from tests.simulated import make_clinic_table
from tests.waiting import wait_until


@pytest.fixture
def small_study(trained, workspace):
    study = trained(
        "logistic", lambda: dxlab.train(dxlab.load(make_clinic_table()), models="logistic", folds=3, repeats=1)
    )
    return dxlab.open_study(shutil.copytree(study.folder, workspace / "small"))


def describe_roles(visitor):
    dataset = visitor.app.session_state["dataset"]
    return dataset.target, dataset.classes, dataset.patient_count, dataset.schema.names


def test_reparsing_keeps_roles_and_positive_class(visitor):
    table = make_clinic_table(48).assign(ward=lambda rows: [f"w{index // 4}" for index in range(len(rows))])
    table.insert(1, "colour", ["red", "red", "blue", "blue"] * 24)
    visitor.upload("clinic.csv", table.to_csv(index=False).encode())
    visitor.set("selectbox", "Target", "colour").set("multiselect", "Positive class", ["blue"])
    visitor.set("selectbox", "Patient", "ward").set("multiselect", "Ignored columns", ["patient_id", "Age"])
    expected = describe_roles(visitor)
    assert expected[:3] == ("colour", ("red", "blue"), 24) and "Age" not in expected[3]
    for missing_values in (["-999"], []):
        token = visitor.app.session_state["source"].token
        visitor.find_widget("multiselect", "Also missing").set_value(missing_values)
        visitor.click("Read again")
        assert visitor.app.session_state["source"].token != token and describe_roles(visitor) == expected

    visitor.find_widget("file_uploader", "Labels in a second file").upload("empty.csv", b"")
    assert "empty.csv" in visitor.click("Read again").app.error[0].value.replace("\\", "").replace("\u2060", "")
    assert describe_roles(visitor) == expected

    visitor.find_widget("file_uploader", "Labels in a second file").set_value(None)
    visitor.find_widget("number_input", "Header row").set_value(0)
    assert "has no column 'colour', 'ward'" in visitor.click("Read again").text


def test_new_labels_replace_a_proposed_target_and_keep_ignored_columns(visitor):
    table = make_clinic_table(visits=1)
    visitor.upload("markers.csv", table.drop(columns="diagnosis").to_csv(index=False).encode())
    visitor.set("multiselect", "Ignored columns", ["Age"])
    labels = table[["patient_id", "diagnosis"]].to_csv(index=False).encode()
    visitor.find_widget("file_uploader", "Labels in a second file").upload("labels.csv", labels)
    target, _, _, feature_names = describe_roles(visitor.click("Read again"))
    assert target == "diagnosis" and "Age" not in feature_names


def test_empty_image_labels_show_an_error_and_keep_earlier_labels(visitor, thermogram_zip):
    visitor.upload("simulated.zip", thermogram_zip.read_bytes())
    samples = visitor.app.session_state["dataset"].samples
    rows = [f"{name},{'sick' if index % 8 < 4 else 'healthy'},w{index // 4}" for index, name in enumerate(samples)]
    visitor.upload("wards.csv", "\n".join(["file,diagnosis,ward", *rows]).encode())
    expected = visitor.app.session_state["dataset"].fingerprint
    visitor.upload("empty.csv", b"")
    (box,) = [each for each in visitor.app.expander if each.label.startswith("Take classes")]
    assert "empty" in box.error[0].value and "wards.csv is still in use" in visitor.text
    assert "ward" in visitor.find_widget("selectbox", "Class").options
    assert visitor.app.session_state["dataset"].fingerprint == expected


def test_invalid_labels_keep_predictions(visitor, small_study):
    visitor.open_page("predict", small_study).select_tab("predict-view-table", "A file of patients")
    visitor.find_widget("file_uploader", "A table with").upload(
        "new.csv", make_clinic_table(seed=1).to_csv(index=False).encode()
    )
    visitor.select_tab("predict-view-table", "A file of patients")
    expected = visitor.app.session_state["new-table-result"]
    visitor.find_widget("file_uploader", "Labels in a second file").upload("empty.csv", b"")
    visitor.find_widget("button", "Read again").click()
    assert (
        "could not be applied. The file is empty" in visitor.select_tab("predict-view-table", "A file of patients").text
    )
    assert visitor.app.session_state["new-table-result"] is expected


def test_confirmation_is_bound_to_the_study_that_it_named(visitor, small_study, workspace, audited):
    visitor.open_page("studies")
    shutil.rmtree(small_study.folder)
    shutil.copytree(audited.folder, small_study.folder)  # another study under the same name
    visitor.click("Delete for good")
    assert dxlab.open_study(small_study.folder).id == audited.id
    visitor.click("Delete for good")
    assert not small_study.folder.exists()


def test_removal_is_confirmed_for_each_uploaded_model(visitor, small_study):
    for name in ("first.zip", "second.zip"):
        save_upload(name, (small_study.folder / "model.zip").read_bytes())
    first_id = visitor.open_page("predict").find_widget("button", "Remove for good").id
    visitor.click("Remove for good")
    assert len(list_uploaded_models()) == 1 and visitor.find_widget("button", "Remove for good").id != first_id


def test_audit_page_keeps_earlier_verdict_after_a_cancelled_run(visitor, audited, workspace):
    study = dxlab.open_study(shutil.copytree(audited.folder, workspace / "audited"))
    write_status(study.store.audit_directory, Status("cancelled"))
    text = visitor.open_page("audit", study).text
    assert audited.audit["verdict"] in text and "the earlier results" in text


@pytest.mark.parametrize("name", ["study.json", "status.json", "summary.json", "data.npz", "folds/0-1.npz"])
def test_every_page_survives_a_damaged_file(visitor, small_study, name, monkeypatch):
    # As `st.App` does for an error in a fragment; AppTest takes no handler.
    monkeypatch.setattr(
        "streamlit.runtime.fragment.handle_user_script_exception", lambda error, _: handle_page_error(error)
    )
    damage_file(small_study.folder / name, "truncated")
    shutil.move(small_study.folder, directory := small_study.folder.with_name("damaged"))
    study = dxlab.Study(directory)
    pages = ["data", "explore", "train", "tune", "results", "threshold", "explain", "audit", "predict", "combine"]
    texts = {page: visitor.open_page(page, study).text for page in [*pages, "sensors", "studies"]}
    assert all(name.rpartition("/")[2] in texts[page] for page in ("results", "threshold")), texts
    assert not [page for page, text in texts.items() if "Something went wrong" in text]


def test_studies_page_lists_and_rebuilds_a_damaged_study(visitor, small_study, workspace):
    shutil.copytree(small_study.folder, workspace / "intact")
    damage_file(small_study.folder / "summary.json", "empty")
    assert "summary.json" in visitor.open_page("studies", small_study).text
    assert sorted(visitor.app.dataframe[0].value["State"]) == ["damaged", "done"]
    visitor.click("Rebuild")
    wait_until(lambda: small_study.status.state == "done")
    assert "expect an AUC" in visitor.open_page("results", small_study).text


def test_unpublishing_refuses_downloads_and_fragments_of_an_open_page(visitor, small_study, workspace, monkeypatch):
    downloads = []
    monkeypatch.setattr(st, "download_button", lambda label, content, *_, **options: downloads.append(content))
    set_published(small_study)
    with monkeypatch.context() as patch:
        patch.setattr(home, "_resolvers", [lambda: workspace / ".visitors" / "visitor"])
        visitor.open_page("threshold", small_study).open_page("studies")
    fragment_argument = PublishedStudy(small_study.folder)
    assert fragment_argument.summary and len(downloads) > 3 and downloads[0]()
    set_published(small_study, False)
    for read in (*downloads, lambda: fragment_argument.summary):
        with pytest.raises(dxlab.InputError, match="no longer published"):
            read()
