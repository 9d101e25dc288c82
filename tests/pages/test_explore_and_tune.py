import shutil

import pytest

import dxlab
from dxlab.services.examples import EXAMPLES
from dxlab.services.study_list import list_studies
from tests.simulated import make_clinic_table
from tests.waiting import wait_until


def upload_table(visitor, table):
    return visitor.upload("clinic.csv", table.to_csv(index=False).encode())


def wait_for_study():
    wait_until(lambda: list_studies()[0].status.state == "done")
    return list_studies()[0]


@pytest.mark.parametrize("page", ["explore", "tune"])
def test_page_without_data_links_to_missing_step(visitor, page):
    assert "There is no data yet" in visitor.open_page(page).text


@pytest.mark.parametrize("classes", [("healthy", "sick"), ("a", "b", "c")])
def test_explore_page_renders_every_table_view(visitor, classes):
    upload_table(visitor, make_clinic_table(classes=classes)).open_page("explore")
    assert "On its own, Glucose [mg/dL] separates the classes best" in visitor.text and visitor.charts == 2
    assert visitor.set("selectbox", "Feature", "Therapy").charts == 2
    for view in ("Missing values and outliers", "Correlations", "Pairs", "Projections"):
        assert visitor.select_tab("explore-view", view).charts == 1, view
    for name in ("Age", "Therapy"):
        visitor.app.session_state["explore-view"] = "Projections"
        assert visitor.set("selectbox", "Colour by", name).charts == 1


def test_explore_page_renders_every_image_view(visitor, thermogram_zip):
    visitor.upload("simulated.zip", thermogram_zip.read_bytes()).open_page("explore")
    assert "The mean temperature is 31.6 °C in every class" in visitor.text and visitor.charts == 3
    assert visitor.select_tab("explore-images", "Projections").charts == 1


def test_data_page_merges_and_drops_classes(visitor):
    upload_table(visitor, make_clinic_table(60, 1, classes=tuple("abcd")))
    visitor.set("multiselect", "Merge into one class", ["a", "b"]).set("multiselect", "Leave out", ["d"])
    assert "Choose the positive class" in visitor.text
    assert "15 c and 30 a + b" in visitor.set("multiselect", "Positive class", ["c"]).text


def test_tissue_preset_sets_class_grouping(visitor):
    upload_table(visitor, make_clinic_table(60, 1, classes=tuple(EXAMPLES["tissue"].class_counts)))
    visitor.set("button_group", "Usual groupings", "Three classes")
    assert visitor.app.session_state["dataset"].classes == ("adi + con", "car", "fad + gla + mas")


def test_preprocessing_grid_starts_in_one_click(visitor):
    upload_table(visitor, make_clinic_table()).open_page("train").set("button_group", "Models", ["linear"]).click(
        "Compare 16 configurations"
    )
    study = wait_for_study()
    assert len(study.settings.candidates) == 16
    assert "taking the best configuration scores" in visitor.open_page("train", study).text and visitor.charts == 2


def test_every_page_renders_study_with_grid_feature_selection_and_search(visitor, grid_study, workspace):
    study = dxlab.open_study(shutil.copytree(grid_study.folder, workspace / "grid"))
    assert visitor.open_page("results", study).charts == 6 and "Tuning clearly helped" in visitor.text
    for model in ("best", "auto@top2", "knn@tuned", "tree@expand"):
        visitor.open_page("results", study).set("selectbox", "Model", model)
        assert visitor.open_page("threshold").what_if and visitor.open_page("explain").charts == 2
    assert "preprocessing grid" in visitor.open_page("studies").app.dataframe[0].value["Preprocessing"].iloc[0]


def test_search_uses_train_page_preprocessing_and_is_monitored_and_extended(visitor):
    upload_table(visitor, make_clinic_table()).open_page("train").set("toggle", "**Expand**", True).open_page("tune")
    visitor.set("number_input", "Trials", 12).set("number_input", "rounds", 190).click("Start the search")
    study = wait_for_study()
    assert study.settings.recipe.expand and study.trials("xgboost")["rounds"].min() >= 190
    assert "The search's own best" in visitor.open_page("tune", study).text and visitor.charts == 4
    assert visitor.tiles["Held-out AUC, tuned"] == f"{study.leaderboard['auc']['xgboost@tuned']:.3f}"
    visitor.set("number_input", "More trials", 3).click("Extend")
    assert len(wait_for_study().trials("xgboost")) == 15 and len(list_studies()) == 2
