"""Simulated data for the tests."""

import zipfile

import numpy as np
import pandas as pd


def make_clinic_table(patients=45, visits=2, classes=("healthy", "sick"), seed=0):
    """Repeat visits, gaps, a category and awkward names. Glucose carries most of the signal."""
    rng = np.random.default_rng(seed)
    label = rng.permutation(np.arange(patients) % len(classes)).repeat(visits)
    size = len(label)
    table = pd.DataFrame(
        {
            "patient_id": [f"{number:03d}" for number in np.arange(1, patients + 1).repeat(visits)],
            "Glucose [mg/dL]": (90 + 22 * label + rng.normal(0, 10, size)).round(2),
            "Leptin, µg": rng.lognormal(2 + 0.3 * label, 0.7).round(3),
            "Age": rng.integers(30, 80, patients).repeat(visits),
            "Therapy": rng.choice(["None", "oral", "insulin"], size),
            "diagnosis": np.array(classes)[label],
        }
    )
    table.loc[rng.choice(size, size // 10, replace=False), "Leptin, µg"] = np.nan
    return table


def make_blobs(rows=120, width=5, classes=2, seed=0):
    rng = np.random.default_rng(seed)
    y = np.arange(rows) % classes
    return rng.normal(size=(rows, width)) + 1.2 * np.eye(max(width, classes))[y][:, :width], y


def encode_matrix_text(matrix, separator=" ", decimal=".", line_end="\n"):
    rows = (separator.join(f"{value:.2f}".replace(".", decimal) for value in row) for row in matrix)
    return (line_end.join(rows) + line_end).encode()


def warm_patch(seed, shape=(24, 32)):
    return np.random.default_rng(seed).uniform(28, 35, shape).round(2).astype(np.float32)


def write_files(target, files):
    """Into a zip or a folder, as the target's name says."""
    if target.suffix == ".zip":
        with zipfile.ZipFile(target, "w") as archive:
            for name, content in dict(files).items():
                archive.writestr(name, content)
    else:
        for name, content in dict(files).items():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            (target / name).write_bytes(content)
    return target


def clean_table(seed):
    """One row a patient, with no fault: correlated, skewed and rounded markers, gaps, a site and a date."""
    rng = np.random.default_rng(seed)
    size, width, classes = int(rng.integers(100, 400)), int(rng.integers(3, 14)), int(rng.choice([2, 2, 2, 3]))
    label = rng.permutation(np.arange(size) % (classes + 1) % classes)
    shared = rng.normal(size=(size, 2)) @ rng.normal(0, rng.uniform(0, 1), (2, width))
    values = shared + rng.normal(size=(size, width)) + np.outer(label, rng.normal(0, 0.5, width))
    values[:, 0] = rng.normal(size=size) + rng.uniform(1.5, 4) * label  # a strong, honest marker
    table = pd.DataFrame(np.where(rng.random(width) < 0.5, np.exp(values / 2), values).round(rng.integers(1, 4)))
    table = table.add_prefix("marker ").mask(rng.random(table.shape) < rng.choice([0, 0.02, 0.1]))
    return table.assign(
        age=rng.integers(30, 80, size),
        sex=rng.choice(["f", "m"], size),
        site=rng.choice(["north", "south", "east"], size),
        visit_date=(pd.Timestamp("2018-01-01") + pd.to_timedelta(rng.integers(1400, size=size), "D")).strftime(
            "%d.%m.%Y"
        ),
        diagnosis=np.array(["healthy", "sick", "other"])[label],
    )


def make_two_test_tables(patients=300, strengths=(1.1, 1.1), missing=0.0, seed=0):
    """A blood test and an impedance test of the same simulated patients, independent given the class."""
    rng = np.random.default_rng(seed)
    label, ids = rng.permutation(np.arange(patients) % 2), np.array([f"P{n:04d}" for n in range(patients)])
    tables = []
    for name, strength in zip(("marker", "impedance"), strengths, strict=True):
        values = rng.normal(size=(patients, 3)) + np.outer(label, [strength, 0, 0])
        table = pd.DataFrame(values.round(4)).add_prefix(f"{name} ")
        table = table.assign(patient=ids, diagnosis=np.array(["healthy", "sick"])[label])
        tables.append(table[rng.random(patients) >= missing].sample(frac=1, random_state=seed, ignore_index=True))
    return tables


def make_marker_table(seed=0, prefix="SENTINEL"):
    """240 patients, whose marker adds to their age and sex."""
    rng = np.random.default_rng(seed)
    is_sick = rng.random(240) < 0.4
    columns = {
        "patient": [f"{prefix}{number:03d}" for number in range(240)],
        "age": rng.integers(40, 70, 240) + 6 * is_sick,
        "sex": np.where(rng.random(240) < 0.25 + 0.25 * is_sick, "male", "female"),
        "marker": (5 + 1.5 * is_sick + rng.normal(size=240)).round(2),
        "noise": np.where(rng.random(240) < 0.05, np.nan, rng.normal(size=240)),
        "diagnosis": np.where(is_sick, "sick", "healthy"),
    }
    return pd.DataFrame(columns)
