import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dxlab.model_selection.search.budget import Search
from dxlab.model_selection.search.proposals import BATCH_SIZE, get_max_trials, propose_batch
from dxlab.model_selection.search.trials import Trials, compute_importance, decode_position
from dxlab.models import spaces
from dxlab.models.registry import IMAGE_MODELS, MODELS
from dxlab.utils.errors import InputError

pytestmark = pytest.mark.slow

EVERY_RANGE = [each for spec in [*MODELS.values(), *IMAGE_MODELS.values()] for each in (spec.space or {}).values()]
CUBE = {name: spaces.Range(0, 1) for name in "abc"}


def compute_quadratic_loss(position):
    return float(((np.asarray(position) - [0.2, 0.7, 0.5]) ** 2).sum())


def run_search(method, space, trials, seed, loss=compute_quadratic_loss):
    positions, losses = np.empty((0, len(space))), np.empty(0)
    while len(losses) < trials:
        batch = propose_batch(method, space, positions, losses, seed)
        positions, losses = np.vstack([positions, batch]), np.r_[losses, list(map(loss, batch))]
    return positions, losses


@given(st.sampled_from(EVERY_RANGE), st.floats(0, 1))
def test_every_search_position_maps_to_value_in_range(each, position):
    value = each.get_value(position)
    assert value in each.choices if each.choices else each.low <= value <= each.high
    assert not each.is_integer or isinstance(value, int)


def test_integer_hyperparameters_are_uniform_including_endpoints():
    values = [spaces.XGBOOST["max_depth"].get_value(position) for position in (np.arange(800) + 0.5) / 800]
    assert np.bincount(values).tolist() == [0, *[100] * 8]


def test_tpe_matches_hyperopt_and_outperforms_random_search():
    import hyperopt

    def run_hyperopt(seed):
        trials, space = hyperopt.Trials(), [hyperopt.hp.uniform(name, 0, 1) for name in CUBE]
        options = {"trials": trials, "rstate": np.random.default_rng(seed), "verbose": False}
        hyperopt.fmin(compute_quadratic_loss, space, hyperopt.tpe.suggest, 120, **options)
        return np.median(trials.losses()[60:])

    tpe, chance = (
        np.mean([np.median(run_search(m, CUBE, 120, s)[1][60:]) for s in range(6)]) for m in ("tpe", "random")
    )
    assert tpe < 0.6 * chance
    assert tpe == pytest.approx(np.mean([run_hyperopt(seed) for seed in range(6)]), rel=0.35)


def test_grid_search_visits_each_point_once():
    space = {
        "depth": spaces.Range(1, 3, is_integer=True),
        "norm": spaces.Range(choices=(False, True)),
        "c": spaces.Range(2, 2),
    }
    assert get_max_trials("grid", space) == 6 < BATCH_SIZE
    positions, _ = run_search("grid", space, 6, 0)
    points = [tuple(decode_position(space, position).values()) for position in positions]
    assert sorted(points) == list(itertools.product((1, 2, 3), (False, True), [2]))


def test_importance_identifies_influential_hyperparameter():
    positions, losses = run_search("random", CUBE, 200, 0, lambda p: (p[1] - 0.5) ** 2 + 0.01 * p[0])
    shares = compute_importance(Trials(positions, losses[:, None], losses).to_frame(CUBE), CUBE).set_index("setting")[
        "share"
    ]
    assert shares["b"] > 0.8 and shares[["a", "c"]].max() < 0.08


def test_stopped_trial_is_never_best():
    trials = Trials(np.zeros((3, 3)), np.array([[0.5, 0.7], [0.1, np.nan], [np.inf, np.inf]]), np.zeros(3))
    assert trials.best == 0
    table = trials.to_frame(CUBE)
    assert table["state"].tolist() == ["complete", "stopped", "failed"]
    np.testing.assert_allclose(table["loss"], [0.6, 0.2, np.nan])


@pytest.mark.parametrize(
    ("ranges", "message"),
    [
        ({"xgboost": {"depth": (1, 2)}}, "no hyperparameter 'depth'"),
        ({"svm": {"c": 1}}, "models to tune are 'xgboost', 'mlp'"),
        ({"xgboost": {"max_depth": (5, 2)}}, "highest max_depth of xgboost must be between 5"),
        ({"xgboost": {"max_depth": (1.5, 2)}}, "whole numbers"),
        ({"xgboost": {"subsample": ("a", 1)}}, "needs one number"),
        ({"xgboost": {"gamma": (0, 1)}}, "lowest gamma"),
        ({"mlp": {"activation": "tanh"}}, "must be among"),
    ],
)
def test_invalid_range_error_names_cause(ranges, message):
    with pytest.raises(InputError, match=message):
        Search(trials=5, ranges=ranges).resolve_spaces(["xgboost", "mlp"], "table")
