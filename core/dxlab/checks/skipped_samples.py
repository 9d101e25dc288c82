"""Samples that are in the data but cannot be used."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from dxlab.datasets.finding import Finding
from dxlab.io.images.files import SYSTEM_FILE
from dxlab.io.tables.column import Column
from dxlab.utils.errors import format_count, format_list


def check_unlabelled_rows(target: Column) -> Iterator[Finding]:
    rows = np.flatnonzero(target.categories.codes < 0) + 1
    if len(rows):
        yield Finding(
            "skipped-samples",
            f"{format_count(len(rows), 'row')} left out for having no value in '{target.name}', "
            f"the first being data row {rows[0]}.",
            brief=f"{format_count(len(rows), 'row')} left out for having no value in '{target.name}'.",
        )


def check_dropped_classes(values: pd.Categorical) -> Iterator[Finding]:
    if len(values):
        names = format_list(values.remove_unused_categories().categories)
        message = f"{format_count(len(values), 'sample')} left out, as asked, for being {names}."
        yield Finding("skipped-samples", message, "classes", brief=message)


def check_skipped_files(files: pd.DataFrame) -> Iterator[Finding]:
    skipped = files[(files["use"] == "skipped") & (files["reason"] != SYSTEM_FILE)]
    if len(skipped):
        examples = "; ".join(f"'{row.file}' ({row.reason})" for row in skipped.head(5).itertuples())
        yield Finding(
            "skipped-samples",
            f"{format_count(len(skipped), 'file')} skipped: {examples}{'; and more' if len(skipped) > 5 else ''}.",
            brief=f"{format_count(len(skipped), 'file')} could not be used.",
        )
