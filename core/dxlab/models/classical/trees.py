"""A decision tree and two kinds of forest, grown by scikit-learn and stored as plain arrays."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

import numpy as np

from dxlab.models.classical.onnx_trees import Tree, round_to_float32, sum_leaf_values
from dxlab.models.estimator import DRAFT_FACTOR, LOW_PRIOR_WEIGHT, Estimator
from dxlab.models.fitted_estimator import FittedEstimator, compute_smoothed_log, subsample_rows
from dxlab.models.resources import RuntimeModel
from dxlab.models.spaces import make_fraction_range, make_integer_range
from dxlab.utils.compat import scikit_learn
from dxlab.utils.onnx_graph import Tensor, concatenate
from dxlab.utils.serialization import Key

ROWS_PER_TREE = 3_000
MAX_OBLIQUE_ROWS = 20_000
_TREE_COUNT = 100
_PAIRS_PER_COLUMN = 3
_MAX_PAIRS = 200
_QUANTILE_LEVELS = 64
_VOTE_SMOOTHING = 0.02
_PATHS_PER_CHUNK = 100_000  # rows times trees, in one pass of the numpy traversal


@dataclass(frozen=True)
class FittedForest(FittedEstimator, tag="forest"):
    """The concatenated nodes of all trees. Child indices are relative to their tree's root; -1 marks a leaf."""

    has_split_points = True

    sizes: Annotated[np.ndarray, Key("sizes")]
    left: Annotated[np.ndarray, Key("left")]
    right: Annotated[np.ndarray, Key("right")]
    feature: Annotated[np.ndarray, Key("feature")]
    threshold: Annotated[np.ndarray, Key("threshold")]
    class_fractions: Annotated[np.ndarray, Key("shares")]

    @classmethod
    def from_trees(cls, trees: list[Any]) -> "FittedForest":
        def concatenate_field(field: str, dtype: type) -> np.ndarray:
            return np.concatenate([getattr(tree, field) for tree in trees]).astype(dtype)

        return cls(
            sizes=np.array([tree.node_count for tree in trees]),
            left=concatenate_field("children_left", np.int32),
            right=concatenate_field("children_right", np.int32),
            feature=concatenate_field("feature", np.int32),
            threshold=concatenate_field("threshold", np.float64),
            class_fractions=concatenate_field("value", np.float32)[:, 0],
        )

    @cached_property
    def _roots(self) -> np.ndarray:
        """The index of each tree's first node. Validates the nodes, since the compiled traversal does not."""
        roots = np.cumsum(self.sizes) - self.sizes
        size = np.repeat(self.sizes, self.sizes)
        position = np.arange(len(size)) - np.repeat(roots, self.sizes)
        children = np.stack([self.left, self.right])
        is_valid = ((children > position) & (children < size)).all(axis=0) & (self.feature >= 0)
        if not ((is_valid | (self.left == -1)).all() and self.sizes.min() > 0):
            raise ValueError("a tree points outside itself")
        return roots

    @cached_property
    def _compiled_trees(self) -> list[Callable[[np.ndarray], np.ndarray]] | None:
        return scikit_learn.compile_trees(self._roots, self.left, self.right, self.feature, self.threshold)

    def _find_leaves(self, x: np.ndarray) -> Iterator[np.ndarray]:
        """Yield, for each tree, the leaf index of every row of `x`. Uses numpy only."""
        group_size = max(1, _PATHS_PER_CHUNK // max(1, len(x)))
        values = x.ravel()
        for start in range(0, len(self._roots), group_size):
            group = self._roots[start : start + group_size]
            roots = np.repeat(group, len(x))
            offsets = np.tile(np.arange(len(x)) * x.shape[1], len(group))
            nodes = roots.copy()
            active = np.flatnonzero(self.left[nodes] != -1)
            while len(active):
                parents = nodes[active]
                goes_left = values[offsets[active] + self.feature[parents]] <= self.threshold[parents]
                children = roots[active] + np.where(goes_left, self.left[parents], self.right[parents])
                nodes[active] = children
                active = active[self.left[children] != -1]
            yield from (nodes - roots).reshape(len(group), len(x))

    def compute_scores(self, x: np.ndarray) -> np.ndarray:
        if self.feature.max() >= x.shape[1]:
            raise ValueError("a tree splits on a column that does not exist")
        x_float32 = np.ascontiguousarray(x, np.float32)
        compiled = self._compiled_trees
        leaves = (find_leaves(x_float32) for find_leaves in compiled) if compiled else self._find_leaves(x_float32)
        total = np.zeros((len(x), self.class_fractions.shape[1]))
        for root, indices in zip(self._roots.tolist(), leaves, strict=True):
            total += self.class_fractions[root:].take(indices, axis=0)
        return compute_smoothed_log(total / len(self.sizes), _VOTE_SMOOTHING)

    def to_onnx(self, x: Tensor) -> Tensor:
        fields = (self.feature, self.threshold, self.left, self.right, self.class_fractions)
        trees = [Tree(*arrays) for arrays in zip(*(np.split(field, self._roots[1:]) for field in fields), strict=True)]
        return (sum_leaf_values(trees, round_to_float32(x)) / len(self.sizes) + _VOTE_SMOOTHING).op("Log")


def _quantize_columns(x: np.ndarray) -> np.ndarray:
    """Above `ROWS_PER_TREE` rows, round each value to the nearest quantile level, which halves the split search."""
    if len(x) <= ROWS_PER_TREE:
        return x
    quantized = np.empty(x.shape, np.float32, order="F")
    for index, column in enumerate(x.T):
        ordered = np.sort(column)
        if len(levels := np.unique(ordered)) > _QUANTILE_LEVELS:
            levels = np.unique(ordered[np.linspace(0, len(x) - 1, _QUANTILE_LEVELS).astype(int)])
        quantized[:, index] = levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, column)]
    return quantized


