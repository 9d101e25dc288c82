"""Simulated data whose patients are known, written in the many ways that real files identify them."""

from dataclasses import dataclass

import cv2
import numpy as np
import pandas as pd

HEADERS = [
    *("patient_id", "Subject", "record_id", "full_name", "surname", "NHS number", "hospital_no", "SEQN", "RID", "eid"),
    *("Patienten-Nr", "animal", "Nº historia", "患者编号", "Пациент", "dossier", "V1", "X", "cas", "Fallnummer"),
]
ID_FORMATS = [
    "serial",
    "offset",
    "sparse",
    "long",
    "padded",
    "prefixed",
    "name",
    "hex",
    "site",
    "suffix",
    "visit digits",
]
ORDERS = ["by patient", "shuffled", "by visit", "by class", "by measurement"]
DECOYS = ["nurse_id", "PT", "visit", "row", "site", "date", "first_name", "platelets", "ward", "phone", "score"]
IMAGE_NAMES = [
    "{label}/{patient}/{index}.png",
    "{label}/IIR{patient:04d}_{view}.png",
    "{label}/{view}_{patient}.png",
    "{label}/SOB_{initial}_X-14-{patient}-{magnification}-{index:03d}.png",
    "{label}/C{patient}{infix}ThinF_IMG_cell_{index}.png",
    "{label}/{word}_{index}.png",
    "{label}/{digest}-{view}.png",
    "{label}/frame{index:02d}_case{patient}.png",
    "{split}/{label}/scan{patient}x{index}.png",
    "{label}/{view}/{patient}.png",
    "{label}/{word}/IMG_{serial:04d}.png",
]
_VIEWS = ["anterior", "left", "right", "oblique", "lateral", "medial", "caudal", "cranial"]


@dataclass(frozen=True)
class SimulatedTable:
    frame: pd.DataFrame  # its target is `diagnosis`
    patients: np.ndarray  # each row's true patient
    id_header: str | None
    measurements: list[str]
    description: str


def simulate_table(seed, *, is_clustered):
    """With repeat visits and labels that are random by patient; or with independent rows and a true signal."""
    rng = np.random.default_rng([seed, is_clustered])
    sizes = _draw_cluster_sizes(rng) if is_clustered else np.ones(rng.integers(80, 500), int)
    patient_labels = (rng.permutation(len(sizes)) < rng.uniform(0.3, 0.6) * len(sizes)).astype(int)
    if rng.random() < 0.25:  # identifiers that are given out class by class
        patient_labels.sort()
    patients = np.repeat(np.arange(len(sizes)), sizes)
    visits = np.concatenate([np.arange(size) for size in sizes])
    labels = patient_labels[patients]
    frame = _draw_measurements(rng, patients, labels * (not is_clustered))
    measurements = list(frame)
    for decoy in rng.choice(DECOYS, rng.integers(5), replace=False):
        frame.insert(rng.integers(frame.shape[1] + 1), decoy, _draw_decoy(rng, decoy, patients, visits))
    measurements += [name for name in ("PT", "platelets", "score") if name in frame]
    order, id_format, header = rng.choice(ORDERS), rng.choice(ID_FORMATS), str(rng.choice(HEADERS))
    is_contiguous = order in ("by patient", "by class")
    blanks = rng.choice(["none", "first visit only", "no id", "some"], p=[0.64, 0.13, 0.13, 0.1])
    if is_clustered and not is_contiguous and blanks in ("first visit only", "no id"):
        blanks = "none"
    ids = pd.Series(_format_ids(rng, id_format, patients, visits), dtype=object)
    is_blank = {"first visit only": visits > 0, "some": rng.random(len(ids)) < 0.07}.get(blanks, visits < 0)
    if blanks != "no id":
        frame.insert(rng.integers(frame.shape[1] + 1), header, ids.mask(is_blank))
    frame["diagnosis"] = np.array(["healthy", "sick"])[labels]
    keys = {"shuffled": rng.random(len(frame)), "by visit": visits, "by class": labels}
    keys |= {"by patient": patients, "by measurement": frame["marker 0"].to_numpy()}
    rows = np.argsort(keys[order], kind="stable")
    frame = frame.iloc[rows].reset_index(drop=True)
    if "row" in frame:
        frame["row"] = np.arange(1, len(frame) + 1)
    description = f"{len(sizes)} patients, {len(frame)} rows {order}, '{header}' as {id_format}, blanks: {blanks}"
    return SimulatedTable(frame, patients[rows], None if blanks == "no id" else header, measurements, description)


