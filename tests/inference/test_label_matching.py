"""A file's labels are matched to a model's classes as in training, or refused."""

import io

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score
from sklearn.model_selection import GridSearchCV

import dxlab
from dxlab.datasets.classes import infer_value_labels
from dxlab.models.external import name_classifiers
from dxlab.storage.datasets import load_dataset, save_dataset
from dxlab.storage.store import DatasetStore
from dxlab.utils.files import read_json, write_json

pytestmark = pytest.mark.slow

COINFECTION = ["HBV", "HBV + HCV", "HCV", "healthy"]
STAGES = ["healthy", "benign", "cancer"]


def make_table(values, seed=0):
    indices = np.arange(20 * len(values)) % len(values)
    markers = np.random.default_rng(seed).normal(size=(len(indices), 2)) + indices[:, None]
    return pd.DataFrame(markers, columns=["antigen", "antibody"]).assign(diagnosis=np.array(values)[indices])


def load_table(values, **options):
    return dxlab.load(make_table(values), patient="none", **options)


def train_model(values, output_directory, **options):
    """Through a reopened study and a bundle, which must both keep the classes' values."""
    dxlab.train(load_table(values, **options), models="logistic", folds=2, repeats=1, out=output_directory / "study")
    return dxlab.load_model(io.BytesIO(dxlab.open_study(output_directory / "study").model().to_bytes()))


@pytest.mark.parametrize(
    ("values", "options", "expected"),
    [
        (COINFECTION, {}, {"HBV": 0, "HBV + HCV": 1, "HCV": 2, "healthy": 3}),
        (COINFECTION, {"positive": "HBV + HCV"}, {"HBV": 0, "HBV + HCV": 1, "HCV": 0, "healthy": 0}),
        (COINFECTION, {"positive": "HBV,HCV", "drop": "HBV + HCV"}, {"HBV": 1, "HBV + HCV": -1, "healthy": 0}),
        (["healthy", "HIV + TB"], {}, {"healthy": 0, "HIV + TB": 1, "TB": -1}),
        (STAGES, {"positive": "cancer", "drop": "benign"}, {"benign": -1, "cancer": 1}),
        ([0, 1, 2], {"positive": 2, "drop": 1}, {0: 0, 1: -1}),
        ([0, 1, 2], {"positive": 2, "drop": 0}, {0: -1, 1: 0}),
        (["healthy", "sick"], {}, {"control": 0, "case": 1}),
    ],
)
def test_validation_gives_each_value_its_training_label(values, options, expected, tmp_path):
    model, new = train_model(values, tmp_path, **options), make_table(list(expected), seed=1)
    labels = new["diagnosis"].map(expected)
    kept = new[labels >= 0]
    validation = model.validate(new, patient="none")
    assert validation.predictions.labels.tolist() == labels[labels >= 0].tolist()
    accuracy = accuracy_score(model.classes_[labels[labels >= 0]], model.predict(kept))
    assert validation.scores["accuracy"].value == pytest.approx(accuracy)


@pytest.mark.parametrize(
    ("values", "positive", "new_values"),
    [
        (["malignant", "benign"], "benign", ["cancer", "benign"]),
        (["sick", "healthy"], "healthy", ["control", "case"]),
        (["normal", "benign"], "benign", ["benign", "malignant"]),
        ([1, 0], 0, [True, False]),
        ([1, 2], 2, [0, 1]),
    ],
)
def test_validation_asks_if_the_names_contradict_the_model(values, positive, new_values, tmp_path):
    model, new = train_model(values, tmp_path, positive=positive), make_table(new_values, seed=1)
    with pytest.raises(dxlab.InputError, match="Name the positive class"):
        model.validate(new)
    labels = model.validate(new, patient="none", positive=new_values[1]).predictions.labels
    assert (labels == (new["diagnosis"] == new_values[1])).all()


def test_dropped_class_is_never_scored(tmp_path):
    model, new = train_model(STAGES, tmp_path, positive="cancer", drop="benign"), make_table(STAGES, seed=1)
    assert len(model.validate(new, patient="none", positive="cancer").predictions.labels) == 40
    with pytest.raises(dxlab.InputError, match="only classes that were dropped"):
        model.validate(new.query("diagnosis == 'benign'"))
    with pytest.raises(dxlab.InputError, match="received 'benign'"):
        model.encode_labels(new["diagnosis"])


def test_merge_that_takes_the_name_of_another_class_is_refused():
    with pytest.raises(dxlab.InputError, match=r"would be named 'HBV \+ HCV', as another class is"):
        load_table(COINFECTION, positive="HBV + HCV", drop="healthy")


def test_naming_a_class_leaves_the_class_that_contains_its_name():
    dataset = load_table(COINFECTION, class_names={"HBV": "hepatitis B"})
    assert dataset.class_titles == ("hepatitis B", "HBV + HCV", "HCV", "healthy")


def test_earlier_formats_split_a_name_unless_another_class_shares_a_part():
    assert infer_value_labels(["fad + mas", "car"]) == {"fad": 0, "mas": 0, "car": 1}
    assert infer_value_labels(COINFECTION) == {name: label for label, name in enumerate(COINFECTION)}


def test_dataset_of_an_earlier_format_recovers_its_dropped_and_merged_values(tmp_path):
    dataset = load_table([*STAGES, "cyst", "unclear"], positive="cancer", drop="benign,unclear")
    save_dataset(dataset, tmp_path)
    path = DatasetStore(tmp_path).description_path
    write_json(path, {key: value for key, value in read_json(path).items() if key != "value_labels"})
    expected = {"benign": -1, "cancer": 1, "cyst": 0, "healthy": 0, "unclear": -1}
    assert dataset.value_labels == expected and expected.items() <= load_dataset(tmp_path, "id").value_labels.items()


def test_class_weights_in_a_search_grid_are_keyed_by_class_index():
    search = GridSearchCV(LogisticRegression(class_weight={1: 2}), [{"class_weight": [{0: 9, 1: 1}, "balanced"]}])
    (encoded,) = name_classifiers([search], load_table([0, 1], positive=0)).values()
    assert encoded.param_grid == [{"class_weight": [{1: 9, 0: 1}, "balanced"]}]
    assert encoded.estimator.class_weight == {0: 2} and search.estimator.class_weight == {1: 2}


def test_members_of_one_class_cannot_have_different_weights():
    classifier = LogisticRegression(class_weight={"benign": 3, "healthy": 9})
    with pytest.raises(dxlab.InputError, match="one weight"):
        name_classifiers([classifier], load_table(STAGES, positive="cancer"))
