"""Every page and file follows the saved goal, the audit's verdict and the class names."""

import html
import io
import json
import re
import shutil
import zipfile

import numpy as np
import pandas as pd
import pytest

import dxlab
from dxlab.metrics.scores import format_score
from pages.components import downloads
from pages.components.text import escape_markdown
from tests.simulated import make_clinic_table

GOAL = dxlab.Goal("sensitivity", 0.975)


def simulate_patients():
    table = make_clinic_table(60, classes=(1, 2), seed=1).drop(columns="Therapy")
    table["Glucose [mg/dL]"] += np.random.default_rng(1).normal(0, 12, len(table)).round(2)
    return table.assign(part=np.where(np.arange(len(table)) >= 92, "test", "train"))


def copy_study(study, workspace):
    return dxlab.open_study(shutil.copytree(study.folder, workspace / "copy"))


@pytest.fixture
def coded_study(trained, workspace):
    """Labels 1 and 2, two repeats, and a test set."""
    options = {"models": "logistic,linear", "folds": 3, "repeats": 2, "test_set": "part=test"}
    dataset = dxlab.load(simulate_patients(), target="diagnosis", positive=2)
    return copy_study(trained("coded", lambda: dxlab.train(dataset, **options)), workspace)


@pytest.fixture
def offered_files(monkeypatch):
    """By file name, the function behind each download button that was drawn."""
    contents = {}
    monkeypatch.setattr(
        downloads.st, "download_button", lambda label, content, name, *_, **__: contents.update({name: content})
    )
    return contents


def download_table(offered_files, name):
    return pd.read_csv(io.BytesIO(offered_files[name]()))


def compute_accuracy(predictions):
    return (predictions["label"] == predictions["decision"]).mean()


def assert_files_agree(study, goal, titles, verdict):
    """Return the expected accuracy, threshold and confusion matrix, computed from `predictions.csv`."""
    predictions = pd.read_csv(study.folder / "predictions.csv").query("model == 'auto'")
    model = dxlab.load_model(study.folder / "model.zip")
    accuracy = compute_accuracy(predictions)
    assert (model.goal, model.class_titles) == (goal, titles)
    assert model.about["scores"]["accuracy"] == pytest.approx(accuracy)
    summary = json.loads((study.folder / "summary.json").read_text())
    assert summary == study.summary
    assert summary["estimate"]["threshold"] == model.threshold
    assert study.estimate["accuracy"] == study.leaderboard["accuracy"]["auto"] == pytest.approx(accuracy)
    assert study.predictions.query("model == 'auto'")["decision"].tolist() == predictions["decision"].tolist()
    assert tuple(row["class"] for row in summary["by_class"]) == titles
    assert summary["by_class"][1]["sensitivity"] == pytest.approx(predictions.query("label == 1")["decision"].mean())

    test_predictions = pd.read_csv(study.folder / "test_predictions.csv")
    for table in (predictions, test_predictions):
        assert table["decision"].tolist() == (table["probability"] >= table["threshold"]).tolist()
        assert table["predicted_class"].tolist() == [titles[decision] for decision in table["decision"]]
    assert test_predictions["decision"].tolist() == model.predict(simulate_patients()[92:]).tolist()
    for estimate in (summary["test_estimate"], model.about["test_estimate"]):
        assert estimate["accuracy"] == pytest.approx(compute_accuracy(test_predictions))

    card = zipfile.ZipFile(study.folder / "model.zip").read("README.md").decode().replace("\\", "")
    assert f"calls {titles[1]} from a probability of {model.threshold:.4f}" in card
    assert (verdict or "had not been audited") in card.replace("\u2060", "")
    report = html.unescape((study.folder / "report.html").read_text("utf-8").partition("<script>")[0])
    assert (verdict or "has not been audited") in report
    assert report.count(f"{accuracy:.0%} accuracy at a threshold of {model.threshold:.3f}") == 2  # and the checklist
    assert f"Accuracy<b>{accuracy:.0%}</b>" in report
    assert set(re.findall(r"at a threshold of ([\d.]+)", report)) == {f"{model.threshold:.3f}"}
    if verdict:
        audit = json.loads((study.folder / "audit.json").read_text())
        assert audit == study.audit
        groups = pd.DataFrame(audit["subgroups"]["Age"])
        assert np.average(groups["accuracy"], weights=groups["samples"]) == pytest.approx(accuracy)
    return accuracy, model.threshold, pd.crosstab(predictions["label"], predictions["decision"]).to_numpy() / 2


