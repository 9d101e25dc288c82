import numpy as np
import pandas as pd
import pytest
from scipy.stats import pearsonr, spearmanr
from sklearn.metrics import roc_auc_score

import dxlab
from dxlab.explore import columns
from dxlab.explore.projections import METHODS
from dxlab.explore.sampling import sample_rows
from dxlab.modalities.image.overview import ImageOverview
from dxlab.modalities.table.projection import project_features
from tests.simulated import make_blobs, make_clinic_table

TABLE, ROWS = make_clinic_table(), np.arange(90)


def test_univariate_aucs_and_missing_counts_match_direct_computation():
    profile = columns.profile_features(dxlab.load(TABLE), ROWS).set_index("input")
    for name in ("Glucose [mg/dL]", "Leptin, µg", "Age"):
        sick, healthy = (TABLE[name][TABLE["diagnosis"] == each].to_numpy() for each in ("sick", "healthy"))
        auc = 0.5 + np.nan_to_num(np.sign(sick[:, None] - healthy)).mean() / 2
        assert profile["auc"][name] == pytest.approx(max(auc, 1 - auc))
        assert profile["highest in"][name] == ("sick" if auc > 0.5 else "healthy")
        assert profile["missing in sick"][name] == TABLE.query("diagnosis == 'sick'")[name].isna().mean()


def test_univariate_auc_is_not_inflated_for_mostly_missing_column():
    rare = (TABLE["diagnosis"] == "sick").where(ROWS % 12 == 0)
    table = TABLE.assign(number=rare * 1.5 + ROWS / 1000, category=rare.map({True: "high", False: "low"}))
    profile = columns.profile_features(dxlab.load(table, target="diagnosis"), ROWS).set_index("input")
    assert profile.index[0] == "Glucose [mg/dL]" and profile["auc"][["number", "category"]].between(0.5, 0.51).all()


def test_univariate_auc_is_not_inflated_by_category_count():
    rng, y = np.random.default_rng(0), np.arange(400) % 2
    table = pd.DataFrame({"ward": rng.integers(100, size=400), "finding": np.where(rng.random(400) < 0.8, y, 1 - y)})
    profile = columns.profile_features(dxlab.load(("w" + table.astype(str)).assign(y=y)), np.arange(400)).set_index(
        "input"
    )
    assert profile["auc"]["ward"] < 0.58 and profile["auc"]["finding"] == pytest.approx(0.8, abs=0.05)


def test_outliers_rank_data_entry_error_first():
    table = TABLE.assign(flag=(ROWS == 5).astype(int))
    table.loc[7, "Glucose [mg/dL]"] = 9500
    far = columns.find_outliers(dxlab.load(table), ROWS)
    assert far.iloc[0][["sample", "input", "value"]].tolist() == [8, "Glucose [mg/dL]", 9500]
    assert "flag" not in set(far["input"])


@pytest.mark.parametrize(("method", "reference"), [("pearson", pearsonr), ("spearman", spearmanr)])
def test_correlations_include_the_label(method, reference):
    matrix, known = columns.compute_correlations(dxlab.load(TABLE), ROWS, np.arange(4), method), TABLE.dropna()
    assert "Therapy" not in matrix
    assert matrix["Class sick"]["Leptin, µg"] == pytest.approx(
        reference(known["diagnosis"] == "sick", known["Leptin, µg"])[0]
    )


@pytest.mark.parametrize("method", METHODS)
def test_each_projection_separates_clusters_and_handles_small_input(method):
    x, y = make_blobs(90, 6, classes=3)
    points, _ = project_features(method, x + 2 * np.eye(3)[y].repeat(2, axis=1), np.zeros(6, bool), y, ROWS)
    distances = np.linalg.norm(points[:, None] - points, axis=2) + 1e9 * np.eye(90)
    assert (y[distances.argmin(axis=1)] == y).mean() > 0.8
    few, _ = project_features(method, (ROWS[:10, None] % 3).astype(float), np.zeros(1, bool), ROWS[:10] % 2, ROWS[:10])
    assert few.shape == (10, 2) and np.isfinite(few).all()


def test_lda_does_not_separate_random_labels():
    x, y = np.random.default_rng(0).normal(size=(80, 500)), np.arange(80) % 2
    assert roc_auc_score(y, project_features("lda", x, np.zeros(500, bool), y, np.arange(80))[0][:, 0]) < 0.68


def test_subsampling_keeps_rare_class():
    dataset = dxlab.load(pd.DataFrame({"x": np.arange(5000) / 7, "y": np.arange(5000) < 6}))
    rows = sample_rows(dataset, 100)
    assert len(set(rows)) == 100 and dataset.labels[rows].sum() == 6


def test_image_means_are_in_degrees(thermogram_zip):
    dataset = dxlab.load(thermogram_zip)
    overview = ImageOverview.from_dataset(dataset, np.arange(len(dataset)), mask=False)
    sick = [image.mean() for image, _ in dataset.inputs[dataset.labels == 1]]
    assert overview.means[1].mean() == pytest.approx(np.mean(sick), abs=0.01)
    np.testing.assert_allclose(overview.histograms.groupby("class")["share"].sum(), 1, atol=0.01)
