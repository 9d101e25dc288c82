"""Each fault, planted in clean data, is found and remedied; and clean data raises no alarm."""

import cv2
import numpy as np
import pandas as pd
import pytest

import dxlab
from dxlab.simulation.thermograms import simulate_thermograms
from tests.simulated import clean_table, write_files

pytestmark = pytest.mark.slow

SEEDS = range(4)


def get_findings_by_code(dataset):
    return {finding.code: finding for finding in dataset.findings}


def make_marker_table(size, width, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(size, width))).add_prefix("marker ")
    return table.assign(diagnosis=rng.integers(2, size=size)), rng


def test_clean_tables_rarely_raise_findings():
    assert sum(bool(dxlab.load(clean_table(seed)).findings) for seed in range(100)) <= 2


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", ["in turn", "afresh in each class"])
def test_row_order_columns_are_excluded(kind, seed):
    table = clean_table(seed).sort_values("diagnosis")
    steps = np.random.default_rng(seed).integers(1, 9, len(table))
    table["x"] = steps.cumsum() if kind == "in turn" else table.groupby("diagnosis").cumcount()
    dataset = dxlab.load(table)
    assert (
        "order of the rows" in get_findings_by_code(dataset)["identifier-column"].message
        and "x" not in dataset.schema.names
    )


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", ["stage", "gap", "size", "slip"])
def test_target_leak_columns_are_excluded(kind, seed):
    table, rng = make_marker_table(200, 4, seed)
    ill = table["diagnosis"].to_numpy()
    table["x"] = {
        "stage": ill * rng.integers(1, 5, 200),
        "gap": np.where(ill, rng.normal(size=200), np.nan),
        "size": ill * rng.uniform(5, 50, 200),
        "slip": np.where(ill ^ (np.arange(200) < 2), "oncology", "home"),
    }[kind]
    assert (
        get_findings_by_code(dxlab.load(table))["target-leak"].is_handled and "x" not in dxlab.load(table).schema.names
    )
    assert not get_findings_by_code(dxlab.load(table, keep="x"))["target-leak"].is_handled


@pytest.mark.parametrize("seed", SEEDS)
def test_leak_check_passes_strong_marker_and_flags_noisy_target_duplicate(seed):
    table, rng = make_marker_table(200, 4, seed)
    honest = table.assign(
        x=5 * table["diagnosis"] + rng.normal(size=200), test=table["diagnosis"] ^ (np.arange(200) < 14)
    )
    assert not dxlab.load(honest).findings
    dataset = dxlab.load(table.assign(x=table["diagnosis"] + rng.normal(0, 0.02, 200)))
    assert not get_findings_by_code(dataset)["target-leak"].is_handled and "x" in dataset.schema.names


@pytest.mark.parametrize(("size", "seed"), [(60, 0), (200, 1), (900, 2), (6_000, 3)])
def test_rounded_duplicates_are_detected_and_each_policy_applies(size, seed):
    table, _ = make_marker_table(size, 12, seed)
    table = pd.concat([table, table[:3].round(2), table[3:4]], ignore_index=True)
    dataset = dxlab.load(table)
    assert get_findings_by_code(dataset)["duplicate-samples"].message.startswith(
        "4 rows are each an exact or near duplicate"
    )
    assert (dataset.groups[:4] == dataset.groups[-4:]).all() and len(set(dataset.groups)) == size
    assert dxlab.load(table, copies="drop").samples.tolist() == list(range(1, size + 1))
    assert len(set(dxlab.load(table, copies="apart").groups)) == size + 4


@pytest.mark.parametrize("seed", SEEDS)
def test_repeat_visits_without_id_are_grouped_and_score_chance(seed):
    table, rng = make_marker_table(70, 10, seed)
    table = table.loc[table.index.repeat(3)]
    table.iloc[:, :10] += rng.normal(0, 0.15, (210, 10))
    dataset = dxlab.load(table)
    assert get_findings_by_code(dataset)["repeated-patients"].is_handled
    assert (pd.Series(dataset.groups).groupby(table.index).nunique() == 1).mean() > 0.95 and len(
        set(dataset.groups)
    ) > 55
    if not seed:
        honest, leaky = (
            dxlab.train(dxlab.load(table, copies=way), models="forest", repeats=1) for way in ("together", "apart")
        )
        assert honest.estimate["auc"] < 0.7 < 0.9 < leaky.estimate["auc"]


def test_conflicting_labels_are_reported_and_can_be_excluded():
    table, _ = make_marker_table(100, 5, 0)
    table = pd.concat([table, table[:1].assign(diagnosis=1 - table["diagnosis"][0])], ignore_index=True)
    table["patient"] = [*range(98), 500, 500, 501]
    table.loc[[98, 99], "diagnosis"] = [0, 1]
    messages = [f.message for f in dxlab.load(table).findings if f.code == "conflicting-labels"]
    assert "data rows 1 and 101" in messages[0] and "'500'" in messages[1]
    assert dxlab.load(table, conflicts="drop").samples.tolist() == list(range(2, 99))
    paired = table[:100].assign(patient=np.arange(100) // 2, diagnosis=np.arange(100) % 2)
    assert "conflicting-labels" not in get_findings_by_code(dxlab.load(paired))


def test_low_events_per_feature_is_reported():
    assert "for 60 features" in get_findings_by_code(dxlab.load(make_marker_table(80, 60, 0)[0]))["few-events"].message


def test_duplicate_check_matches_resized_and_reencoded_images_only(tmp_path):
    simulated = simulate_thermograms(40, 1, seed=3)
    grey = [cv2.normalize(image, None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U) for image in simulated.images]
    files = {
        f"{kind}/x{n:02d}x.png": cv2.imencode(".png", grey[n])[1].tobytes()
        for n, kind in enumerate(simulated.truth["class"])
    }
    assert not dxlab.load(write_files(tmp_path / "clean.zip", files)).findings
    files["healthy/y.jpg"] = cv2.imencode(".jpg", grey[0], [cv2.IMWRITE_JPEG_QUALITY, 70])[1].tobytes()
    files["sick/z.png"] = cv2.imencode(".png", cv2.resize(grey[1], (400, 300)))[1].tobytes()
    files["sick/zz.png"] = cv2.imencode(".png", cv2.resize(grey[2], (80, 60), interpolation=cv2.INTER_AREA))[
        1
    ].tobytes()
    dataset = dxlab.load(write_files(tmp_path / "copies.zip", files))
    group = dict(zip(dataset.samples, dataset.groups, strict=True))
    assert [group[name] for name in ("healthy/y.jpg", "sick/z.png", "sick/zz.png")] == [
        group[name] for name in list(files)[:3]
    ]
    assert (
        len(set(dataset.groups)) == 40 and "sick/zz.png" in get_findings_by_code(dataset)["conflicting-labels"].message
    )


def test_checks_report_known_defects_in_real_datasets(real_data):
    messages = get_findings_by_code(dxlab.load(real_data / "thermal" / "dmr_ir_half_size.zip"))
    assert all(patient in messages["duplicate-samples"].message for patient in ("0090", "0091", "0153", "0154"))
    assert "0198" in messages["conflicting-labels"].message
    tables = real_data / "tables"
    assert (
        get_findings_by_code(dxlab.load(tables / "Mesothelioma.xlsx", positive=2))["target-leak"].subject
        == "diagnosis method"
    )
    assert not dxlab.load(tables / "dataR2.csv", positive=2).findings
