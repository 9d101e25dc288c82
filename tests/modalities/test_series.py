import cv2
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dxlab
from dxlab.modalities.image.frame_order import build_series
from dxlab.modalities.image.frame_times import convert_to_times, infer_frame_axis
from dxlab.modalities.image.masking import find_automatic_mask, find_breasts
from dxlab.modalities.series.registration import register_frame
from dxlab.modalities.series.time_course import CHANGE, MEAN, compute_map_weights, compute_rate_map
from dxlab.reporting.command import build_command
from tests.simulated import write_files
from tests.simulated_series import draw_series, make_donor_files, make_series_files

pytestmark = pytest.mark.usefixtures("without_reports")

RECIPE = dxlab.SeriesRecipe(size=(16, 32))


def load_series(directory, files, **options):
    return dxlab.load(write_files(directory / "simulated.zip", files), sample_unit="patient", **options)


def tabulate_files(files):
    """Return each file's class and patient, and a fold for each pair of patients."""
    table = pd.DataFrame([(path, *path.split("/")[:2]) for path in files], columns=["file", "class", "patient"])
    return table.assign(part=table["patient"].str[-2:].astype(int) // 2 % 3)


def assert_fold_ignores_its_labels(source, table, models, load_options, **options):
    swapped = table["class"].map({"sick": "healthy", "healthy": "sick"})
    changed = table.assign(**{"class": table["class"].where(table["part"] != 1, swapped)})
    before, after = (
        dxlab.train(dxlab.load(source, labels=each, **load_options), models=models, split_by="part", **options)
        for each in (table, changed)
    )
    in_fold, columns = before.predictions["fold"] == 1, ["sample", "model", "probability", "decision"]
    first, second = before.predictions, after.predictions
    pd.testing.assert_frame_equal(first[in_fold][columns], second[in_fold][columns], check_exact=True)
    assert (first["label"] != second["label"])[in_fold].all()
    assert (first["probability"] != second["probability"])[~in_fold].all()
    return before


@pytest.mark.slow
def test_frame_order_is_learned_without_held_out_labels(tmp_path):
    files = {path: content for path, content in make_series_files(24).items() if "1/frame5" not in path}
    source, table = write_files(tmp_path / "simulated.zip", files), tabulate_files(files)
    architecture = dxlab.Architecture(filters=(4,), contrast=False, batch_norm=False, trainings=1, epochs=8)
    options = {"recipe": RECIPE, "architecture": architecture}
    study = assert_fold_ignores_its_labels(source, table, "blocks,logistic", {"sample_unit": "patient"}, **options)
    assert len(study.dataset) == 24 and study.leaderboard["auc"].min() >= 0.9
    assert "--sample-unit patient" in build_command(study)

    model = dxlab.load_model(study.folder / "model.zip")
    new = make_series_files(4, 4, path="visit{patient}/IMG_{frame}.tif", seed=5)
    predictions = model.predict_batch(write_files(tmp_path / "new", new)).table
    assert predictions["predicted_class"].tolist() == ["healthy", "sick"] * 2
    arrays = [draw_series(np.random.default_rng(1), 5, is_reversed=each) for each in (True, False)]
    assert model.predict(arrays).tolist() == [1, 0]


def test_clinical_column_joins_the_images_without_held_out_labels(tmp_path):
    files = make_series_files(36, 1)  # one frame tells nothing
    table, rng = tabulate_files(files), np.random.default_rng(0)
    table["age"] = (50 + 25 * (table["class"] == "sick") + rng.normal(0, 6, 36)).round().mask(table.index == 3)
    table["smoker"] = rng.choice(["yes", "no"], 36)
    source = write_files(tmp_path / "simulated.zip", files)
    study = assert_fold_ignores_its_labels(source, table, "logistic", {"keep": ["age", "smoker"]})
    gains = study.summary["clinical"]
    assert gains["clinical"]["gain_low"] == study.summary["added_value"]["auc_difference_low"]
    assert study.estimate["auc"] > 0.9 and gains["images"]["gain_low"] > 0 and abs(gains["clinical"]["gain"]) < 0.05

    model = dxlab.load_model(study.folder / "model.zip")
    new = make_series_files(2, 1, path="scan{patient}.tif", seed=3)
    with pytest.raises(dxlab.InputError, match="clinical columns 'age'"):
        model.predict_batch(write_files(tmp_path / "bare", new))
    clinical = b"file;smoker;age\nscan1.tif;no;45\nscan0.tif;yes;80\n"
    predictions = model.predict_batch(write_files(tmp_path / "new", new | {"clinical.csv": clinical})).table
    assert predictions["predicted_class"].tolist() == ["sick", "healthy"]


def test_donor_is_scored_from_a_few_unusual_cells(tmp_path):
    study = dxlab.train(load_series(tmp_path, make_donor_files(24)), models="logistic_intensity", folds=3, repeats=1)
    assert study.dataset.modality.name == "donors" and len(study.dataset) == 24 and study.estimate["auc"] > 0.85
    new = {path.partition("/")[2]: content for path, content in make_donor_files(4, seed=1).items()}
    patients = study.model().predict_patients(write_files(tmp_path / "new", new))
    assert patients["patient"].tolist() == ["donor00", "donor01", "donor02", "donor03"]


@given(st.lists(st.integers(0, 30), min_size=2, max_size=12, unique=True), st.sampled_from(["f{}", "{:03d}", "t_{}_x"]))
def test_frames_are_ordered_by_number(numbers, pattern):
    paths = [f"patient7/{pattern.format(number)}.png" for number in numbers]
    (series,), _ = build_series(
        paths, [0] * len(paths), [""] * len(paths), np.full(len(paths), np.nan), is_owner_known=True
    )
    assert [numbers[row] for row in series.rows] == sorted(numbers) and (np.diff(series.times) > 0).all()


@pytest.mark.parametrize("times", [range(20), range(12), [0, 1, 2, 5, 9, 17, 19]])
def test_linear_rise_has_the_same_maps_at_any_length(times):
    times = np.array(times, float)
    maps = compute_map_weights(times, 20) @ (30 + 0.1 * times)
    np.testing.assert_allclose(maps[[MEAN, CHANGE]], [30.95, 1.9], atol=1e-4)


def test_registration_undoes_movement_and_keeps_warming():
    first, last = (each[..., None] for each in draw_series(np.random.default_rng(0), 2, is_reversed=False))
    pose = cv2.getRotationMatrix2D((48, 36), 3, 1.02) + np.array([[0, 0, 2.5], [0, 0, -2]])
    moved = cv2.warpAffine(first, pose, (96, 72), borderMode=cv2.BORDER_REPLICATE)[..., None]
    errors = [np.abs(each - first)[8:-8, 8:-8].mean() for each in (moved, register_frame(moved, last))]
    assert errors[1] < errors[0] / 3


def test_dmr_ir_names_give_views_and_a_side_view_keeps_the_whole_body(tmp_path):
    files = {}
    for path, content in make_series_files(12, 4, path="{label}/T01{patient:02d} {frame}").items():
        patient, frame = path.split()
        if frame != "4":
            files[f"{patient}.1.1.D.2013-05-06.0{int(frame) - 1}.tif"] = content
        elif patient[-1] != "3":
            files[f"{patient}.1.4.S.2013-05-06.00.tif"] = content
    images = dxlab.load(write_files(tmp_path / "images.zip", files))
    assert set(images.metadata["view"]) == {"frontal", "side 4"} and set(images.metadata["frame"]) == set("012")
    side = images.inputs.records[images.metadata["view"].tolist().index("side 4")]
    values = side.read_values(1)[..., 0]
    assert find_automatic_mask(values, side).sum() > 1.5 * find_breasts(values).sum()

    series = load_series(tmp_path, files)
    assert series.schema.views == ("frontal", "side 4") and len(series) == 12
    frontal = series.inputs.records[0].members[:3]
    assert compute_rate_map(frontal, 1, 160, register=True)[45, 48, 0] == pytest.approx(2 / 3, abs=0.05)
    assert np.isfinite(dxlab.train(series, models="logistic", folds=2).predictions["probability"]).all()


@pytest.mark.parametrize(
    "names",
    [
        ["20200101_100030", "20200101_100040", "20200101_100050", "20200101_100100", "20200101_100110"],
        ["10-00-30", "10-00-45", "10-01-00", "10-01-15", "10-01-30"],
        ["t_0min", "t_0.5min", "t_1min", "t_1.5min", "t_2min"],
        ["img", "img (1)", "img (2)", "img (3)", "img (4)"],
    ],
)
def test_times_in_names_give_one_even_series(names):
    paths = [f"P1/{name}.tif" for name in names[::-1]]
    (series,), _ = build_series(paths, [0] * 5, [""] * 5, np.full(5, np.nan), is_owner_known=True)
    assert series.rows == [4, 3, 2, 1, 0] and series.times == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    ("numbers", "expected"),
    [([0, 2, 4, 10], [0, 2, 4, 10]), ([3, 4, 11], [3, 4, 11]), ([1, 2, 3], [0, 1, 2]), ([0, 15, 45], [0, 1, 3])],
)
def test_new_series_keeps_its_gaps_on_the_training_axis(numbers, expected):
    assert convert_to_times(np.array(numbers, float), infer_frame_axis([np.arange(12.0)] * 3)).tolist() == expected


