"""Covariates that should be independent of the class: dates, sites, formats, backgrounds."""

from collections.abc import Callable

import pandas as pd

from dxlab.checks.site_names import is_site_name
from dxlab.confounding.detection import MAX_LEVELS
from dxlab.confounding.metadata import assign_periods, format_date_title, get_column_text, parse_dates
from dxlab.datasets.confounder import Confounder
from dxlab.datasets.dataset import Dataset
from dxlab.datasets.preprocessor import Preprocessor
from dxlab.modalities.adapters.audit import AuditAdapter, AuditCovariate, Covariates, build_categorical_covariate

_MAX_METADATA_COLUMNS = 20


def list_covariates(dataset: Dataset, recipe: Preprocessor) -> Covariates:
    """Return a lazy loader for each covariate; a loader returns None if its covariate is constant."""
    leaks = {finding.subject for finding in dataset.findings if finding.code == "target-leak"}
    names = [
        name for name in dataset.metadata if name not in leaks and not (name == "year" and "date" in dataset.metadata)
    ]
    names = sorted(names, key=lambda name: not is_site_name(name))[:_MAX_METADATA_COLUMNS]
    names += [name for name in dataset.schema.names if is_site_name(name)][:_MAX_METADATA_COLUMNS]
    names += _list_confounding_columns(dataset)
    columns = {f"column {name}": _make_column_loader(dataset, name) for name in names}
    return columns | AuditAdapter.get(dataset.modality).list_covariates(dataset, recipe)


def find_confounder(dataset: Dataset, covariate: AuditCovariate) -> Confounder | None:
    """Return the confounder that loading found for `covariate`, if any."""
    return next((each for each in dataset.confounders if each.title == covariate.title and each.predicts_class), None)


def _list_confounding_columns(dataset: Dataset) -> list[str]:
    return [each.name for each in dataset.confounders if each.source in ("column", "date") and each.predicts_class]


def _make_column_loader(dataset: Dataset, name: str) -> Callable[[], AuditCovariate | None]:
    def load_covariate() -> AuditCovariate | None:
        values = get_column_text(dataset, name)
        if (dates := parse_dates(name, values)) is not None:
            strata, unit = assign_periods(dates)
            days = ((dates - dates.min()) / pd.Timedelta(days=1)).to_numpy()[:, None]
            title = format_date_title(name)
            return (
                AuditCovariate(title, days, False, strata, f"of one {unit}", can_leave_out=True)
                if dates.nunique() > 1
                else None
            )
        if len(pd.unique(values)) > min(MAX_LEVELS, len(values) / 3):  # a measurement that was left out
            return None
        options = {
            "can_leave_out": is_site_name(name) or name in _list_confounding_columns(dataset),
            "is_input": name not in dataset.metadata,
        }
        return build_categorical_covariate(f"'{name}'", values, f"with the same '{name}'", **options)

    return load_covariate
