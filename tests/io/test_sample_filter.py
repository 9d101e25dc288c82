"""`include` and `exclude`."""

import json

import numpy as np
import pandas as pd
import pytest

import dxlab
from dxlab.cli import main
from dxlab.reporting.command import build_command

ROWS = np.arange(120)
TABLE = pd.DataFrame(
    {
        "patient": [f"person{row // 2}x" for row in ROWS],
        "ward": np.array(["North", "south", "east, upper"])[ROWS // 2 % 3],
        "stage": ROWS // 2 % 5,
        "marker": np.random.default_rng(0).normal(size=120),
        "diagnosis": np.array(["healthy", "sick"])[ROWS // 2 % 2],
    }
)


@pytest.mark.parametrize(
    ("options", "query"),
    [
        ({"include": "WARD=north, South"}, "ward in ['North', 'south']"),
        ({"include": ["ward=North", "ward=south", "stage=1.0,2"]}, "ward in ['North', 'south'] and stage in [1, 2]"),
        ({"exclude": "ward=east, upper"}, "ward != 'east, upper'"),
        ({"include": "stage=0,1,2", "exclude": "patient=person0x"}, "stage < 3 and patient != 'person0x'"),
    ],
)
def test_filter_keeps_the_rows_of_a_pandas_query(options, query):
    dataset, expected = dxlab.load(TABLE, **options), TABLE.query(query)
    assert dataset.samples.tolist() == (expected.index + 1).tolist()
    assert dataset.matrix[:, dataset.schema.names.index("marker")] == pytest.approx(expected["marker"].to_numpy())
    assert dataset.labels.tolist() == (expected["diagnosis"] == "sick").tolist()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"include": "ward"}, "COLUMN=V1,V2"),
        ({"include": "room=1"}, "no column 'room'"),
        ({"exclude": "ward=west"}, "no value 'west'"),
        ({"include": "stage=1", "exclude": "stage=1"}, "No sample is left"),
    ],
)
def test_invalid_filter_names_the_cause(options, message):
    with pytest.raises(dxlab.InputError, match=message):
        dxlab.load(TABLE, **options)


def test_report_states_the_filter_without_patient_ids():
    dataset = dxlab.load(TABLE, include="stage=0,1,2", exclude="patient=person0x")
    study = dxlab.train(dataset, models="logistic", folds=2, repeats=1)
    assert "--include stage=0,1,2 --exclude patient=WITHHELD" in build_command(study)
    assert "person0x" not in (study.folder / "report.html").read_text()


def test_command_filters_images_by_patient(thermogram_zip, capsys):
    dataset = dxlab.load(thermogram_zip)
    assert main(["check", str(thermogram_zip), "--exclude", f"patient={dataset.patients[0]}", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["samples"] == len(dataset) - 2


def test_clinical_column_without_a_table_is_refused(thermogram_zip):
    with pytest.raises(dxlab.InputError, match="'age' needs a table"):
        dxlab.load(thermogram_zip, keep="age")


def test_value_of_a_few_patients_is_withheld():
    table = TABLE.assign(born=[f"{1940 + row // 2}-02-07" for row in ROWS])
    dataset = dxlab.load(table, exclude="born=1950-02-07")
    assert len(dataset) == 118 and "1950" not in repr((dataset.origin, dataset.findings))
