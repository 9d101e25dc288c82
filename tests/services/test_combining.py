import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import dxlab
from dxlab.cli import main
from dxlab.combination.cohort import Cohort
from dxlab.combination.combination import Combination
from dxlab.combination.pooling import fit_weights
from dxlab.model_selection.settings import Design
from dxlab.services.combining import Panel
from dxlab.services.training.job import TrainingJob
from tests.simulated import make_two_test_tables

pytestmark = pytest.mark.slow


def train_studies(tables, **options):
    named = zip(("blood", "impedance"), tables, strict=True)
    return [dxlab.train(dxlab.load(t), name=name, models="logistic", repeats=1, **options) for name, t in named]


@pytest.mark.parametrize("seed", range(2))
def test_combination_beats_each_independent_test_and_ignores_useless_test(seed):
    combination = dxlab.combine(train_studies(make_two_test_tables(500, seed=seed)))
    assert combination.is_better and "beats every single test" in combination.verdict()
    assert combination.rows[0]["auc"] == pytest.approx(0.864, abs=0.045)  # the normal distribution at 1.1
    useless = dxlab.combine(train_studies(make_two_test_tables(500, (1.1, 0), seed=seed)))
    assert not useless.is_better and "beats" not in useless.verdict()
    assert abs(useless.gains["blood"].value) < 0.02


def test_patients_missing_a_test_are_scored_reproducibly_from_other_tests():
    blood, impedance = make_two_test_tables(missing=0.2)
    impedance["patient"] = impedance["patient"].str.lower()
    clash = impedance.index[impedance["patient"].str.upper().isin(blood["patient"])][0]
    impedance.loc[clash, "diagnosis"] = {"sick": "healthy", "healthy": "sick"}[impedance.loc[clash, "diagnosis"]]
    combination = dxlab.combine(train_studies([blood, impedance]))
    table, ids = combination.to_frame(), (set(blood["patient"]), set(impedance["patient"].str.upper()))
    both = table.dropna()
    assert (len(both), len(table)) == (len(ids[0] & ids[1]) - 1, len(ids[0] | ids[1]) - 1)
    assert table["Combined"].notna().all() and "disagree" in combination.notes[1]
    aucs = {name: roc_auc_score(both["label"], both[name]) for name in ("Combined", "blood", "impedance")}
    assert {row["test"]: row["auc"] for row in combination.rows[:3]} == pytest.approx(aucs)
    assert combination.gains["blood"].value == pytest.approx(aucs["Combined"] - aucs["blood"])

    plan = combination.in_sequence(0, 1, (0.3, 0.5), 0.1).loc["both"]
    ill, flagged = both["label"] == 1, both["blood"] >= 0.3
    called = flagged & (both["impedance"] >= 0.5)
    assert (plan["tp"], plan["fp"]) == (round(100 * called[ill].mean()), 900 - round(900 * (~called[~ill]).mean()))
    assert plan["second_tests"] == pytest.approx(100 * flagged[ill].mean() + 900 * flagged[~ill].mean(), abs=1)
    assert combination.probability([0.8, 0.8]) > combination.probability([0.8, None]) == pytest.approx(0.8, abs=0.03)


def test_sequential_ids_are_joined_but_row_numbers_are_not():
    tables = [table.sort_values("patient").assign(patient=range(1, 121)) for table in make_two_test_tables(120)]
    assert Cohort.from_datasets([dxlab.load(table, patient="patient") for table in tables]).complete.sum() == 120
    unnamed = Cohort.from_datasets([dxlab.load(table.drop(columns="patient")) for table in tables])
    assert "share no patients" in unnamed.incompatibility


def test_held_out_labels_do_not_affect_combined_predictions(tmp_path):
    first = dxlab.combine(train_studies(make_two_test_tables(120, missing=0.15)))
    changed = []
    for number, study in enumerate(first.studies):
        labels = np.where(study.assignments[0] == 2, 1 - study.dataset.labels, study.dataset.labels)
        design = Design(replace(study.dataset, labels=labels), study.settings, study.assignments)
        changed.append(TrainingJob(dxlab.Study.from_design(design, tmp_path / str(number))).run_to_completion())
    second = Combination(changed, first.names)
    held = first.cohort.labels != second.cohort.labels
    assert 15 < held.sum() < 35 and not np.allclose(
        first.probabilities[0, ~held, -1], second.probabilities[0, ~held, -1]
    )
    np.testing.assert_array_equal(first.probabilities[0, held], second.probabilities[0, held])
    np.testing.assert_array_equal(first.thresholds[0, held], second.thresholds[0, held])


def test_duplicate_evidence_is_counted_once():
    rng = np.random.default_rng(0)
    evidence = rng.normal(0, 2, 4000)
    labels = (rng.random(4000) < 1 / (1 + np.exp(-evidence))).astype(int)
    assert fit_weights(np.column_stack([evidence, evidence]), labels) == pytest.approx([0.5, 0.5], abs=0.04)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.drop(columns="patient"), "share no patients"),
        (lambda t: t.assign(patient=np.sort(t["patient"])), "taken as different people"),
    ],
)
def test_row_numbers_and_coinciding_ids_are_not_joined(change, message):
    studies = train_studies(list(map(change, [make_two_test_tables(60)[0], make_two_test_tables(60, seed=1)[1]])))
    assert message in Panel(studies).cohort.incompatibility
    with pytest.raises(dxlab.InputError, match=message):
        dxlab.combine(studies)


def test_calculator_follows_bayes_rule_and_command_reports_no_score(capsys):
    studies = train_studies([table.drop(columns="patient") for table in make_two_test_tables()])
    odds = 0.02 / 0.98
    for study, result in zip(studies, (1, 0), strict=True):
        counts = pd.crosstab(*(study.predictions.query("model == 'auto'")[c] for c in ("label", "decision"))) + 0.5
        odds *= counts.loc[1, result] / counts.loc[1].sum() / (counts.loc[0, result] / counts.loc[0].sum())
    folders = [str(study.folder) for study in studies]
    assert main(["combine", *folders, "--results", "Positive, negative", "--prevalence", "0.02", "--json"]) == 0
    printed = capsys.readouterr().out
    assert json.loads(printed)["steps"][-1]["probability"] == pytest.approx(odds / (1 + odds))
    assert "not been validated" in printed and "auc" not in printed.lower()