def fit_tree(x: np.ndarray, y: np.ndarray, seed: int, *, depth: int = 8, leaf: int | None = None) -> FittedForest:
    from sklearn.tree import DecisionTreeClassifier

    leaf = leaf or max(1, round(len(x) ** 0.5 / 2))
    model = DecisionTreeClassifier(max_depth=depth, min_samples_leaf=leaf, random_state=seed)
    return FittedForest.from_trees([model.fit(_quantize_columns(x), y).tree_])


def _count_forest_trees(row_count: int) -> int:
    return _TREE_COUNT if row_count < 10_000 else 70  # at that size it is the slowest model, and boosters outperform it


def _get_forest_leaf(row_count: int) -> int:
    return 1 if row_count < 300 else 3


def fit_forest(
    x: np.ndarray,
    y: np.ndarray,
    seed: int,
    *,
    leaf: int | None = None,
    column_share: float | None = None,
    count: int | None = None,
) -> FittedForest:
    """Bagged trees with a random subset of columns at each split."""
    columns = column_share * x.shape[1] if column_share else x.shape[1] ** 0.5
    count = count or _count_forest_trees(len(x))
    leaf = leaf or _get_forest_leaf(len(x))
    return FittedForest.from_trees(
        grow_trees(_quantize_columns(x), y, seed, leaf=leaf, columns=columns, extra=False, count=count)
    )


@dataclass(frozen=True)
class FittedObliqueForest(FittedForest, tag="oblique-forest"):
    pairs: Annotated[np.ndarray, Key("pairs")]  # for each added column: the first, the second, and the second's sign

    def compute_scores(self, x: np.ndarray) -> np.ndarray:
        return super().compute_scores(_append_pair_columns(x, self.pairs))

    def to_onnx(self, x: Tensor) -> Tensor:
        first, second, sign = self.pairs
        return super().to_onnx(concatenate([x, x.take(first, 1) + sign * x.take(second, 1)], 1))


