"""Every kind of tree as one table of nodes, traversed with Gather.

ONNX's own tree operators lie outside its core set, and the widely supported ones round their results to single
precision.
"""

import json
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from dxlab.models.fitted_estimator import split_onnx_margin
from dxlab.utils.files import read_json
from dxlab.utils.onnx_graph import Tensor, where

Ensemble = tuple[list["Tree"], np.ndarray]  # the trees, and the base score added to their sum


@dataclass(frozen=True)
class Tree:
    """The root is first. A value up to the threshold goes left; a leaf's children are -1."""

    feature: np.ndarray
    threshold: np.ndarray
    left: np.ndarray
    right: np.ndarray
    values: np.ndarray  # shape (nodes, outputs)


def sum_leaf_values(trees: Sequence[Tree], x: Tensor) -> Tensor:
    """Traverse all `trees` in parallel, one level per step, to the maximum depth. A leaf is its own child."""
    sizes = [len(tree.left) for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]])
    feature, threshold, left, right, values = (
        np.concatenate([getattr(tree, field) for tree in trees]) for field in vars(trees[0])
    )
    is_leaf, node_indices = left < 0, np.arange(len(left))
    left, right = (np.where(is_leaf, node_indices, child + np.repeat(roots, sizes)) for child in (left, right))
    columns, lefts, rights = (x.graph.add_constant(each, np.int32) for each in (feature * ~is_leaf, left, right))
    thresholds = x.graph.add_constant(threshold, float)
    node, reached = x.graph.add_constant(roots, np.int32).op("Expand", x.cut(1, 0, 1).op("Shape")), roots
    while len(reached := reached[~is_leaf[reached]]):
        goes_left = x.op("GatherElements", columns.take(node), axis=1) <= thresholds.take(node)
        node, reached = where(goes_left, lefts.take(node), rights.take(node)), np.r_[left[reached], right[reached]]
    return x.graph.add_constant(values).take(node).astype(float).sum(1)


def round_to_float32(x: Tensor) -> Tensor:
    """Round `x` as the libraries that compare in single precision do."""
    return x.astype(np.float32).astype(float)


def build_boosted_scores(ensemble: Ensemble, x: Tensor) -> Tensor:
    trees, base = ensemble
    return split_onnx_margin(sum_leaf_values(trees, x) + base, trees[0].values.shape[1])


def extract_xgboost_trees(booster: Any) -> Ensemble:
    learner = json.loads(booster.save_raw("json"))["learner"]
    model, trees = learner["gradient_booster"]["model"], []
    base = np.atleast_1d(json.loads(learner["learner_model_param"]["base_score"]))
    for tree, output in zip(model["trees"], model["tree_info"], strict=True):
        conditions = np.array(tree["split_conditions"], np.float32)  # at a leaf, its value
        below = np.nextafter(conditions, np.float32(-np.inf))  # XGBoost goes left on "less than"
        feature, left, right = (np.array(tree[key]) for key in ("split_indices", "left_children", "right_children"))
        trees.append(Tree(feature, below, left, right, np.outer(conditions, np.arange(len(base)) == output)))
    return trees, np.log(base / (1 - base)) if len(base) == 1 else base


def extract_lightgbm_trees(booster: Any) -> Ensemble:
    model, trees = booster.dump_model(), []
    outputs = np.eye(model["num_tree_per_iteration"])
    for index, tree in enumerate(model["tree_info"]):
        nodes, rows = [tree["tree_structure"]], []
        for node in nodes:
            if "leaf_value" in node:
                rows.append((0, 0.0, -1, -1, node["leaf_value"]))
            else:
                rows.append((node["split_feature"], node["threshold"], len(nodes), len(nodes) + 1, 0.0))
                nodes += [node["left_child"], node["right_child"]]
        feature, threshold, left, right, values = map(np.array, zip(*rows, strict=True))
        trees.append(Tree(feature, threshold, left, right, np.outer(values, outputs[index % len(outputs)])))
    return trees, np.zeros(len(outputs))


def extract_catboost_trees(booster: Any) -> Ensemble:
    """Each level of a tree has one split, and the last split gives the highest bit of a leaf's index."""
    with tempfile.TemporaryDirectory() as directory:
        booster.save_model(f"{directory}/model.json", format="json")
        model = read_json(Path(directory, "model.json"))
    (scale, bias), trees = model["scale_and_bias"], []
    for tree in model["oblivious_trees"]:
        levels = [*(tree["splits"] or [])[::-1], {"float_feature_index": 0, "border": 0}]
        widths = 2 ** np.arange(len(levels))
        feature = np.repeat([level["float_feature_index"] for level in levels], widths)
        threshold = np.repeat(np.array([level["border"] for level in levels], np.float32), widths)
        leaves, node_indices = scale * np.reshape(tree["leaf_values"], (widths[-1], -1)), np.arange(len(feature))
        left, right = (np.where(node_indices < len(leaves) - 1, 2 * node_indices + side, -1) for side in (1, 2))
        trees.append(Tree(feature, threshold, left, right, np.vstack([0 * leaves[1:], leaves])))
    return trees, np.array(bias or [0.0])