def simulate_images(seed, *, is_clustered):
    """PNG files by path, each path's true patient, and the template of the paths."""
    rng = np.random.default_rng([seed, is_clustered, 1])
    sizes = rng.integers(2, 7, rng.integers(16, 40)) if is_clustered else np.ones(rng.integers(60, 140), int)
    template, correlation = str(rng.choice(IMAGE_NAMES)), rng.uniform(0.4, 0.9)
    labels, numbers = rng.permutation(len(sizes)) % 2, np.sort(rng.choice(900, len(sizes), replace=False)) + 1
    pattern = _draw_texture(rng)
    files, patients = {}, {}
    for patient, size in enumerate(sizes):
        label = ("benign", "malignant")[labels[patient]]
        anatomy = _draw_texture(rng) + rng.normal(0, 0.5)
        fields = {"label": label, "initial": label[0].upper(), "patient": numbers[patient], "word": _draw_word(rng)}
        fields |= {"infix": rng.choice(["", f"P{patient}"]), "digest": rng.bytes(4).hex()}
        fields["split"] = rng.choice(["train", "train", "test"])
        for index in range(size):
            view = _VIEWS[index if is_clustered else rng.integers(3)]
            magnification = rng.choice([40, 100, 200, 400])
            path = template.format(index=index + 1, view=view, magnification=magnification, serial=len(files), **fields)
            pixels = correlation**0.5 * anatomy + (1 - correlation) ** 0.5 * _draw_texture(rng)
            pixels += 0.25 * labels[patient] * pattern * (not is_clustered)
            files[path] = cv2.imencode(".png", np.clip(128 + 30 * pixels, 0, 255).astype(np.uint8))[1].tobytes()
            patients[path] = patient
    return files, patients, template


def _draw_texture(rng):
    return cv2.resize(rng.normal(size=(10, 10)), (140, 140), interpolation=cv2.INTER_CUBIC)


def _draw_word(rng):
    return "".join(rng.choice(list("bcdfglmnprst")) + rng.choice(list("aeiou")) for _ in range(4)).title()


def _draw_cluster_sizes(rng):
    kind = rng.choice(["equal", "poisson", "skewed", "large"])
    if kind == "large":
        return rng.integers(10, 30, rng.integers(16, 30))
    count = rng.integers(30, 150)
    if kind == "equal":
        return np.full(count, rng.integers(2, 7))
    return 1 + rng.poisson(rng.uniform(1, 4), count) if kind == "poisson" else rng.geometric(0.3, count)


def _draw_measurements(rng, patients, signal):
    width, count, correlation = rng.integers(3, 25), patients.max() + 1, rng.uniform(0.3, 0.95)
    mixing = np.eye(width) + rng.normal(0, rng.uniform(0, 0.4), (width, width))
    values = correlation**0.5 * rng.normal(size=(count, width))[patients]
    values = (values + (1 - correlation) ** 0.5 * rng.normal(size=values.shape)) @ mixing
    values = values / values.std(axis=0) + np.outer(signal, rng.normal(0, 1.5 / width**0.5, width))
    forms = [lambda v: v.round(2), lambda v: np.exp(v / 2).round(2), lambda v: (120 + 15 * v).round().astype(int)]
    frame = pd.DataFrame({f"marker {index}": forms[rng.integers(3)](values[:, index]) for index in range(width)})
    constants = {
        "age": rng.integers(20, 85, count),
        "height": rng.normal(170, 9, count).round().astype(int),
        "sex": rng.choice(["f", "m"], count),
    }
    return frame.assign(**{name: values[patients] for name, values in constants.items() if rng.random() < 0.6})


def _draw_decoy(rng, name, patients, visits):
    size, count = len(patients), patients.max() + 1
    given_names = [_draw_word(rng) for _ in range(count)]
    return {
        "nurse_id": rng.integers(100, 130, size),
        "PT": rng.integers(60, 120, size),
        "visit": visits + 1,
        "row": np.arange(size),
        "site": rng.choice(["north", "south", "east"], count)[patients],
        "date": (np.datetime64("2021-01-01") + rng.integers(700, size=size)).astype(str),
        "first_name": rng.choice(given_names, count)[patients],
        "platelets": rng.normal(250_000, 60_000, size).round(-2).astype(int),
        "ward": np.char.add("W", rng.integers(1, 16, size).astype(str)),
        "phone": rng.integers(5_550_000_000, 5_560_000_000, count)[patients],
        "score": rng.integers(0, 101, size),
    }[name]


def _format_ids(rng, id_format, patients, visits):
    count = patients.max() + 1
    serial = np.arange(1, count + 1)
    if id_format == "suffix":
        return [f"rec_S{patient + 1:02d}_{visit + 1}" for patient, visit in zip(patients, visits, strict=True)]
    if id_format == "visit digits":
        return (patients + 101) * 100 + visits + 1
    ids = {
        "serial": serial,
        "offset": serial + 73_556,
        "sparse": np.sort(rng.choice(5_000, count, replace=False)) + 2,
        "long": rng.choice(9_000_000, count, replace=False) + 1_000_000,
        "padded": [f"{number:04d}" for number in serial],
        "prefixed": [f"MRN{number}" for number in rng.choice(900_000, count, replace=False)],
        "name": [f"{_draw_word(rng)}, {_draw_word(rng)}" for _ in serial],
        "hex": [f"x{rng.bytes(5).hex()}" for _ in serial],
        "site": [f"{number % 3 + 1:02d}-{number // 3:03d}" for number in serial],
    }[id_format]
    return np.array(ids)[patients]
