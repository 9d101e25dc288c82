"""Finding the acquisition covariates that predict the class."""

import re
from collections.abc import Iterator

import numpy as np

from dxlab.checks.site_names import is_site_name
from dxlab.confounding.association import AssociationTest, compute_apparent_auc
from dxlab.confounding.covariates import (
    Covariate,
    build_column_covariate,
    build_date_covariate,
    build_derived_covariates,
)
from dxlab.confounding.metadata import holds_years
from dxlab.confounding.sites import has_site_evidence
from dxlab.datasets.confounder import MIN_AUC, Confounder
from dxlab.datasets.dataset import Dataset
from dxlab.datasets.schema import Feature

MAX_LEVELS = 60
_MAX_COLUMNS = 40  # of each kind
_MIN_SAMPLES = 20
_MIN_DATED_FRACTION = 0.5


def detect_confounders(dataset: Dataset) -> tuple[Confounder, ...]:
    """Return the covariates whose AUC alone exceeds the threshold, strongest first."""
    if len(dataset) < _MIN_SAMPLES or not np.ptp(dataset.labels):
        return ()
    covariates = [*_find_column_covariates(dataset), *build_derived_covariates(dataset)]
    covariates = [covariate for covariate in covariates if _can_predict_class(covariate, dataset)]
    if not covariates:
        return ()
    test = AssociationTest(dataset.labels, dataset.groups)
    measured = (measure_covariate(covariate, test) for covariate in covariates)
    return tuple(sorted((each for each in measured if each.predicts_class), key=lambda each: -each.priority))


def measure_covariate(covariate: Covariate, test: AssociationTest) -> Confounder:
    index, auc = test.choose_resolution([strata.codes for strata in covariate.resolutions])
    if covariate.days is not None:
        auc = max(auc, test.score_trend(covariate.days))
    return Confounder(covariate.name, covariate.title, covariate.source, covariate.resolutions[index], auc)


def _can_predict_class(covariate: Covariate, dataset: Dataset) -> bool:
    return compute_apparent_auc(covariate.resolutions[-1], dataset.labels) >= MIN_AUC


def _find_column_covariates(dataset: Dataset) -> Iterator[Covariate]:
    leaks = {finding.subject for finding in dataset.findings if finding.code == "target-leak"}
    metadata = [name for name in dataset.metadata if not (name == "year" and "date" in dataset.metadata)]
    named = [name for name in (*metadata, *dataset.schema.names) if is_site_name(name)][:_MAX_COLUMNS]
    columns = _take_ends(list(range(len(dataset.schema.features))))
    features = [(dataset.schema.features[index], dataset.matrix[:, index]) for index in columns]
    named += [each.name for each, values in features if holds_years(each.name, values) or _has_site_values(each)]
    text_features = [each.name for each in dataset.schema.features if each.categories is not None]
    for name in dict.fromkeys([*named, *_take_ends(metadata), *_take_ends(text_features)]):
        if name in dataset.metadata and (dates := build_date_covariate(name, dataset.metadata[name])):
            if _is_acquisition_date(dates, dataset):
                yield dates
        # A site that holds one class each is also reported as a leak, and remains a confounder.
        elif name in named or name not in leaks:
            covariate = build_column_covariate(dataset, name)
            strata = covariate.resolutions[0]
            if name in named:
                if 1 < len(strata.levels) <= len(dataset) / 3:
                    yield covariate
            elif _is_text_category(covariate, dataset) and has_site_evidence(dataset, strata):
                yield covariate


def _has_site_values(feature: Feature) -> bool:
    """As in "Hospital A" and "batch 2"."""
    values = (feature.categories or ())[:5]
    return bool(values) and all(is_site_name(re.sub(r"[\W_]+\w{1,3}$|\d+$", "", value)) for value in values)


def _take_ends(names: list) -> list:
    """In a wide table the metadata precedes or follows the measurements."""
    return names[: _MAX_COLUMNS // 2] + names[-_MAX_COLUMNS // 2 :]


def _is_text_category(covariate: Covariate, dataset: Dataset) -> bool:
    strata = covariate.resolutions[0]
    if strata.unit != covariate.title or not 1 < len(strata.levels) <= min(MAX_LEVELS, len(dataset) / 3):
        return False
    has_text = any(character.isalpha() for level in strata.levels if level != "missing" for character in level)
    return has_text and _can_predict_class(covariate, dataset)


def _is_acquisition_date(covariate: Covariate, dataset: Dataset) -> bool:
    """A date that most of one class lack, such as that of surgery, follows from the diagnosis."""
    assert covariate.days is not None
    dated_counts = np.bincount(dataset.labels, np.isfinite(covariate.days))
    return bool((dated_counts >= _MIN_DATED_FRACTION * np.bincount(dataset.labels)).all())
