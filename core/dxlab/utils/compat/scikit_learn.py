"""scikit-learn's private tree classes. Tested with 1.9; `pyproject.toml` has the upper bound."""

from collections.abc import Callable
from typing import Any

import numpy as np

_MAX_DEPTH = 64


def make_tree_builder(
    x: np.ndarray,
    y: np.ndarray,
    rng: np.random.RandomState,
    *,
    min_samples_leaf: int,
    max_features: int,
    has_random_splits: bool,
) -> Callable[[np.ndarray | None], Any]:
    """Return a function from optional sample weights to a `DecisionTreeClassifier.tree_`. It validates nothing."""
    from sklearn.tree._criterion import Gini
    from sklearn.tree._splitter import BestSplitter, RandomSplitter
    from sklearn.tree._tree import DepthFirstTreeBuilder, Tree

    features = np.asfortranarray(x, dtype=np.float32)
    targets = y.astype(float)[:, None]
    class_counts = np.array([y.max() + 1], dtype=np.intp)
    splitter_type = RandomSplitter if has_random_splits else BestSplitter
    splitter = splitter_type(Gini(1, class_counts), max_features, min_samples_leaf, 0.0, rng, None)
    builder = DepthFirstTreeBuilder(splitter, 2 * min_samples_leaf, min_samples_leaf, 0.0, _MAX_DEPTH, 0.0)

    def build_tree(sample_weights: np.ndarray | None) -> Any:
        tree = Tree(x.shape[1], class_counts, 1)
        builder.build(tree, features, targets, sample_weights)
        return tree

    return build_tree


def compile_trees(
    roots: np.ndarray, left: np.ndarray, right: np.ndarray, feature: np.ndarray, threshold: np.ndarray
) -> list[Callable[[np.ndarray], np.ndarray]] | None:
    """Return, for each tree, a function from a float32 matrix to leaf indices; None if the private API has changed.

    The node arrays hold the trees end to end, each starting at its entry in `roots`. The caller must validate the
    indices in them, since the compiled traversal does not.
    """
    try:
        from sklearn.tree._tree import NODE_DTYPE, Tree

        nodes = np.zeros(len(left), NODE_DTYPE)
        nodes["left_child"] = left
        nodes["right_child"] = right
        nodes["feature"] = feature
        nodes["threshold"] = threshold
        functions = []
        for start, end in zip(roots, [*roots[1:], len(nodes)], strict=True):
            tree = Tree(1, np.ones(1, np.intp), 1)
            values = np.zeros((end - start, 1, 1))
            tree.__setstate__({"max_depth": 0, "node_count": end - start, "nodes": nodes[start:end], "values": values})
            functions.append(tree.apply)
    except (ImportError, AttributeError, KeyError, TypeError, ValueError):
        return None
    return functions