def assert_views_agree(visitor, offered_files, study, goal, titles, verdict):
    accuracy, threshold, matrix = assert_files_agree(study, goal, titles, verdict)
    rule = f"at a threshold of {threshold:.3f} ({goal.describe_criterion()})"
    for page in ("threshold", "results"):
        assert visitor.open_page(page, study).tiles["Accuracy"] == f"{accuracy:.0%}"
        confusion = download_table(offered_files, "confusion.csv").set_index("true class")
        assert tuple(confusion) == titles
        np.testing.assert_allclose(confusion, matrix)
    assert f"{accuracy:.0%} accuracy {rule}" in visitor.text
    assert download_table(offered_files, "leaderboard.csv")["accuracy"][0] == pytest.approx(accuracy)
    assert offered_files["test_predictions.csv"]() == (study.folder / "test_predictions.csv").read_bytes()
    if verdict:
        assert escape_markdown(verdict) in [each.value for each in (*visitor.app.success, *visitor.app.warning)]
        visitor.open_page("audit").select_tab("audit-view", "Subgroups")
        groups = download_table(offered_files, "subgroups.csv")
        assert np.average(groups["accuracy"], weights=groups["samples"]) == pytest.approx(accuracy)
    visitor.open_page("predict").select_tab("predict-view-table", "Model card")
    assert f"calls {titles[1]} from a probability of {threshold:.4f}" in visitor.text
    assert (verdict or "had not been audited") in visitor.text
    visitor.open_page("studies")
    assert offered_files["predictions.csv"]() == (study.folder / "predictions.csv").read_bytes()
    return accuracy


def test_every_view_follows_goal_verdict_and_class_names(visitor, offered_files, coded_study):
    """The pages, `coded_study` and `writer` are three Study objects, as in three processes."""
    writer = dxlab.open_study(coded_study.folder)
    titles = ("diagnosis=1", "diagnosis=2")
    stored_scores = (coded_study.folder / "test" / "probabilities.npz").stat().st_mtime_ns
    default_accuracy = assert_views_agree(visitor, offered_files, coded_study, dxlab.Goal(), titles, None)

    verdict = dxlab.audit(writer, shuffles=19)["verdict"]
    assert_views_agree(visitor, offered_files, coded_study, dxlab.Goal(), titles, verdict)

    writer.save_goal(GOAL)
    assert assert_views_agree(visitor, offered_files, coded_study, GOAL, titles, verdict) < default_accuracy - 0.05

    menu_key = f"class-names-{coded_study.id}-0"
    visitor.open_page("results").select_tab(menu_key, True).find_widget("text_input", "Name of \\'1").set_value(
        "healthy"
    )
    visitor.find_widget("text_input", "Name of \\'2").set_value("<b>cancer</b>")
    visitor.app.session_state[menu_key] = True
    visitor.click("Save the names")
    assert_views_agree(visitor, offered_files, coded_study, GOAL, ("healthy", "<b>cancer</b>"), verdict)
    assert "<b>cancer" not in (coded_study.folder / "report.html").read_text("utf-8")
    assert (coded_study.folder / "test" / "probabilities.npz").stat().st_mtime_ns == stored_scores


def test_results_follow_model_and_patient_level(visitor, coded_study):
    coded_study.save_goal(dxlab.Goal("fixed", 0.1), "linear")
    predictions = coded_study.predictions.query("model == 'linear'")
    by_patient = predictions.groupby(["repeat", "patient"], observed=True)[["probability", "label"]].mean()
    visitor.open_page("results", coded_study).set("selectbox", "Model", "linear")
    for level, table in {"By sample": predictions, "By patient": by_patient}.items():
        visitor.app.session_state[f"level-{coded_study.id}"] = level
        accuracy = format_score("accuracy", ((table["probability"] >= 0.1) == table["label"]).mean())
        assert visitor.run().tiles["Accuracy"] == accuracy
        assert f"AUC of {visitor.tiles['AUC']} " in visitor.text
        assert f"{accuracy} accuracy at a threshold of 0.100 (set by hand)" in visitor.text
        assert "owes part of it to chance" in visitor.text
    assert "owes part of it to chance" not in visitor.set("selectbox", "Model", "auto").text
    visitor.open_page("threshold").set("selectbox", "Model", "linear")
    assert visitor.what_if["current"][0]["threshold"] == 0.1
    assert visitor.find_widget("button", "Saved with the model").disabled


