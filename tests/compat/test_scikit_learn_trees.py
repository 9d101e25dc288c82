import numpy as np
from sklearn.tree import DecisionTreeClassifier

from dxlab.utils.compat.scikit_learn import compile_trees, make_tree_builder
from tests.simulated import make_blobs


def test_private_builder_and_traversal_equal_decision_tree_classifier():
    x, y = make_blobs(classes=3)
    reference = DecisionTreeClassifier(min_samples_leaf=3, max_features=2, random_state=0).fit(x, y)
    options = {"min_samples_leaf": 3, "max_features": 2, "has_random_splits": False}
    tree = make_tree_builder(x, y, np.random.RandomState(0), **options)(None)
    np.testing.assert_array_equal(tree.threshold, reference.tree_.threshold)
    np.testing.assert_array_equal(tree.value, reference.tree_.value)

    (find_leaves,) = compile_trees(np.array([0]), tree.children_left, tree.children_right, tree.feature, tree.threshold)
    np.testing.assert_array_equal(find_leaves(x.astype(np.float32)), reference.apply(x))
