import io
import zipfile

import numpy as np
import pandas as pd
import pytest
from sklearn.base import is_classifier
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer, roc_auc_score
from sklearn.model_selection import PredefinedSplit, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

import dxlab
from tests.simulated import make_clinic_table


def test_loaded_model_works_with_scikit_learn_tools(study):
    model, table = dxlab.load_model(study.folder / "model.zip"), make_clinic_table(seed=5)
    features, labels = table[list(model.feature_names_in_)], model.encode_labels(table["diagnosis"])
    assert is_classifier(model) and labels.tolist() == (table["diagnosis"] == "sick").tolist()
    accuracy = (model.predict(features) == labels).mean()
    assert model.score(features, table["diagnosis"]) == model.score(features, labels) == accuracy
    assert get_scorer("roc_auc")(model, features, labels) == roc_auc_score(labels, model.predict_proba(features)[:, 1])
    pipeline = make_pipeline(FunctionTransformer(), model).fit(features, labels)
    assert pipeline.score(features, labels) == accuracy
    assert cross_val_score(model, features, labels, cv=2).mean() == pytest.approx(accuracy)
    importance = permutation_importance(model, features, labels, scoring="roc_auc", n_repeats=2, random_state=0)
    assert features.columns[importance.importances_mean.argmax()] == "Glucose [mg/dL]"
    dependence = partial_dependence(model, features, ["Glucose [mg/dL]"], grid_resolution=3)
    changed = features.assign(**{"Glucose [mg/dL]": dependence.grid_values[0][-1]})
    assert dependence.average[0, -1] == pytest.approx(model.predict_proba(changed)[:, 1].mean())
    with pytest.raises(dxlab.InputError, match="`labels` must be among"):
        model.score(features, ["other"] * len(features))


@pytest.mark.slow
def test_classifier_passes_scikit_learn_checks():
    check_estimator(dxlab.Classifier(["logistic", "tree"], folds=2, repeats=1), on_skip=None)


def test_classifier_returns_own_labels_and_equals_study_model(without_reports):
    table = make_clinic_table(classes=("well", "ill"))
    features, options = (
        table.drop(columns=["diagnosis", "patient_id"]),
        {"models": ["logistic", "forest"], "repeats": 2},
    )
    classifier = dxlab.Classifier(**options).fit(features, table["diagnosis"], groups=table["patient_id"])
    assert set(classifier.predict(features)) == {"ill", "well"}
    study = dxlab.train(dxlab.load(table, target="diagnosis", positive="well", patient="patient_id"), **options)
    np.testing.assert_allclose(classifier.predict_proba(features), study.model().predict_proba(features), atol=1e-9)


def test_classifier_with_groups_is_not_confident_from_memorised_patients():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(40, 6)).repeat(5, axis=0) + rng.normal(0, 0.05, (200, 6))
    labels, patients = (np.arange(40) % 2).repeat(5), np.arange(40).repeat(5)
    weights = [
        dxlab.Classifier(["logistic", "forest"], repeats=1).fit(features, labels, groups).weights_
        for groups in (None, patients)
    ]
    assert weights[0]["forest"] > 0.95 and weights[1]["forest"] < 0.7


def test_external_classifiers_are_scored_on_same_folds_and_not_stored(tmp_path):
    dataset = dxlab.load(make_clinic_table())
    pipeline = make_pipeline(StandardScaler(), LogisticRegression(max_iter=300))
    models = ["logistic", pipeline, LinearSVC()]
    with pytest.warns(UserWarning, match="cannot be stored without pickle"):
        dxlab.train(dataset, models=models, repeats=1, out=tmp_path / "study")
    study = dxlab.open_study(tmp_path / "study")
    assert set(study.leaderboard.index) == {"auto", "logistic", "sklearn_Pipeline", "sklearn_LinearSVC"}
    probabilities = study.predictions.pivot(index="sample", columns="model", values="probability")
    assert probabilities["sklearn_Pipeline"].corr(probabilities["logistic"]) > 0.95
    assert probabilities["auto"].equals(probabilities["logistic"])
    assert not list(study.folder.rglob("*sklearn*"))
    assert zipfile.ZipFile(io.BytesIO(study.model().to_bytes())).namelist()[-1] == "members/logistic.npz"
    with pytest.raises(dxlab.InputError, match="pickle"):
        study.model("sklearn_LinearSVC")
    assert dxlab.audit(study)["is_whole"] and "LinearSVC" in study.report()
    assert study.write_manuscript(tmp_path / "paper")
    with pytest.raises(dxlab.InputError, match="finished already"):
        dxlab.resume(study)
    with pytest.raises(dxlab.InputError, match="`models` must hold names"):
        dxlab.train(dataset, models=[pd.DataFrame()])


def make_graded_table(names):
    rng = np.random.default_rng(0)
    indices = np.arange(90) % len(names)
    features = pd.DataFrame({"marker": 50 + 2 * indices + rng.normal(size=90), "noise": rng.normal(0, 9, 90)})
    return features, np.array(names)[indices]


