"""Studies and bundles that a released dxlab saved open, whole."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dxlab
from dxlab.export import bundle
from dxlab.storage import store

pytestmark = pytest.mark.slow

VERSIONS = range(1, max(store.FORMAT, bundle.FORMAT) + 1)
FIRST_VERSIONS = {"table": 1, "images": 1, "cells": 2, "series": 5, "donors": 5}


@pytest.mark.filterwarnings("ignore:The activity filter")
@pytest.mark.parametrize(
    ("version", "kind"), [(v, kind) for v in VERSIONS for kind, since in FIRST_VERSIONS.items() if v >= since]
)
def test_saved_study_and_bundle_reproduce_recorded_results(version, kind, tmp_path):
    shutil.unpack_archive(Path(__file__).parent / f"{version}-simulated-{kind}.zip", tmp_path)
    study, expected = dxlab.open_study(tmp_path / "study"), np.load(tmp_path / "expected.npz")
    (new,) = tmp_path.glob("new*")
    assert set(study.leaderboard.index) == set(expected)
    for name, probabilities in expected.items():
        np.testing.assert_allclose(study.model(name).predict_proba(new), probabilities, atol=1e-4)
    written = pd.read_csv(study.folder / "predictions.csv")
    np.testing.assert_allclose(study.predictions["probability"], written["probability"], atol=1e-6)
    assert all(len(study.trials(name)) == 1 for name in study.settings.spaces)

    assert (study.audit["verdict"][:20] if version > 1 else "has not been audited") in study.report()
    if version >= 5 and kind == "table":
        assert len(study.validations) == 1 and study.dataset.schema.get_title("Therapy") == "Treatment"
        assert study.dataset.corrected_labels[0] == -1 and study.settings.baseline

    model = dxlab.load_model(study.folder / "model.zip")
    np.testing.assert_allclose(model.predict_proba(new), expected["auto"], atol=1e-4)
    rule_in = {"rule_in_kind": "specificity", "rule_in_value": 0.9} if version >= 6 else {}
    assert model.goal == study.get_goal() == dxlab.Goal("sensitivity", 0.9, **rule_in)
    assert model.rule_in_threshold == pytest.approx(study.model().rule_in_threshold)
    assert model.threshold == pytest.approx(study.model().threshold)