def test_threshold_page_shows_fractional_counts_and_goals(visitor, coded_study):
    cases = coded_study.predictions.query("model == 'auto' and label == 1")["probability"].sort_values()
    visitor.open_page("threshold", coded_study).release_slider(float(cases[:2].mean()))
    case_count = len(cases) // 2
    assert f"finds {case_count - 0.5} of the {case_count} diagnosis=2 samples and misses 0.5" in visitor.text
    visitor.set("selectbox", "Goal", "sensitivity").set("number_input", "Sensitivity", 97.5)
    assert "at least 97.5% sensitivity" in visitor.click("Save with the model").text
    assert coded_study.get_goal() == GOAL


def test_three_classes_return_to_most_probable_class(visitor, trained, workspace):
    dataset = dxlab.load(make_clinic_table(classes=("mild", "none", "severe")))
    study = copy_study(trained("three quick", lambda: dxlab.train(dataset, models="logistic", repeats=1)), workspace)
    original = (study.folder / "predictions.csv").read_bytes()
    visitor.open_page("threshold", study).set("selectbox", "Class", 2).release_slider(0.05)
    visitor.click("Save with the model")
    assert (study.folder / "predictions.csv").read_bytes() != original
    assert "at a threshold of 0.050 for severe" in visitor.open_page("results").text
    visitor.open_page("threshold").set("selectbox", "Goal", "likeliest").click("Save with the model")
    assert (study.folder / "predictions.csv").read_bytes() == original
    assert dxlab.load_model(study.folder / "model.zip").threshold is None
    for view in ("Who changes", "Decision curve"):
        assert "Calling the most probable class" in visitor.select_tab("threshold-view", view).text


def test_donor_counts_match_confusion_matrix(visitor, offered_files, trained, cells, workspace):
    options = {"models": "additive_intensity", "folds": 3, "repeats": 1}
    study = copy_study(trained("quick cells", lambda: dxlab.train(cells, **options)), workspace)
    default_count = pd.DataFrame(study.summary["by_donor"])["called tumour cell"].sum()
    study.save_goal(dxlab.Goal("fixed", 0.01))
    visitor.open_page("results", study)
    count = download_table(offered_files, "confusion.csv")["tumour cell"].sum()
    assert count > default_count
    assert download_table(offered_files, "by-donor.csv")["called tumour cell"].sum() == count
    assert pd.DataFrame(study.summary["by_donor"])["called tumour cell"].sum() == count


def test_predict_page_names_class_and_withholds_empty_patient(visitor, offered_files, coded_study):
    coded_study.rename_classes({1: "healthy", 2: "cancer"})
    visitor.open_page("predict", coded_study)
    for field in visitor.app.number_input:
        field.set_value(None)
    assert visitor.run().tiles == {"Decision": "No decision"}

    table = simulate_patients()[92:].reset_index(drop=True)
    table.loc[0, ["Glucose [mg/dL]", "Leptin, µg", "Age"]] = np.nan
    visitor.select_tab("predict-view-table", "A file of patients")
    visitor.find_widget("file_uploader", "A table").upload("new.csv", table.to_csv(index=False).encode())
    visitor.select_tab("predict-view-table", "A file of patients")
    assert "missing most of the important features: 1 sample" in visitor.text
    for written in (
        download_table(offered_files, "predictions.csv"),
        pd.read_excel(io.BytesIO(offered_files["predictions.xlsx"]()), engine="openpyxl"),
    ):
        assert written.loc[0, ["decision", "predicted_class"]].isna().all()
        assert written["predicted_class"][1:].equals(written["decision"][1:].map({0: "healthy", 1: "cancer"}))


def test_outlier_download_is_complete(visitor, offered_files):
    values = np.random.default_rng(0).standard_cauchy((300, 24)).round(3)
    table = pd.DataFrame(values).add_prefix("marker ").assign(diagnosis=np.arange(300) % 2)
    visitor.upload("wide.csv", table.to_csv(index=False).encode()).open_page("explore")
    visitor.select_tab("explore-view", "Missing values and outliers")
    low, high = np.quantile(values, [0.25, 0.75], axis=0)
    expected = ((values < low - 3 * (high - low)) | (values > high + 3 * (high - low))).sum()
    assert len(download_table(offered_files, "outliers.csv")) == expected > 500
    assert len(visitor.app.dataframe[0].value) == 500
