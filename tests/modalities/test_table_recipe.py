import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

import dxlab
from dxlab.modalities.table.augmentation import augment_rows
from dxlab.modalities.table.power_transform import apply_power_transform, apply_yeo_johnson, fit_powers
from dxlab.modalities.table.recipe import TableRecipe, TrainingRows
from dxlab.modalities.table.steps import compute_row_statistics
from tests.simulated import make_blobs, make_clinic_table


def test_imputation_scale_and_polynomial_match_scikit_learn():
    x, y = make_blobs(width=9)
    x[::7, 2] = np.nan
    steps, matrix, _ = TableRecipe(unskew=False, polynomial=2).fit_rows(
        TrainingRows(x[:80], np.zeros(9, bool), y[:80], 0)
    )
    reference = make_pipeline(
        SimpleImputer(strategy="median"), StandardScaler(), PolynomialFeatures(include_bias=False), StandardScaler()
    ).fit(x[:80])
    assert matrix.shape == (80, 54)
    np.testing.assert_allclose(steps.transform(x[80:]), reference.transform(x[80:]), atol=1e-10)


def test_row_statistics_equal_scipy():
    x, _ = make_blobs()
    functions = (np.min, np.max, np.mean, np.median, np.std, stats.skew, stats.kurtosis)
    np.testing.assert_allclose(
        compute_row_statistics(x), np.column_stack([f(x, axis=1) for f in functions]), atol=1e-10
    )
    assert compute_row_statistics(np.full((1, 4), 0.1)).round(9).tolist() == [[0.1, 0.1, 0.1, 0.1, 0, 0, 0]]


@pytest.mark.parametrize("power", [-1, 0, 0.5, 1, 2, 3])
def test_power_transform_matches_scipy(power):
    values = np.linspace(-5, 5, 21)
    np.testing.assert_allclose(apply_yeo_johnson(values, power), stats.yeojohnson(values, power), atol=1e-9)


def test_yeo_johnson_changes_only_distribution_shape_and_bounds_outliers():
    values = np.random.default_rng(0).lognormal(size=(500, 1)) * [1, -1]
    powers = fit_powers(values)
    bent = apply_power_transform(values.copy(), powers)
    assert (np.abs(stats.skew(bent)) < 1).all() and (np.abs(stats.skew(values)) > 3).all()
    np.testing.assert_allclose([bent.mean(0), bent.std(0)], [values.mean(0), values.std(0)])
    assert np.abs(apply_power_transform(np.array([[-1e9, 1e9]]), powers)).max() < 10 * np.abs(values).max()


def test_powers_of_wide_table_are_within_one_step_of_search_on_all_rows():
    rng = np.random.default_rng(0)
    values = rng.lognormal(0, rng.uniform(0.05, 1.5, 5_000), (400, 5_000))
    differences = np.abs(fit_powers(values)[4, :500] - fit_powers(values[:, :500])[4])
    assert differences.max() <= 0.5 and (differences == 0).mean() > 0.8


def test_augmented_rows_are_new_and_derived_from_same_class():
    x, y = make_blobs(30)
    grown, labels = augment_rows(x, y, 4, np.random.default_rng(0))
    assert len(np.unique(grown, axis=0)) == len(grown) == 120
    for label, column in itertools.product((0, 1), range(5)):
        assert set(grown[labels == label, column]) == set(x[y == label, column])


def test_augmentation_stops_when_no_new_row_exists():
    x, y = np.array([[0.0], [1.0], [2.0], [3.0]]), np.array([0, 0, 1, 1])
    assert len(augment_rows(x, y, 5, np.random.default_rng(0))[0]) == 4


@pytest.mark.parametrize(
    ("scale", "augment", "expand", "polynomial"), list(itertools.product([False, True], [1, 3], [False, True], [1, 2]))
)
def test_predicted_output_shape_matches_actual_shape(scale, augment, expand, polynomial):
    dataset = dxlab.load(make_clinic_table())
    recipe = TableRecipe(scale=scale, augment=augment, expand=expand, polynomial=polynomial)
    _, matrix, _ = recipe.fit_rows(TrainingRows(dataset.inputs, dataset.schema.is_category, dataset.labels, 0))
    assert matrix.shape == recipe.compute_shape(dataset.inputs, dataset.schema.is_category)
    assert np.isfinite(matrix).all()


def test_oversized_polynomial_is_rejected_before_allocation():
    with pytest.raises(dxlab.InputError, match="Lower the polynomial"):
        TableRecipe(polynomial=3).resolve_defaults(
            dxlab.load(pd.DataFrame(make_blobs(10, 200)[0]).assign(y=[0, 1] * 5))
        )
