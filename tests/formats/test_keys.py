"""The file format does not depend on Python names."""

import io
import json
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
import pytest

import dxlab
from dxlab.utils.files import read_npz, to_npz_bytes
from dxlab.utils.serialization import Key, Serializable, from_record, to_record


@dataclass(frozen=True)
class Renamed(Serializable, tag="test-renamed"):
    coefficients: Annotated[np.ndarray, Key("weights")]
    max_depth: Annotated[int, Key("depth")] = 3
    is_signed: Annotated[bool, Key("signed", since=4)] = False


def test_renamed_field_keeps_its_file_key():
    content = Renamed(np.arange(3), 7, True).to_bytes()
    assert set(np.load(io.BytesIO(content))) == {"tag", "weights", "depth", "signed"}
    loaded = Serializable.from_bytes(content)
    assert (loaded.coefficients.tolist(), loaded.max_depth, loaded.is_signed) == ([0, 1, 2], 7, True)


def test_missing_key_raises_unless_a_later_format_added_it():
    assert from_record(Renamed, {"weights": [1], "depth": 2}).is_signed is False
    with pytest.raises(KeyError, match="depth"):
        from_record(Renamed, {"weights": [1], "max_depth": 2})


def test_field_without_key_cannot_be_saved():
    @dataclass
    class Unkeyed:
        value: int = 0

    with pytest.raises(TypeError, match="Unkeyed.value"):
        to_record(Unkeyed())


def open_fixture(name, directory):
    shutil.unpack_archive(Path(__file__).parent / f"{name}.zip", directory)
    return dxlab.open_study(directory / "study")


@pytest.mark.parametrize("name", [path.stem for path in sorted(Path(__file__).parent.glob("*.zip"))])
def test_fingerprint_equals_the_one_that_the_release_saved(name, tmp_path):
    study = open_fixture(name, tmp_path)
    assert study.dataset.fingerprint == study.description["data"]["fingerprint"]


def test_study_without_a_required_key_names_the_file(tmp_path):
    study = open_fixture("3-simulated-table", tmp_path)
    path = tmp_path / "study" / "fits" / "all.logistic.npz"
    path.write_bytes(to_npz_bytes({key: value for key, value in read_npz(path).items() if key != "scorer.bias"}))
    with pytest.raises(dxlab.InputError, match="all.logistic.npz"):
        study.model("logistic")

    path = tmp_path / "study" / "study.json"
    description = json.loads(path.read_text())
    del description["settings"]["recipe"]["scale"]
    path.write_text(json.dumps(description))
    with pytest.raises(dxlab.InputError, match="study.json"):
        dxlab.open_study(path.parent).model()
