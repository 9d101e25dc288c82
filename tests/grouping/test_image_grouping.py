import cv2
import numpy as np
import pandas as pd
import pytest

import dxlab
from dxlab.services.loading import read_labelled
from tests.clustered import simulate_images
from tests.simulated import write_files

pytestmark = pytest.mark.slow


def write_noise(target, paths):
    """Images with nothing in common, so that only the paths and the labels can show the patients."""
    rng = np.random.default_rng(0)
    encode = lambda: cv2.imencode(".png", rng.integers(256, size=(8, 140), dtype=np.uint8))[1].tobytes()  # noqa: E731
    return write_files(target / "images.zip", {path: encode() for path in paths})


def format_paths(template, patient_count=12):
    return [
        template.format(
            label=("benign", "malignant")[patient % 2],
            letter="AB"[patient % 2],
            patient=patient + 1,
            infix=f"P{patient + 800}" if patient < 8 else "",
            index=index + 1,
            view=("anterior", "left", "right")[index],
            zoom=(40, 100, 400)[index],
        )
        for patient in range(patient_count)
        for index in range(3)
    ]


@pytest.mark.parametrize(
    "template",
    [
        "{label}/IIR{patient:04d}_{view}.png",
        "{label}/{view}_{patient}.png",
        "{label}/{view}/{patient}.png",
        "{label}/SOB_{letter}_X-14-9{patient:03d}-{zoom}-001.png",
        "{label}/C9{patient:02d}{infix}ThinF_IMG_cell_{index}.png",
        "{label}/{patient}/{index}.png",
        "wrap/{label}/T{patient:04d}.{index}.1.S.2019-11-13.00.png",
        "cancer/{letter}/PAC_{patient}_DN{index}.png",
        "{label}/images/scan{patient}x{index}y.png",
        "{label}/Mass-Training_P_{patient:05d}_{view}/1-1.png",
    ],
)
def test_patient_ids_are_detected_in_paths(tmp_path, template):
    paths = format_paths(template)
    labelled = read_labelled(write_noise(tmp_path, paths))
    found = pd.Series(labelled.patients, labelled.samples)[paths]
    assert pd.factorize(found)[0].tolist() == np.arange(12).repeat(3).tolist()
    assert len(labelled.class_counts) == 2


@pytest.mark.parametrize("template", ["{label}/{label} ({number}).png", "{label}/{label}_{zoom}_{number}.png"])
def test_per_class_sequence_numbers_are_not_patient_ids(tmp_path, template):
    paths = [template.format(label=c, number=n, zoom=(40, 100)[n % 2]) for c in ("benign", "tumour") for n in range(25)]
    dataset = dxlab.load(write_noise(tmp_path, paths))
    assert (dataset.patient_count, dataset.patient_grouping.method) == (50, "none")


@pytest.mark.parametrize("seed", range(6))
def test_simulated_patients_are_not_split_across_groups(tmp_path, seed):
    files, patients, _ = simulate_images(seed, is_clustered=True)
    dataset = dxlab.load(write_files(tmp_path / "images.zip", files))
    assert dataset.patient_count == len(set(patients.values()))
    assert (pd.Series(dataset.groups).groupby([patients[path] for path in dataset.samples]).nunique() == 1).all()


def test_patient_directories_that_restart_in_each_class_give_one_count_and_a_finding(tmp_path):
    paths = [f"{c}/patient{p}/{i}.png" for c in ("healthy", "sick") for p in range(1, 11) for i in range(2)]
    source = write_noise(tmp_path, paths)
    dataset = dxlab.load(source)
    assert dataset.patient_count == len(set(dataset.groups)) == 10
    assert any("more than one class" in finding.message for finding in dataset.findings)
    assert dxlab.load(source, patient="directories 1-2").patient_count == 20


@pytest.mark.parametrize("parts", [("train", "eval"), ("1_train", "2_val", "3_test"), ("Training Set", "held back")])
def test_split_directories_are_not_classes(tmp_path, parts):
    paths = [f"{part}/{c}/{part[:2]}{c}{'x' * n}.png" for part in parts for c in "ab" for n in range(6)]
    dataset = dxlab.load(write_noise(tmp_path, paths), positive="b")
    assert (dataset.classes, set(dataset.metadata["set"])) == (("a", "b"), set(parts))
    assert [each.subject for each in dataset.findings if each.code == "predefined-split"] == [f"set={parts[-1]}"]


def test_directory_named_test_beside_control_is_a_class(tmp_path):
    paths = [f"{c}/{c}{'x' * n}.png" for c in ("control", "test") for n in range(6)]
    assert dxlab.load(write_noise(tmp_path, paths)).classes == ("control", "test")


def test_unrecognised_split_asks_and_the_user_names_the_levels(tmp_path):
    paths = [
        f"{s}/{c}/{s}{c}{'x' * n}.png" for s, size in (("lernen", 9), ("prüfen", 3)) for c in "ab" for n in range(size)
    ]
    source = write_noise(tmp_path, paths)
    with pytest.raises(dxlab.InputError, match="could be 'lernen', 'prüfen' or 'a', 'b'"):
        dxlab.load(source)
    for roles in ({"target": "directory 2"}, {"split": "directory 1"}):
        dataset = dxlab.load(source, positive="b", **roles)
        assert (dataset.classes, set(dataset.metadata["set"])) == (("a", "b"), {"lernen", "prüfen"})


def test_class_and_patient_are_taken_from_named_tokens(tmp_path):
    source = write_noise(tmp_path, format_paths("{view}-{label}-{patient}.png"))
    dataset = dxlab.load(source, target="token 2")
    assert (dataset.classes, dataset.patient_count) == (("benign", "malignant"), 12)
    assert dxlab.load(source, target="token 2", patient="token 1").patient_count == 3
    with pytest.raises(dxlab.InputError, match=r"'token 1' \(anterior\)"):
        dxlab.load(source, target="token 9")


def test_manifest_column_is_the_patient_under_any_header(tmp_path):
    names = [f"{'x' * (n + 1)}.png" for n in np.random.default_rng(0).permutation(48)]
    labels = pd.DataFrame({"file": names, "Tier": [f"M{n // 4}" for n in range(48)], "label": np.arange(48) // 4 % 2})
    dataset = dxlab.load(write_noise(tmp_path, names), labels=labels)
    assert dict(zip(dataset.samples, dataset.patients, strict=True)) == dict(zip(names, labels["Tier"], strict=True))


def test_real_cells_are_grouped_by_donor(real_data):
    dataset = dxlab.load(real_data / "images" / "malaria_cells.zip", positive="Parasitized")
    donors = pd.Series(dataset.samples).str.extract(r"/(C\d+)")[0]
    assert dataset.patients.tolist() == donors.tolist() and dataset.patient_count == 98
