import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dxlab
from dxlab.grouping.folds import assign_folds
from dxlab.model_selection.plan import plan_splits
from dxlab.model_selection.settings import design_study
from tests.simulated import make_clinic_table


@st.composite
def draw_cohort(draw):
    folds, rng = draw(st.integers(2, 10)), np.random.default_rng(draw(st.integers(0, 10_000)))
    per_class = draw(st.lists(st.integers(max(folds, 5), 30), min_size=2, max_size=4))
    labels = np.repeat(np.arange(len(per_class)), per_class)
    groups = rng.permutation(np.arange(len(labels)).repeat(rng.integers(1, 5, len(labels))))
    return labels[groups], groups, folds, rng


@given(draw_cohort())
def test_folds_are_grouped_by_patient_and_stratified_by_class(cohort):
    labels, groups, folds, rng = cohort
    table = pd.DataFrame({"label": labels, "group": groups, "fold": assign_folds(labels, groups, folds, rng)})
    assert (table.groupby("group")["fold"].nunique() == 1).all()
    patients = table.groupby(["label", "fold"])["group"].nunique().unstack(fill_value=0)
    assert patients.shape[1] == folds and (patients.max(axis=1) - patients.min(axis=1) <= 1).all()


@given(draw_cohort(), st.booleans())
def test_nested_fits_never_train_on_patients_they_predict(cohort, parts_patients):
    labels, groups, folds, rng = cohort
    assignment = assign_folds(labels, groups, folds, rng)
    if parts_patients:  # as a split by year does to a patient with two visits
        assignment[0] = (assignment[0] + 1) % folds
    by_key = {}
    for split in plan_splits(assignment[None], labels, groups, 0):
        for training, rows in [(split.outer, split.test), *split.outer.inner]:
            assert not set(groups[training.train]) & {*groups[rows], *groups[split.test]}
            assert (by_key.setdefault(training.key, training.train) == training.train).all()
        assert sorted(np.concatenate([rows for _, rows in split.outer.inner])) == list(
            np.flatnonzero(split.outer.train)
        )


def test_five_outer_folds_share_inner_fits():
    dataset = dxlab.load(make_clinic_table())
    splits = plan_splits(design_study(dataset, repeats=1).assignments, dataset.labels, dataset.groups, 0)
    assert len({training.key for split in splits for training in split.training_sets}) == 5 + 10


def test_split_column_is_not_a_feature():
    design = design_study(dxlab.load(make_clinic_table().assign(Site=np.arange(90) // 30)), split_by="site")
    assert "Site" not in design.dataset.schema.names
    assert design.assignments.tolist() == [list(np.arange(90) // 30)]


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (make_clinic_table(6), {}, "Too few samples: class 'healthy' has 3 patients"),
        (make_clinic_table(), {"folds": 30}, "between 2 and 22; received 30"),
        (make_clinic_table(), {"split_by": "ward"}, "no column 'ward'"),
        (make_clinic_table().assign(ward="A"), {"split_by": "ward"}, "has 1 value"),
        (make_clinic_table().assign(ward=lambda t: t["diagnosis"] + "s"), {"split_by": "ward"}, "only one class"),
    ],
)
def test_infeasible_fold_designs_are_rejected(table, options, message):
    with pytest.raises(dxlab.InputError, match=message):
        design_study(dxlab.load(table, target="diagnosis"), **options)
