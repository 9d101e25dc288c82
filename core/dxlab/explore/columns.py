"""Univariate statistics of each feature: values by class, missing values, outliers and AUC."""

import numpy as np
import pandas as pd

from dxlab.datasets.dataset import Dataset
from dxlab.datasets.schema import MAX_CATEGORIES, Feature

_FENCE = 3.0  # interquartile ranges beyond a quartile: Tukey's "far out"


def profile_features(dataset: Dataset, rows: np.ndarray) -> pd.DataFrame:
    """Return one row per feature, by descending AUC. Missing fractions use all samples; the rest use `rows`."""
    inputs, labels, is_category = dataset.matrix[rows], dataset.labels[rows], dataset.schema.is_category
    n_classes = len(dataset.classes)
    numbers = pd.DataFrame(inputs)
    ranks = numbers.rank().to_numpy()
    aucs = np.stack([_compute_aucs(ranks, labels == label) for label in range(n_classes)])
    for column in np.flatnonzero(is_category):
        aucs[:, column] = [_compute_category_auc(inputs[:, column], labels == label) for label in range(n_classes)]
    strength = np.nan_to_num(np.where(is_category, np.maximum(aucs, 0.5), np.maximum(aucs, 1 - aucs)), nan=0.5)
    highest = np.array(dataset.class_titles)[np.nan_to_num(aucs, nan=0.5).argmax(axis=0)]
    low, high = compute_fences(inputs)
    missing_mask = np.isnan(dataset.matrix)
    table = {
        "input": dataset.schema.names,
        "kind": np.where(is_category, "category", "number"),
        "auc": strength.mean(axis=0),
        "highest in": np.where(is_category, "", highest),
        "missing": missing_mask.mean(axis=0),
        **{
            f"missing in {title}": missing_mask[dataset.labels == label].mean(axis=0)
            for label, title in enumerate(dataset.class_titles)
        },
        "outliers": (((inputs < low) | (inputs > high)) & ~is_category).sum(axis=0),
    }
    return pd.DataFrame(table).sort_values("auc", ascending=False, kind="stable")


