"""A permutation test of kernel ridge regression, whose permutations share all preprocessing and factorisations."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from dxlab.auditing.context import AuditContext
from dxlab.auditing.permutation_test import permute_labels
from dxlab.modalities.table.recipe import TableRecipe
from dxlab.model_selection.folds import exclude_held_out_groups

PERMUTATION_COUNT = 199
_RIDGE = 0.3  # for kernels with a mean diagonal of 1
_MAX_DENSE_COLUMNS = 50
_SPARSE_COLUMNS = 5


def run_kernel_test(context: AuditContext) -> dict[str, Any] | None:
    """Return the AUC within folds for the true labels and for each permutation: the best over kernels and views.

    The folds are stratified by the true labels, so labels are permuted within folds, which keeps the test exact.
    Returns None if no fold holds two classes.
    """
    from scipy.stats import rankdata

    dataset, seed = context.dataset, context.settings.seed
    folds = context.assign_folds(dataset)
    rng = np.random.default_rng([seed, PERMUTATION_COUNT])
    permuted = (permute_labels(dataset, rng, folds).labels for _ in range(PERMUTATION_COUNT))
    labels = np.column_stack([dataset.labels, *permuted])
    classes = range(len(dataset.classes) == 2, len(dataset.classes))
    targets = np.stack([labels == each for each in classes], axis=1)  # shape (samples, classes, runs)
    wins: Any = 0
    pairs: Any = 0
    for fold in np.unique(folds):
        train = exclude_held_out_groups(folds == fold, dataset.groups)
        is_tested = (folds == fold)[~train]
        truth, known = targets[folds == fold], targets[train].reshape(train.sum(), -1)
        positives = truth.sum(axis=0)
        fold_wins = []
        for scores in _iter_scores(context, train, is_tested, known - known.mean(axis=0)):
            # Rounded, so that equal samples tie whatever the order of summation.
            ranks = rankdata(scores.round(9).reshape(truth.shape), axis=0)
            fold_wins.append((ranks * truth).sum(axis=0) - positives * (positives + 1) / 2)
        wins = wins + np.array(fold_wins)
        pairs = pairs + positives * (len(truth) - positives)
    if not pairs.any(axis=0).all():
        return None
    aucs = ((wins / pairs.clip(1)).sum(axis=1) / (pairs > 0).sum(axis=0)).max(axis=0)
    return {"auc": float(aucs[0]), "shuffled": aucs[1:].tolist()}


def _iter_scores(
    context: AuditContext, train: np.ndarray, is_tested: np.ndarray, targets: np.ndarray
) -> Iterator[np.ndarray]:
    """Yield each model's scores of the tested samples, for each column of the centred `targets`."""
    from scipy.linalg import solve

    settings, count = context.settings, int(train.sum())
    recipe = TableRecipe() if isinstance(settings.recipe, TableRecipe) else replace(settings.recipe, augment=1)
    for view in sorted({each.estimator.view for each in settings.candidates.values()}):
        # No true label reaches the preprocessing, which is why the permutations can share it.
        _, x, _, rest = recipe.prepare_fold(context.dataset, train, np.zeros(count, int), settings.seed, view)
        features = np.r_[x, rest[is_tested]] - x.mean(axis=0)
        features /= np.sqrt((features[:count] ** 2).sum(axis=1).mean()) or 1
        products, norms = features @ features[:count].T, (features**2).sum(axis=1)
        for kernel in (products, np.exp(2 * products - norms[:, None] - norms[:count])):
            yield solve(kernel[:count] + _RIDGE * np.eye(count), kernel[count:].T, assume_a="pos").T @ targets
        if features.shape[1] > _MAX_DENSE_COLUMNS:  # a kernel cannot find a few markers among thousands
            weights = features[:count].T @ targets
            strengths = np.abs(weights)
            cutoffs = np.partition(strengths, -_SPARSE_COLUMNS, axis=0)[-_SPARSE_COLUMNS]
            yield features[count:] @ (weights * (strengths >= cutoffs))
