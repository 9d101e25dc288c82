import cv2
import numpy as np
import pandas as pd
import pytest

import dxlab
from dxlab.io.images import store
from dxlab.modalities.image.directory_layout import DirectoryLayout, extract_patient_ids
from dxlab.services.loading import read_labelled
from tests.simulated import encode_matrix_text, warm_patch, write_files

pytestmark = pytest.mark.slow


def make_matrix_files(paths):
    return {path: encode_matrix_text(warm_patch(seed)) for seed, path in enumerate(paths)}


def mask_png(columns):
    pixels = np.zeros((24, 32), np.uint8)
    pixels[8:20, columns] = 120
    return cv2.imencode(".png", pixels)[1].tobytes()


def make_paths_from_template(template):
    return [
        template.format(c=("healthy", "sick")[p % 2], o="AB"[p % 2], p=p, f=f, s=("train", "test")[p > 8])
        for p in range(12)
        for f in range(2)
    ]


@pytest.mark.parametrize("target", ["thesis.zip", "thesis"])
def test_thesis_directory_layout_loads_without_options(tmp_path, target):
    files = {"Set/Thumbs.db": b"x", "Set/notes.txt": b"From the lab"}
    for number in range(12):
        part = ("Desenvolvimento", "12 Novos Casos")[number > 7]
        label = ("DOENTES", "SAUDÁVEIS" if number < 8 else "SAUDA╠üVEIS")[number % 2]
        for frame in range(2):
            home, name = f"Set/{part}/{label}/{number + 100}", f"PAC_{number}_DN{frame}"
            files[f"{home}/Matrizes{' de Temperatura' * (number > 5)}/{name}.txt"] = encode_matrix_text(
                warm_patch(2 * number + frame)
            )
            files[f"{home}/Segmentadas/{name}-dir.png"] = mask_png(slice(2, 12))
            files[f"{home}/Segmentadas/{name}-esq.png"] = mask_png(slice(20, 30))
    files["Set/Desenvolvimento/DOENTES/100/Matrizes/PAC_0_DN1.txt"] = b"broken"
    source = write_files(tmp_path / target, files)
    labelled, dataset = read_labelled(source), dxlab.load(source)
    assert (dataset.classes, len(dataset), dataset.patient_count) == (("SAUDÁVEIS", "DOENTES"), 23, 12)
    assert set(dataset.metadata["set"]) == {"Desenvolvimento", "12 Novos Casos"}
    assert all(mask.sum() == 2 * 12 * 10 for _, mask in dataset.inputs)
    assert sorted(labelled.files["file"]) == sorted(files)
    assert labelled.files["use"].value_counts().to_dict() == {"mask": 46, "image": 23, "skipped": 5}
    assert (labelled.files.query("use == 'skipped'")["reason"] != "").all()


@pytest.mark.parametrize(
    ("template", "classes"),
    [
        ("wrap/{s}/{c}/T{p:04d}.{f}.1.S.2019-11-13.00.txt", {"healthy", "sick"}),
        ("{s}/{o}/patient{p}_{f}.png", {"A", "B"}),
        ("{c}/{s}/images/s{p}-{f}.png", {"healthy", "sick"}),
        ("cancer/{o}/PAC_{p}_DN{f}.txt", {"A", "B"}),
        ("{s}/id{p}/{f}.png", {""}),
    ],
)
def test_classes_are_inferred_from_paths(template, classes):
    assert set(DirectoryLayout(make_paths_from_template(template)).classes) == classes


def test_patient_pattern_extracts_patient_id(tmp_path):
    source = write_files(tmp_path / "data", make_matrix_files(make_paths_from_template("{c}/scan{p}x{f}y.txt")))
    counts = [dxlab.load(source, patient_pattern=pattern).patient_count for pattern in ("none", "scan{patient}x*")]
    assert counts == [24, 12]
    assert extract_patient_ids(["a/PAC_62_DN0.txt", "b/IMG.png"], "pac_{patient}_*") == ["62", ""]
    with pytest.raises(dxlab.InputError, match="does not fit"):
        dxlab.load(source, patient_pattern="IR_{patient}")


