"""An unpenalised logistic regression on a table's raw columns, for odds ratios, a formula and a nomogram."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from dxlab.datasets.dataset import Dataset
from dxlab.datasets.schema import Feature
from dxlab.io.tables.column import MIN_CATEGORY_PATIENTS
from dxlab.metrics import intervals
from dxlab.metrics.logistic import add_intercept, compute_expit, fit_logistic_regression
from dxlab.metrics.predictions import Predictions
from dxlab.modalities.table.steps import compute_medians, compute_moments, list_category_codes
from dxlab.model_selection.plan import Split
from dxlab.utils.components import count_distinct_codes
from dxlab.utils.errors import InputError

MAX_TERMS = 30


class Term(NamedTuple):
    feature: Feature
    column: int
    code: int | None = None  # of a category, which is compared with `reference`
    reference: int = 0  # the most frequent category, which also stands for rare and missing ones
    median: float = 0.0  # replaces a missing number

    def read_values(self, matrix: np.ndarray) -> np.ndarray:
        values = matrix[:, self.column]
        return np.where(np.isnan(values), self.median, values) if self.code is None else values == self.code

    @property
    def name(self) -> str:
        return (
            self.feature.name if self.code is None else f"{self.feature.name} = {self.feature.format_value(self.code)}"
        )


@dataclass(frozen=True, eq=False)
class PrintedRegression:
    terms: list[Term]
    coefficients: np.ndarray  # the intercept first
    standard_errors: np.ndarray
    has_converged: bool
    is_clustered: bool  # the standard errors allow for several samples of one patient
    sample_count: int
    unstable_terms: list[str]  # those along which the likelihood is flattest

    def predict_probability(self, matrix: np.ndarray) -> np.ndarray:
        return compute_expit(add_intercept(*(term.read_values(matrix) for term in self.terms)) @ self.coefficients)

    def tabulate_odds_ratios(self) -> pd.DataFrame:
        estimates = list(map(intervals.compute_normal_interval, self.coefficients[1:], self.standard_errors[1:] ** 2))
        with np.errstate(over="ignore"):
            table = pd.DataFrame(np.exp(estimates), columns=["odds_ratio", "odds_ratio_low", "odds_ratio_high"])
        table.insert(0, "feature", [term.name for term in self.terms])
        return table.assign(p_value=list(map(intervals.compute_p_value, estimates)), coefficient=self.coefficients[1:])


def varies_among_patients(values: np.ndarray, groups: np.ndarray) -> bool:
    """Whether enough patients differ from the median for a statistic to describe more than a few individuals."""
    return count_distinct_codes(groups[values != np.quantile(values, 0.5, method="lower")]) >= MIN_CATEGORY_PATIENTS


def list_terms(dataset: Dataset, rows: np.ndarray) -> list[Term]:
    """Return a term for each number that varies among `rows`, a mask, and for each common category but the first."""
    matrix = dataset.matrix[rows]
    pairs = list_category_codes(matrix, dataset.schema.is_category, dataset.groups[rows])
    terms = []
    for column, (feature, median) in enumerate(zip(dataset.schema.features, compute_medians(matrix), strict=True)):
        if feature.categories is not None:
            codes = pairs[pairs[:, 0] == column, 1].tolist()
            terms += [Term(feature, column, code, codes[0]) for code in sorted(codes[1:])]
        elif varies_among_patients(
            (term := Term(feature, column, median=median)).read_values(matrix), dataset.groups[rows]
        ):
            terms.append(term)
    return terms


def fit_printed_regression(dataset: Dataset, rows: np.ndarray, positive: int) -> PrintedRegression:
    """Fit on the mask `rows`. Raises `InputError` if there are no terms, or too many to print."""
    terms = list_terms(dataset, rows)
    if not 0 < len(terms) <= MAX_TERMS:
        raise InputError(
            f"A printed regression takes 1 to {MAX_TERMS} terms, and these predictors make {len(terms):,}. "
            "Train on fewer predictors (--features)."
        )
    matrix, groups = dataset.matrix[rows], pd.factorize(dataset.groups[rows])[0]
    values = np.column_stack([term.read_values(matrix) for term in terms]).astype(float)
    means, scales = compute_moments(values)
    design = add_intercept((values - means) / scales)
    fit = fit_logistic_regression(design, dataset.training_labels[rows] == positive)
    is_clustered = len(pd.unique(dataset.patients[rows])) < len(matrix)
    covariance = fit.compute_robust_covariance(design, groups) if is_clustered else fit.covariance
    fitted = compute_expit(design @ fit.coefficients)
    flattest = np.abs(np.linalg.eigh((design.T * (fitted * (1 - fitted))) @ design)[1][1:, 0])
    unstable = [term.name for term, weight in zip(terms, flattest, strict=True) if weight >= flattest.max() / 2]
    to_raw_units = np.diag(np.r_[1, 1 / scales])
    to_raw_units[0, 1:] = -means / scales
    errors = np.sqrt(np.diag(to_raw_units @ covariance @ to_raw_units.T).clip(min=0))
    return PrintedRegression(
        terms, to_raw_units @ fit.coefficients, errors, fit.has_converged, is_clustered, len(matrix), unstable
    )


def cross_validate_regression(dataset: Dataset, splits: Sequence[Split], positive: int) -> Predictions:
    probability = np.concatenate(
        [
            fit_printed_regression(dataset, split.outer.train, positive).predict_probability(dataset.matrix[split.test])
            for split in splits
        ]
    )
    rows = np.concatenate([split.test for split in splits])
    repeat = np.concatenate([np.full(len(split.test), split.repeat) for split in splits])
    labels = (dataset.labels[rows] == positive).astype(int)
    return Predictions(rows, repeat, labels, dataset.groups[rows], np.column_stack([1 - probability, probability]))