def _compute_aucs(ranks: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Return each column's Mann-Whitney AUC. A pair with a missing value is a tie, or a sparse column could score 1."""
    positives, negatives = (np.isfinite(ranks[side]).sum(axis=0) for side in (truth, ~truth))
    concordant = np.nansum(ranks[truth], axis=0) - positives * (positives + 1) / 2
    with np.errstate(invalid="ignore", divide="ignore"):
        return 0.5 + (concordant - positives * negatives / 2) / (truth.sum() * (~truth).sum())


def _compute_category_auc(codes: np.ndarray, truth: np.ndarray) -> float:
    """Categories have no order, so each half of the samples is scored by the other half's rates."""
    known, aucs = ~np.isnan(codes), []
    codes = np.nan_to_num(codes).astype(int)
    first = pd.Series(truth).groupby([truth, known]).cumcount().to_numpy() % 2 == 0
    for half in (first, ~first):
        hits, counts = (np.bincount(codes, half & known & counted) for counted in (truth, True))
        rates = np.where(known, ((hits + truth.mean()) / (counts + 1))[codes], np.nan)
        aucs.append(_compute_aucs(pd.DataFrame(rates[~half]).rank().to_numpy(), truth[~half])[0])
    return float(pd.Series(aucs, dtype=float).mean())


def compute_fences(inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's outlier limits; infinite where the interquartile range is 0, to avoid flagging the rest."""
    low, high = pd.DataFrame(inputs).quantile([0.25, 0.75]).to_numpy()
    margin = np.where(high > low, _FENCE * (high - low), np.inf)
    return low - margin, high + margin


def find_outliers(dataset: Dataset, rows: np.ndarray) -> pd.DataFrame:
    """Return the values in `rows` beyond Tukey's fences, most extreme first."""
    inputs = dataset.matrix[rows]
    low, high = compute_fences(inputs)
    with np.errstate(invalid="ignore"):
        beyond = np.maximum(low - inputs, inputs - high) / (high - low) * ~dataset.schema.is_category
    row, column = np.nonzero(beyond > 0)
    order = np.argsort(-beyond[row, column], kind="stable")
    row, column = row[order], column[order]
    values = {"input": np.array(dataset.schema.names)[column], "value": inputs[row, column]}
    return tabulate_samples(dataset, rows[row]).assign(
        **values, median=pd.DataFrame(inputs).median().to_numpy()[column]
    )


def tabulate_samples(dataset: Dataset, rows: np.ndarray) -> pd.DataFrame:
    classes = pd.Categorical.from_codes(dataset.labels[rows], dataset.class_titles)
    return pd.DataFrame({"sample": dataset.samples[rows], "patient": dataset.patients[rows], "class": classes})


def get_column_values(dataset: Dataset, name: str, rows: np.ndarray) -> pd.Series:
    """Return the feature or metadata field `name` at `rows`, as numbers or categories."""
    if name in dataset.metadata:
        text = pd.Series(dataset.metadata[name][rows]).replace("", None)
        numbers = pd.to_numeric(text, errors="coerce")
        is_numeric = numbers.count() == text.count() and numbers.nunique() > 8
        return (numbers if is_numeric else text.astype("category")).rename(name)
    column = dataset.schema.names.index(name)
    feature: Feature = dataset.schema.features[column]
    values = dataset.matrix[rows, column]
    if feature.categories is None:
        return pd.Series(values, name=name)
    return pd.Series(
        pd.Categorical.from_codes(np.nan_to_num(values, nan=-1).astype(int), feature.categories), name=name
    )


def describe_by_class(dataset: Dataset, name: str, max_categories: int | None = MAX_CATEGORIES) -> pd.DataFrame:
    """Return by class, over all samples, the statistics of a numeric column `name` or its category counts."""
    rows = np.arange(len(dataset))
    values, classes = get_column_values(dataset, name, rows), tabulate_samples(dataset, rows)["class"]
    grouped = values.groupby(classes, observed=False)
    if isinstance(values.dtype, pd.CategoricalDtype):
        table = pd.crosstab(classes, values, dropna=False)[values.value_counts().index[:max_categories]]
        table.columns = [f"= {category}" for category in table.columns]
    else:
        table = grouped.describe().rename(columns={"count": "values", "std": "SD", "50%": "median"})
    return table.assign(missing=grouped.size() - grouped.count()).reset_index()


def summarise_by_class(dataset: Dataset, rows: np.ndarray) -> pd.DataFrame:
    """Return baseline characteristics: median and quartiles of a numeric feature, and the mode of a categorical one."""
    columns = {}
    for label, title in enumerate(dataset.class_titles):
        members = pd.DataFrame(dataset.matrix[rows[dataset.labels[rows] == label]])
        values = []
        for (column, feature), quartiles in zip(
            enumerate(dataset.schema.features), members.quantile([0.5, 0.25, 0.75]).to_numpy().T, strict=True
        ):
            if np.isnan(quartiles[0]):
                values.append("")
            elif feature.categories is None:
                values.append("{} ({} to {})".format(*(f"{float(f'{q:.4g}'):g}" for q in quartiles)))
            else:
                fractions = members[column].value_counts(normalize=True)
                values.append(f"{feature.format_value(fractions.index[0])} ({fractions.iloc[0]:.0%})")
        columns[f"In {title}"] = values
    return pd.DataFrame(columns)


def compute_correlations(dataset: Dataset, rows: np.ndarray, columns: np.ndarray, method: str) -> pd.DataFrame:
    """Correlate `columns` and the label over pairwise complete `rows`. Categorical features must be binary."""
    features = dataset.schema.features
    ordered = [column for column in columns if len(features[column].categories or ()) <= 2]
    n_classes = len(dataset.classes)
    shown = range(n_classes == 2, n_classes)
    matrix = np.column_stack(
        [*(dataset.labels[rows] == label for label in shown), dataset.matrix[np.ix_(rows, ordered)]]
    )
    names = [f"Class {dataset.class_titles[label]}" for label in shown]
    names += [features[c].name + "".join(f" = {last}" for last in (features[c].categories or ())[-1:]) for c in ordered]
    return pd.DataFrame(pd.DataFrame(matrix).corr(method).to_numpy(), names, names)