def test_side_table_is_not_mistaken_for_classes(tmp_path):
    files = make_series_files(16, 3, path="{label}/P{patient:02d}/front/f{frame}.tif")
    files |= make_series_files(16, 1, path="{label}/P{patient:02d}/left/f{frame}.tif", seed=1)
    table = pd.DataFrame(
        {"patient": [f"P{n:02d}" for n in range(16)], "age": np.arange(40, 56), "smoker": ["yes"] * 8 + ["no"] * 8}
    )
    dataset = load_series(tmp_path, files, labels=table, keep="age")
    assert dataset.classes == ("healthy", "sick")
    model = dxlab.train(dataset, models="logistic", folds=2).model()

    new = {path.partition("/")[2]: content for path, content in files.items() if path.split("/")[1] < "P03"}
    del new["P02/front/f2.tif"], new["P02/front/f3.tif"]
    table = table[:3].assign(age=[45, 600, None], smoker=["yes", "no", "no"])
    batch = model.predict_batch(write_files(tmp_path / "new", new), labels=table)
    assert "class" not in batch.table and batch.table["sample"].tolist() == ["P00", "P01", "P02"]
    assert "age" in batch.flags[1] and "missing: age" in batch.flags[2] and batch.is_withheld.tolist() == [0, 0, 1]
    partly_labelled = model.predict_batch(tmp_path / "new", labels=table.assign(diagnosis=["healthy", "sick", None]))
    np.testing.assert_array_equal(partly_labelled.probabilities, batch.probabilities)
    one_patient = {path: content for path, content in new.items() if path.startswith("P00")}
    assert model.predict_table(write_files(tmp_path / "one", one_patient), labels=table[:1])["sample"].tolist() == [
        "P00"
    ]
