import json
import shlex

import pandas as pd
import pytest

import dxlab
from dxlab.cli import main
from dxlab.datasets.class_names import format_class_names
from dxlab.reporting.command import build_command
from tests.simulated import make_clinic_table


@pytest.mark.parametrize(
    ("classes", "options", "expected"),
    [
        ((1, 2), {"positive": 2, "class_names": {1: "healthy", 2.0: "cancer"}}, ("healthy", "cancer")),
        ((1, 2), {"positive": 1, "class_names": "1=cancer"}, ("diagnosis=2", "cancer")),
        (("<50", ">=50"), {"positive": ">=50", "class_names": '">=50=old, frail", <50=a=b'}, ("a=b", "old, frail")),
        ((1, 2, 3), {"positive": 3, "class_names": "1=a,2=b,3=c"}, ("a + b", "c")),
        ((1, 2, 3), {"positive": 3, "class_names": "1 + 2=benign"}, ("benign", "diagnosis=3")),
        ((1, 2, 3), {"positive": 2, "drop": 3, "class_names": "1=a,2=b,3=c"}, ("a", "b")),
    ],
)
def test_class_names_resolve_and_round_trip(classes, options, expected):
    table = make_clinic_table(classes=classes)
    dataset = dxlab.load(table, **options)
    assert dataset.class_titles == expected
    assert dxlab.load(table, **options | {"class_names": format_class_names(dataset)}).class_titles == expected


@pytest.mark.parametrize(
    ("class_names", "message"),
    [
        ("3=other", "no class '3'"),
        ("healthy,cancer", "CLASS=NAME"),
        (["healthy", "cancer"], "must be a dict"),
        ("1= ", "1 to 80 characters"),
        ({1: None}, "1 to 80 characters"),
        ("1=a,1=b", "more than once"),
        ("1=same,2=Same", "both class"),
        ("1=2", "both class"),
    ],
)
def test_invalid_class_names_are_rejected(class_names, message):
    with pytest.raises(dxlab.InputError, match=message):
        dxlab.load(make_clinic_table(classes=(1, 2)), positive=2, class_names=class_names)


def test_command_line_accepts_class_names(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    make_clinic_table(classes=(1, 2)).to_csv("data.csv", index=False)
    options = ["data.csv", "--positive", "2", "--class-names", "1=healthy,2==cancer()"]
    assert main(["check", *options, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["class_names"] == {"1": "healthy", "2": "=cancer()"}
    assert main(["train", *options, "--models", "logistic", "--repeats", "1", "--out", "study"]) == 0
    assert main(["predict", "study/model.zip", "data.csv", "--out", "scored.csv"]) == 0
    scored = pd.read_csv("scored.csv")
    assert list(scored)[2:5] == ["decision", "predicted_class", "flags"]
    assert scored["predicted_class"].equals(scored["decision"].map({0: "healthy", 1: "'=cancer()"}))
    study = dxlab.open_study("study")
    study.rename_classes({"=cancer()": "cancer"})
    words = shlex.split(build_command(study))
    assert words[words.index("--class-names") + 1] == "1=healthy,2=cancer"
