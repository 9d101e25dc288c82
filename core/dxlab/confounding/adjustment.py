"""Resolving the name that `adjust_for` gives."""

from dataclasses import replace

import numpy as np

from dxlab.confounding.covariates import Covariate, build_column_covariate, build_derived_covariates
from dxlab.datasets.confounder import cross_strata
from dxlab.datasets.dataset import Dataset
from dxlab.utils.errors import InputError, format_list
from dxlab.utils.value_parsing import normalize_spelling


def find_covariate(dataset: Dataset, name: str) -> Covariate | None:
    """Look `name` up among the columns, then among the derived covariates such as "missingness". Several names,
    separated by commas, give their combinations."""
    if (column := dataset.find_column(name)) is not None:
        return build_column_covariate(dataset, column)
    if "," in name:
        parts = [part for each in name.split(",") if (part := find_covariate(dataset, each.strip()))]
        if len(parts) <= name.count(","):
            return None
        strata = cross_strata([each.resolutions[0] for each in parts])
        title = " with ".join(each.title for each in parts)
        return Covariate(",".join(each.name for each in parts), title, "column", (strata,))
    return next((each for each in build_derived_covariates(dataset) if each.name == normalize_spelling(name)), None)


def prepare_adjustment(dataset: Dataset, name: str) -> tuple[Dataset, Covariate]:
    """Return `dataset` with `matching_strata` set and without the feature `name`, and that covariate."""
    for part in [name] if dataset.find_column(name) else map(str.strip, name.split(",")):
        if dataset.find_column(part) is not None:
            dataset = dataset.move_to_metadata(part, "adjust for")[0]
    covariate = find_covariate(dataset, name)
    if covariate is None:
        names = [*(each.name for each in build_derived_covariates(dataset)), *dataset.metadata, *dataset.schema.names]
        remedy = f"Choose among {format_list(names, 30)}" if names else "Add it to a table of labels"
        raise InputError(f"There is no column '{name}' to adjust for. {remedy}.")
    if len(covariate.resolutions[-1].levels) < 2:
        raise InputError(f"'{covariate.name}' has one value, so there is nothing to adjust for. Choose another column.")
    strata = np.column_stack([each.codes for each in covariate.resolutions])
    return replace(dataset, matching_strata=strata), covariate
