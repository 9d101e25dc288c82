"""Two-dimensional projections of the samples."""

import warnings
from dataclasses import dataclass

import numpy as np

from dxlab.grouping.folds import assign_folds
from dxlab.models.fitted_estimator import split_margin

_MAX_DIMENSIONS = 50  # distances barely change beyond the first principal components
_LDA_FOLDS = 5


@dataclass(frozen=True)
class Method:
    title: str
    max_rows: int
    description: str


METHODS = {
    "pca": Method("PCA", 5_000, "The two directions in which the samples differ most."),
    "tsne": Method("t-SNE", 1_000, "Keeps neighbours together. The distances between clusters mean little."),
    "mds": Method("MDS", 600, "Keeps the distances between samples as well as a plane can."),
    "isomap": Method("Isomap", 1_200, "Keeps the distances along chains of neighbours."),
    "lle": Method("LLE", 1_200, "Keeps each sample's position among its neighbours."),
    "spectral": Method("Spectral", 1_500, "Pulls samples together that are linked by many neighbours."),
    "lda": Method(
        "LDA", 5_000, "The directions that separate the classes. Each sample is projected by a fit on other patients."
    ),
}


def project_samples(
    method: str, x: np.ndarray, labels: np.ndarray, groups: np.ndarray
) -> tuple[np.ndarray, tuple[str, str]]:
    """Return two coordinates for each row of the preprocessed matrix `x`, and the names of the axes."""
    from sklearn import manifold
    from sklearn.decomposition import PCA

    x = np.pad(x, [(0, 0), (0, max(0, 2 - x.shape[1]))])
    with warnings.catch_warnings(action="ignore"):  # unconnected neighbourhoods, and columns that never vary
        pca = PCA(min(*x.shape, _MAX_DIMENSIONS), random_state=0)
        x = pca.fit_transform(x)
        variance_fractions = np.nan_to_num(pca.explained_variance_ratio_)
        components = tuple(
            f"Component {axis + 1} ({variance_fractions[axis]:.0%} of the variance)" for axis in range(2)
        )
        if method == "pca" or not x.any():
            return x[:, :2], (components[0], components[1])
        if method == "lda":
            scores = _compute_held_out_discriminants(x, labels, groups)
            if scores.shape[1] == 2:
                return np.column_stack([scores[:, 1], x[:, 0]]), ("Discriminant", components[0])
            return PCA(2).fit_transform(scores), ("Discriminant 1", "Discriminant 2")
        neighbours = min(max(10, round(len(x) ** 0.5 / 2)), len(x) - 2)
        model = {
            "tsne": manifold.TSNE(perplexity=min(30, (len(x) - 1) / 3), max_iter=500, random_state=0),
            "mds": manifold.MDS(n_init=1, init="classical_mds", max_iter=100, random_state=0),
            "isomap": manifold.Isomap(n_neighbors=neighbours, eigen_solver="dense"),
            "lle": manifold.LocallyLinearEmbedding(n_neighbors=neighbours, reg=0.3, eigen_solver="dense"),
            "spectral": manifold.SpectralEmbedding(n_neighbors=neighbours, random_state=0),
        }[method]
        return model.fit_transform(x), (f"{METHODS[method].title} 1", f"{METHODS[method].title} 2")


def _compute_held_out_discriminants(x: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return out-of-fold LDA scores. In-sample scores would separate even random labels in wide data."""
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

    folds = assign_folds(labels, groups, _LDA_FOLDS, np.random.default_rng(0))
    scores = np.zeros((len(x), labels.max() + 1))
    for fold in np.unique(folds):
        model = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.1).fit(x[folds != fold], labels[folds != fold])
        scores[np.ix_(folds == fold, model.classes_)] = split_margin(x[folds == fold] @ model.coef_.T)
    return scores - scores.mean(axis=1, keepdims=True)