def test_external_classifier_gets_own_units_and_reports_failure(without_reports):
    features, labels = make_graded_table(["healthy", "sick"])
    models = ["logistic", KNeighborsClassifier(15), LogisticRegression(C=-1)]
    with pytest.warns(UserWarning) as caught:
        study = dxlab.train(dxlab.load(features.assign(diagnosis=labels)), models=models, repeats=1)
    assert "LogisticRegression failed" in str(caught[0].message) and "Logistic" not in str(caught[1].message)
    rows = study.predictions.query("model == 'sklearn_KNeighborsClassifier'")
    aucs = [roc_auc_score(labels[fold["sample"] - 1], fold["probability"]) for _, fold in rows.groupby("fold")]
    folds = PredefinedSplit(study.assignments[0])
    assert aucs == pytest.approx(cross_val_score(models[1], features, labels, cv=folds, scoring="roc_auc"))


@pytest.mark.parametrize("names", [["benign", "Malignant", "normal"], [1, 2, 10], ["a", "b", "c"]])
def test_scorers_match_columns_to_three_classes_in_any_sort_order(names, without_reports):
    features, labels = make_graded_table(names)
    models = ["logistic", SVC(decision_function_shape="ovo"), SVC()]
    with pytest.warns(UserWarning, match="pickle"):
        study = dxlab.train(dxlab.load(features.assign(diagnosis=labels), target="diagnosis"), models=models, repeats=1)
    assert study.leaderboard.loc["sklearn_SVC", "auc"] == study.leaderboard.loc["sklearn_SVC_2", "auc"]
    model = study.model()
    columns = zip(model.classes_, model.predict_proba(features).T, strict=True)
    expected = np.mean([roc_auc_score(labels.astype(str) == name, column) for name, column in columns])
    encoded = model.encode_labels(labels)
    assert get_scorer("roc_auc_ovr")(model, features, encoded) == pytest.approx(expected)
    assert model.score(features, encoded) == (model.predict(features) == labels.astype(str)).mean()
    with pytest.raises(dxlab.InputError, match="90 entries"):
        model.score(features, labels[2:3])


def test_classifier_reads_columns_by_value_whatever_their_dtype():
    features, labels = make_graded_table([0, 1])
    features["grade"] = pd.Categorical(np.where(features["noise"] > 0, 1, 2))
    classifier = dxlab.Classifier("logistic", repeats=1)
    expected = classifier.fit(features, labels).predict_proba(features)
    with_missing = features.assign(grade=features["grade"].astype(float).mask(features.index == 0))
    np.testing.assert_allclose(classifier.predict_proba(with_missing)[1:], expected[1:])
    as_text = features.astype({"marker": str})
    np.testing.assert_allclose(classifier.fit(as_text, labels).predict_proba(as_text), expected)
    with pytest.raises(dxlab.InputError, match="'visit' of `X` holds dates"):
        classifier.fit(features.assign(visit=pd.date_range("2020", periods=90)), labels)
    with pytest.raises(dxlab.InputError, match="must hold names"):
        dxlab.Classifier(["logistic", SVC()]).fit(features, labels)


def test_classifier_reads_booleans_as_numbers_and_warns_of_unseen_categories():
    features, labels = make_graded_table([0, 1])
    flag, classifier = features["marker"] > 51, dxlab.Classifier("logistic", repeats=1)
    expected = classifier.fit(features.assign(marker=flag * 1), labels).predict_proba(features.assign(marker=flag * 1))
    for fitted, scored in [(flag, flag * 1), (flag * 1, flag), (flag.astype("boolean"), flag.astype(object))]:
        classifier.fit(features.assign(marker=fitted), labels)
        np.testing.assert_array_equal(classifier.predict_proba(features.assign(marker=scored)), expected)
    classifier.fit(features.assign(marker=np.where(flag, "yes", "no")), labels)
    with pytest.warns(UserWarning, match="'marker' of `X` has categories that count as missing"):
        classifier.predict(features.assign(marker=flag))


@pytest.mark.parametrize(("names", "positive"), [([0, 1], 0), ([2, 1], 2), (["healthy", "cancer"], "cancer")])
def test_class_weight_of_external_classifier_follows_own_labels(names, positive, without_reports):
    features, labels = make_graded_table(names)
    dataset = dxlab.load(features.assign(diagnosis=labels), positive=positive)
    classifier = DecisionTreeClassifier(max_depth=2, class_weight={names[0]: 1, names[1]: 20}, random_state=0)
    with pytest.warns(UserWarning, match="pickle"):
        study = dxlab.train(dataset, models=["logistic", classifier], repeats=1)
    folds = PredefinedSplit(study.assignments[0])
    expected = cross_val_score(classifier, features, labels, cv=folds, scoring="roc_auc")
    rows = study.predictions.query("model == 'sklearn_DecisionTreeClassifier'")
    assert [roc_auc_score(fold["label"], fold["probability"]) for _, fold in rows.groupby("fold")] == pytest.approx(
        expected
    )
    with pytest.raises(dxlab.InputError, match="`class_weight` must have keys among"):
        dxlab.train(dataset, models=DecisionTreeClassifier(class_weight={"other": 2}))
