import shutil

import pytest

import dxlab
from dxlab.services.study_list import list_studies
from tests.simulated import make_clinic_table
from tests.waiting import wait_until


def as_csv(table):
    return table.to_csv(index=False).encode()


def wait_for_study():
    wait_until(lambda: list_studies()[0].status.state != "running")
    return list_studies()[0]


@pytest.mark.parametrize("page", ["train", "results", "threshold", "explain", "studies"])
def test_empty_page_links_to_missing_step(visitor, page):
    assert "Load data" in [link.label for link in visitor.open_page(page).app.main.get("page_link")]
    assert "not a medical device" in visitor.text


def test_example_produces_result_in_two_clicks(visitor):
    assert "212 malignant and 357 benign" in visitor.click("Wisconsin").text
    visitor.click("Train with defaults")
    assert wait_for_study().estimate["auc"] > 0.98
    assert "expect an AUC of 0.99" in visitor.open_page("train").text


def test_data_page_asks_for_positive_class_of_labels_1_and_2(visitor):
    visitor.upload("clinic.csv", as_csv(make_clinic_table(classes=(1, 2))))
    assert "Choose the positive class" in visitor.text
    assert visitor.find_widget("button", "Train with defaults").disabled
    assert "Folds keep 45 patients whole, by 'patient_id'" in visitor.text
    visitor.set("multiselect", "Positive class", ["1"]).set("multiselect", "Ignored", ["patient_id", "Age"])
    assert "90 samples from 45 patients, with 3 features each: 46 diagnosis=1" in visitor.text
    assert "with 3 features" in visitor.open_page("train").open_page("data").text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (as_csv(make_clinic_table(classes=("sick",))), "only one class"),
        (as_csv(make_clinic_table(4)), "Too few samples"),
    ],
    ids=["empty", "one class", "few"],
)
def test_data_page_explains_invalid_input(visitor, content, message):
    assert message in visitor.upload("bad.csv", content).app.error[0].value


def test_loading_new_data_closes_open_study(visitor, saved):
    visitor.open_page("results", saved).open_page("data").click("Load other data").upload(
        "other.csv", as_csv(make_clinic_table(seed=2))
    )
    assert "No study is open" in visitor.open_page("results").text


def test_train_page_shows_shapes_and_applies_toggles(visitor):
    visitor.upload("clinic.csv", as_csv(make_clinic_table())).open_page("train")
    visitor.set("toggle", "**Augment", True).set("toggle", "**Expand", True).set("toggle", "**Polynomial", True)
    assert "180 rows × 104 columns" in visitor.text.replace("&nbsp;", " ")
    visitor.find_widget("button_group", "Models").set_value(["logistic", "tree"])
    visitor.run().click("Train 2 models")
    settings = wait_for_study().settings
    assert settings.recipe == dxlab.TableRecipe(augment=2, expand=True, polynomial=2)
    assert settings.models == ("logistic", "tree")
    assert visitor.run().charts == 2


def test_train_page_cancels_and_resumes(visitor):
    visitor.upload("clinic.csv", as_csv(make_clinic_table())).open_page("train").set("number_input", "Repeats", 100)
    assert "was cancelled" in visitor.click("Train 14 models").click("Cancel").text
    assert "still training" in visitor.click("Resume").open_page("results").text
    visitor.open_page("train").click("Cancel")


def test_results_page_shows_estimate_and_every_model(visitor, saved):
    visitor.open_page("results", saved).set("toggle", "Draw the other", True)
    assert f"AUC of {saved.estimate['auc']:.2f}" in visitor.text
    assert "larger class, healthy, would score 0.50 and 51%" in visitor.text
    assert (visitor.charts, len(visitor.app.dataframe[0].value)) == (2, 15)
    visitor.select_tab("results-view", "Precision, recall and calibration")
    assert visitor.charts == 2 and "Observed frequency" in visitor.app.get("plotly_chart")[1].proto.spec


def test_threshold_slider_updates_scores_and_is_saved_with_model(visitor, saved):
    visitor.open_page("threshold", saved)
    assert visitor.tiles["Accuracy"] == f"{saved.estimate['accuracy']:.0%}"
    visitor.release_slider(0.2)
    sick = saved.predictions.query("model == 'auto' and label == 1")
    assert visitor.tiles["Sensitivity"] == f"{(sick['probability'] >= 0.2).mean():.0%}"
    assert visitor.open_page("results").open_page("threshold").what_if["current"][0]["threshold"] == 0.2
    visitor.click("Save with the model")
    assert dxlab.load_model(saved.folder / "model.zip").threshold == 0.2


@pytest.mark.parametrize("goal", [dxlab.Goal("sensitivity", 0.9), dxlab.Goal("cost", 5), dxlab.Goal("youden")], ids=str)
def test_goal_sets_threshold_slider_and_reports_nested_scores(visitor, saved, goal):
    visitor.open_page("threshold", saved).set("selectbox", "Goal", goal.kind)
    model = saved.model(goal=goal)
    assert visitor.what_if["current"][0]["threshold"] == model.threshold
    assert visitor.tiles["Specificity"] == f"{model.about['scores']['specificity']:.0%}"


@pytest.mark.parametrize("threshold", [0.0, 0.5, 1.0])
def test_threshold_views_render_at_extreme_thresholds(visitor, saved, threshold):
    visitor.open_page("threshold", saved).release_slider(threshold)
    assert visitor.release_slider(prevalence=0.02).select_tab("threshold-view", "Decision curve").charts == 1
    assert visitor.what_if["prevalence"] == 0.02
    assert visitor.what_if["current"][0]["threshold"] == threshold


def test_explain_page_has_three_views(visitor, saved):
    assert "depends most on Glucose [mg/dL]" in visitor.open_page("explain", saved).text
    assert visitor.charts == 2
    assert visitor.select_tab("explain-view", "One feature").set("selectbox", "Feature", "Therapy").charts == 1
    assert visitor.select_tab("explain-view", "One patient").set("selectbox", "Sample", 7).charts == 1


@pytest.mark.parametrize("page", ["train", "results", "threshold", "explain"])
def test_pages_support_three_classes(visitor, three_class_study, workspace, page):
    study = dxlab.open_study(shutil.copytree(three_class_study.folder, workspace / "three"))
    assert visitor.open_page(page, study).charts >= 2 * (page != "threshold") and not visitor.app.error


def test_studies_are_compared_renamed_and_deleted(visitor, saved, workspace):
    shutil.copytree(saved.folder, workspace / "second")
    assert visitor.open_page("studies", saved).charts == 1
    visitor.find_widget("text_input", "Name").set_value("*Best* one")
    assert "*Best* one" in list(visitor.click("Save the name").app.dataframe[0].value["Study"])
    assert "One study is saved" in visitor.click("Delete for good").text
    assert not saved.folder.exists()


def test_saved_study_is_never_shown_with_different_dataset(visitor, saved):
    visitor.upload(
        "other.csv", make_clinic_table(seed=3).rename(columns={"Age": "Weight"}).to_csv(index=False).encode()
    )
    assert "Weight" not in visitor.open_page("explore", saved).find_widget("selectbox", "Feature").options
    assert "other.csv" not in visitor.open_page("data").text
    assert (
        "other.csv: 90 samples" in visitor.click("Load other data").click("other").text
        and "study" not in visitor.app.query_params
    )


def test_image_grid_toggle_does_not_start_training_on_table(visitor, saved, workspace):
    visitor.app.session_state["grid"] = True
    visitor.open_page("train", saved)
    assert len(list(workspace.glob("*/study.json"))) == 1