def _append_pair_columns(x: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    first, second, sign = pairs
    return np.hstack([x, x[:, first] + sign * x[:, second]], dtype=np.float32)


def fit_oblique(
    x: np.ndarray, y: np.ndarray, seed: int, *, leaf: int = 2, columns: int | None = None, count: int = _TREE_COUNT
) -> FittedObliqueForest:
    """Extra trees that may also split on the sum or difference of two columns: on a log scale, a ratio."""
    x, y = subsample_rows(x, y, MAX_OBLIQUE_ROWS, seed)
    rng = np.random.default_rng(seed)
    width = x.shape[1]
    first = rng.integers(width, size=min(_PAIRS_PER_COLUMN * width, _MAX_PAIRS))
    second = (first + rng.integers(1, max(2, width), len(first))) % width
    pairs = np.stack([first, second, rng.choice([-1, 1], len(first))])
    x = _append_pair_columns(x, pairs)
    max_features = min(columns or max(x.shape[1] ** 0.5, min(width, 30)), x.shape[1])
    return FittedObliqueForest(
        **vars(
            FittedForest.from_trees(grow_trees(x, y, seed, leaf=leaf, columns=max_features, extra=True, count=count))
        ),
        pairs=pairs,
    )


def compute_column_importance(x: np.ndarray, y: np.ndarray, seed: int, *, leaf: int, count: int = 100) -> np.ndarray:
    """Return impurity-based importances, which capture nonlinearities and interactions that univariate tests miss."""
    columns = min(0.6 * x.shape[1], 4 * x.shape[1] ** 0.5)
    trees = grow_trees(x, y, seed, leaf=leaf, columns=columns, extra=True, count=count)
    return np.mean([tree.compute_feature_importances() for tree in trees], axis=0)


def grow_trees(
    x: np.ndarray, y: np.ndarray, seed: int, *, leaf: int, columns: float, extra: bool, count: int
) -> list[Any]:
    """With `extra`, split at random thresholds on all rows; otherwise at the best threshold in a bootstrap sample.

    On clinical sizes scikit-learn's forests spend nine tenths of their time validating and cloning, so the
    trees are grown with its builder directly.
    """
    rng = np.random.RandomState(seed)
    build_tree = scikit_learn.make_tree_builder(
        x, y, rng, min_samples_leaf=leaf, max_features=max(1, int(columns)), has_random_splits=extra
    )
    if extra and len(x) <= ROWS_PER_TREE:
        return [build_tree(None) for _ in range(count)]
    samples = (rng.randint(len(x), size=min(len(x), ROWS_PER_TREE)) for _ in range(count))
    return [build_tree(np.bincount(sample, minlength=len(x)).astype(float)) for sample in samples]


ESTIMATORS = {
    "tree": Estimator(
        title="Decision tree",
        describe_method=lambda row_count, column_count: (
            "depth up to 8, and leaves of at least half the square root of the training size"
        ),
        colour="#999933",
        fit=fit_tree,
        space={"depth": make_integer_range(1, 12, 64), "leaf": make_integer_range(1, 50, 10_000)},
        runtime=RuntimeModel(0.0105, 0, 1.2, 1, 0),
        prior_weight=LOW_PRIOR_WEIGHT,
        ignores_scale=True,
        library="sklearn.tree",
    ),
    "forest": Estimator(
        title="Random forest",
        describe_method=lambda row_count, column_count: (
            f"{_count_forest_trees(row_count)} trees (Breiman 2001), a minimum leaf size of "
            f"{_get_forest_leaf(row_count)}, "
            "and the square root of the number of predictors at each split"
        ),
        colour="#228833",
        fit=fit_forest,
        get_draft_hyperparameters=lambda *shape: {"count": _TREE_COUNT // DRAFT_FACTOR},
        space={"leaf": make_integer_range(1, 20, 10_000), "column_share": make_fraction_range(0.05)},
        runtime=RuntimeModel(0.21, 0.011, 1.3, 0.5, 0, ROWS_PER_TREE),
        prior_weight=LOW_PRIOR_WEIGHT,
        ignores_scale=True,
        library="sklearn.tree",
    ),
    "oblique": Estimator(
        title="Oblique forest",
        describe_method=lambda row_count, column_count: (
            "100 extremely randomised trees (Geurts et al. 2006) with a minimum leaf size of 2, which could also split "
            "on sums and differences of two predictors"
        ),
        colour="#44AA99",
        fit=fit_oblique,
        get_draft_hyperparameters=lambda *shape: {"count": _TREE_COUNT // DRAFT_FACTOR},
        space={"leaf": make_integer_range(1, 20, 10_000), "columns": make_integer_range(1, 60, 10_000)},
        runtime=RuntimeModel(0.19, 0.011, 1.2, 0.3, 0, ROWS_PER_TREE),
        max_rows=MAX_OBLIQUE_ROWS,
        library="sklearn.tree",
    ),
}