@pytest.mark.parametrize("named_by", ["all/{}.txt", "{}.TXT", "{}", "C:\\scans\\all\\{}.txt"])
@pytest.mark.parametrize("inside", [False, True])
def test_manifest_provides_classes_patients_and_metadata(tmp_path, named_by, inside):
    stems = [f"x{number}y" for number in range(24)]
    source = write_files(tmp_path / "data", make_matrix_files(f"all/{stem}.txt" for stem in stems))
    table = pd.DataFrame({"image": [named_by.format(stem) for stem in stems], "Patient": np.arange(24) // 2})
    table = table.assign(label=table["Patient"] % 2, site=np.where(table["Patient"] < 6, "north", "south"))
    path = (source if inside else tmp_path) / "labels.csv"
    table.iloc[1:].to_csv(path, index=False, sep=";")
    dataset = dxlab.load(source, labels=None if inside else path)
    assert dict(zip(dataset.samples, dataset.labels, strict=True)) == {
        f"all/x{n}y.txt": n // 2 % 2 for n in range(1, 24)
    }
    assert (dataset.patient_count, set(dataset.metadata["site"])) == (12, {"north", "south"})
    assert "all/x0y.txt' (no class" in dataset.findings[0].message


def test_duplicate_images_share_group_and_conflicting_labels_are_excluded(tmp_path):
    files = make_matrix_files(make_paths_from_template("{c}/{p}/{f}.txt"))
    files["healthy/50/0.csv"] = encode_matrix_text(warm_patch(0), ";", ",")
    files["healthy/51/0.txt"] = files["sick/1/0.txt"]
    dataset = dxlab.load(write_files(tmp_path / "data.zip", files))
    group = dict(zip(dataset.samples, dataset.groups, strict=True))
    assert group["healthy/50/0.csv"] == group["healthy/0/0.txt"] == group["healthy/0/1.txt"]
    assert not {"healthy/51/0.txt", "sick/1/0.txt"} & set(group)
    assert {"duplicate-samples", "conflicting-labels"} <= {finding.code for finding in dataset.findings}


def test_format_is_detected_by_content_and_sizes_and_bit_depths_may_differ(tmp_path):
    files = {}
    for seed, path in enumerate(make_paths_from_template("{c}/{p}/{f}.txt")):
        pixels = np.random.default_rng(seed).random((20 + seed, 30))
        extension, dtype = [(".png", np.uint16), (".jpg", np.uint8), (".tiff", np.uint16)][seed % 3]
        files[path] = cv2.imencode(extension, (pixels * np.iinfo(dtype).max).astype(dtype))[1].tobytes()
    dataset = dxlab.load(
        write_files(tmp_path / "data", files | {"sick/1/stray.png": encode_matrix_text(warm_patch(0))})
    )
    assert len(dataset) == 24 and all(abs(image.mean() - 0.5) < 0.06 for image, _ in dataset.inputs)
    assert "holds °C, where the others hold brightness" in dataset.findings[0].message
    assert dxlab.ImageRecipe().resolve_defaults(dataset).mask is False


def test_each_file_is_parsed_once_until_it_changes(tmp_path, monkeypatch):
    source = write_files(tmp_path / "data", make_matrix_files(make_paths_from_template("{c}/{p}/{f}.txt")))
    dxlab.load(source)
    parsed, decode = [], store.decode_images
    monkeypatch.setattr(store, "decode_images", lambda content: parsed.append(content) or decode(content))
    (source / "sick/1/0.txt").write_bytes(encode_matrix_text(warm_patch(99), ";", line_end="\r\n"))
    dxlab.load(source)
    assert len(parsed) == 1


def test_deleting_study_evicts_its_images_from_cache(tmp_path, workspace):
    dataset = dxlab.load(write_files(tmp_path / "data", make_matrix_files(make_paths_from_template("{c}/{p}/{f}.txt"))))
    dxlab.train(dataset, models="logistic").delete()
    assert not [path for path in workspace.rglob("*") if path.is_file()]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"notes.txt": b"hello"}, "No image was found"),
        (make_matrix_files(["a.txt", "b.txt"]), "no classes"),
        (make_matrix_files(["sick/a.txt"]), "class"),
    ],
)
def test_invalid_image_dataset_error_names_cause(tmp_path, files, message):
    with pytest.raises(dxlab.InputError, match=message):
        dxlab.load(write_files(tmp_path / "data.zip", files))


def test_real_zip_defects_are_reported(real_data):
    dataset = dxlab.load(real_data / "thermal" / "dmr_ir_half_size.zip")
    group = dict(zip(dataset.patients, dataset.groups, strict=True))
    assert (len(dataset), group["0090"], group["0153"], "0198" in group) == (199, group["0091"], group["0154"], False)
