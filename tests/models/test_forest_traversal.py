import sys
from dataclasses import replace

import numpy as np
import pytest

from dxlab.models.registry import MODELS
from tests.simulated import make_blobs


@pytest.mark.parametrize("row_count", [0, 1, 3_000])
@pytest.mark.parametrize("name", ["tree", "forest", "oblique"])
def test_forest_scores_are_identical_without_private_tree_classes(name, row_count, monkeypatch):
    x, y = make_blobs(classes=3)
    scorer = MODELS[name].fit(x, y, 0)
    rows = make_blobs(3_000, classes=3, seed=1)[0]
    rows[1:20] = scorer.threshold[0]
    rows[20:30, 0] = np.nan
    expected = scorer.compute_scores(rows[:row_count])
    assert scorer._compiled_trees is not None

    monkeypatch.setitem(sys.modules, "sklearn.tree._tree", None)
    uncompiled = replace(scorer)
    np.testing.assert_array_equal(uncompiled.compute_scores(rows[:row_count]), expected)
    assert uncompiled._compiled_trees is None
    with pytest.raises(ValueError, match="a tree"):
        replace(scorer, right=np.zeros_like(scorer.right)).compute_scores(rows)
