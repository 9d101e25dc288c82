"""The driver that training, the audit and the sensors share."""

import numpy as np
import pytest

import dxlab
from dxlab.model_selection import cross_validation
from dxlab.model_selection.cross_validation import NestedCrossValidation
from dxlab.model_selection.fitting import fit_models
from dxlab.model_selection.settings import design_study
from tests.simulated import make_clinic_table


@pytest.fixture(scope="module")
def design():
    return design_study(dxlab.load(make_clinic_table()), models="logistic,tree", folds=4, repeats=1)


def create_driver(design, **options):
    return NestedCrossValidation(design.dataset, design.settings, design.assignments, **options)


def fit_with_failure(dataset, training, candidates, **options):
    """Fit as usual, except that `tree` fails on the third outer training set."""
    fits = fit_models(dataset, training, candidates, **options)
    return fits | {"tree": "singular"} if training.key == "0-2" else fits


@pytest.mark.parametrize("step", [1, -1])
def test_failed_candidate_is_excluded_from_same_splits_in_any_fit_order(design, step):
    failures = {}
    driver = create_driver(design, on_failure=failures.__setitem__)
    results = []
    for training, candidates in list(driver.plan_fits(pytest.fail, refit=False))[::step]:
        fits = fit_with_failure(design.dataset, training, candidates, seed=0, keep=False, report=pytest.fail)
        for name, fit in fits.items():
            if driver.needs_fit(training, name):
                driver.record_fit(training, name, fit)
        results += driver.finalize_splits()
    assert ["tree" in result.models for result in results] == [True, True, False, False]
    assert failures == {"tree": "singular"}
    np.testing.assert_array_equal(results[0].scores, create_driver(design).run().folds[0].scores)


def test_run_excludes_failed_candidate_from_every_split(design, monkeypatch):
    monkeypatch.setattr(cross_validation, "fit_models", fit_with_failure)
    assert [result.models.tolist() for result in create_driver(design).run().folds] == [["logistic"]] * 4


def test_plan_fits_skips_finished_splits_and_failed_candidates(design):
    driver = create_driver(design, is_finished=lambda split: split.fold < 3, failures={"tree": "singular"})
    plan = {
        training.key: [each.name for each in batch] for training, batch in driver.plan_fits(pytest.fail, refit=True)
    }
    assert plan == {key: ["logistic"] for key in ("0-3", "0-0+3", "0-1+3", "0-2+3", "all")}
