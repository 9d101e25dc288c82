import shutil

import dxlab
from tests.simulated import make_clinic_table, make_two_test_tables
from tests.waiting import wait_until


def test_predict_form_updates_on_change_and_matches_bundle_probability(visitor, saved):
    visitor.open_page("predict", saved).set("number_input", "Glucose", 400.0).set("number_input", "Leptin", None)
    patient = {"Glucose [mg/dL]": 400, "Leptin, µg": None, "Age": visitor.find_widget("number_input", "Age").value}
    patient["Therapy"] = visitor.find_widget("selectbox", "Therapy").value
    expected = dxlab.load_model(saved.folder / "model.zip").predict_proba(patient)[0, 1]
    assert visitor.tiles["Probability of sick"] == f"{expected:.1%}" and visitor.tiles["Decision"] == "sick"
    assert "outside the training range" in visitor.text and "Unknown, and so imputed" in visitor.text
    assert visitor.set("number_input", "Glucose", 70.0).tiles["Decision"] == "healthy" and visitor.charts == 1


def test_uploaded_bundle_validates_on_file_without_study(visitor, study):
    assert "damaged" in visitor.open_page("predict").upload("model.zip", b"PK").text
    visitor.upload("theirs.zip", study.model("logistic").to_bytes()).select_tab(
        "predict-view-table", "A file of patients"
    )
    table = make_clinic_table(60, seed=4)
    visitor.app.file_uploader[1].upload("site.csv", table.drop(columns="Age").to_csv(index=False).encode())
    assert "missing column 'Age'" in visitor.run().text
    visitor.click("Choose another").app.file_uploader[1].upload("site.csv", table.to_csv(index=False).encode())
    assert "On 60 new patients" in visitor.run().text and visitor.charts == 4
    assert "Of 120 samples in site.csv" in visitor.set("selectbox", "True class", "").text


def test_single_image_gets_probability_and_saliency_map(visitor, image_study, simulation, workspace):
    saved = dxlab.open_study(shutil.copytree(image_study.folder, workspace / "saved"))
    visitor.open_page("predict", saved).app.file_uploader[1].upload("new.tiff", simulation.encode_files()[0][1])
    assert "The probability of sick is" in visitor.run().text and visitor.charts == 1


def test_combine_page_uses_common_folds_or_falls_back_to_calculator(visitor, workspace):
    tables = [*make_two_test_tables(100), make_two_test_tables(60)[0].drop(columns="patient")]
    for name, table in zip("abc", tables, strict=True):
        dxlab.train(dxlab.load(table), models="logistic", repeats=1, out=workspace / name, name=name)
    visitor.open_page("combine").set("multiselect", "Tests", ["a", "b"]).click("Train on common folds")
    wait_until(lambda: "100 patients who have every test" in visitor.run().text)
    assert "go on to the second test" in visitor.select_tab("combine-view", "Screen, then confirm").text
    assert visitor.select_tab("combine-view", "One person").set("number_input", "a", 90.0).tiles == {
        "Probability of sick": "90.0%"
    }
    text = visitor.set("multiselect", "Tests", ["a", "c"]).text
    assert "has not been validated" in text and "AUC" not in text


def test_file_of_controls_is_validated_once_the_positive_class_is_chosen(visitor, saved):
    table = make_clinic_table(60, 1, seed=4).query("diagnosis == 'healthy'").assign(diagnosis="volunteer")
    visitor.open_page("predict", saved).select_tab("predict-view-table", "A file of patients")
    visitor.app.file_uploader[1].upload("controls.csv", table.to_csv(index=False).encode())
    assert "if they are negative" in visitor.run().text
    assert "'volunteer' as healthy" in visitor.set("multiselect", "Counts as sick", ["sick"]).text
