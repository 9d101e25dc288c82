import shutil

import pytest

import dxlab
from tests.image_formats import make_scans
from tests.saved_tables import make_zip
from tests.simulated import encode_matrix_text, warm_patch


@pytest.fixture
def saved(image_study, workspace):
    return dxlab.open_study(shutil.copytree(image_study.folder, workspace / "images"))


def test_simulated_example_is_labelled_as_simulated(visitor):
    visitor.app.button(key="example-simulated").click()
    assert "Simulated thermograms: 160 thermograms in °C from 80 patients" in visitor.run().text


def test_individual_files_take_classes_from_table_and_patients_from_pattern(visitor):
    names = [f"scan{number // 2}x{number % 2}y.txt" for number in range(24)]
    for seed, name in enumerate(names):
        visitor.app.file_uploader[0].upload(name, encode_matrix_text(warm_patch(seed)))
    assert "no classes" in visitor.run().text
    visitor.upload("labels.csv", ("file,ill\n" + "".join(f"{n},{i // 2 % 2}\n" for i, n in enumerate(names))).encode())
    assert "from 12 patients" in visitor.text
    assert "from 24 patients" in visitor.set("text_input", "Patient pattern", "{patient}y").text
    assert "from 12 patients" in visitor.set("text_input", "Patient pattern", "scan{patient}x*").text
    assert all(name.startswith(f"scan{patient}x") for name, _, patient in visitor.app.dataframe[0].value.to_numpy())
    visitor.set("text_input", "Patient pattern", "").set("selectbox", "Class", "number 2")
    assert set(visitor.app.dataframe[0].value.eval("File.str[-6] == Class.astype('str')")) == {True}


def test_dicom_files_without_suffix_are_grouped_by_patient_id(visitor):
    visitor.upload("scans.zip", make_zip(make_scans()))
    assert "Folds keep 20 patients whole, by 'DICOM PatientID'" in visitor.text.replace("\\", "")
    assert "from 40 patients" in visitor.set("selectbox", "Patient", "none").text
    assert "from 20 patients" in visitor.set("selectbox", "Patient", "DICOM PatientID").text


def test_gallery_reflects_toggles_and_builder_counts_parameters(visitor, thermogram_zip):
    visitor.set("text_input", "Or, quicker", str(thermogram_zip)).open_page("train")
    assert visitor.find_widget("toggle", "**Mask").value
    seen = {visitor.app.get("plotly_chart")[0].proto.spec}
    for step, value in [
        ("Crop", False),
        ("Mask", False),
        ("Standardise", True),
        ("Normalise", False),
        ("Augment", False),
    ]:
        seen.add(visitor.set("toggle", f"**{step}", value).app.get("plotly_chart")[0].proto.spec)
    assert len(seen) == 6
    visitor.set("multiselect", "Networks", ["blocks"]).set("number_input", "Blocks", 1).set("number_input", "Dense", 0)
    assert visitor.app.dataframe[0].value["Parameters"].sum() == 9 * 16 + 9 * 16 * 16 + 2 * 4 * 16 + 17 * 2
    assert "Roughly" in visitor.text


def test_standard_pages_render_image_study(visitor, saved):
    assert visitor.open_page("train", saved).charts == 5
    visitor.open_page("results").app.get_by_key(f"level-{saved.id}").set_value("By patient")
    assert visitor.run().tiles["Accuracy"] == f"{saved.summary['by_patient'][0]['accuracy']:.0%}"
    assert visitor.open_page("threshold").what_if and not visitor.open_page("studies").app.error


def test_explain_page_shows_saliency_maps_misclassifications_and_filters(visitor, saved):
    assert visitor.open_page("explain", saved).charts == 2
    wrong = saved.predictions.query("model == 'blocks' and label != decision")
    assert visitor.select_tab("image-view", "Mistakes").charts == bool(len(wrong))
    assert visitor.select_tab("image-view", "One image").set("selectbox", "Layer", "Convolution 4").charts == 2
