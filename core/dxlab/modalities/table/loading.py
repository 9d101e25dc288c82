"""Reading a table, and the table of labels that may come with it."""

import pandas as pd

from dxlab.io.tables.frames import with_index
from dxlab.io.tables.read_options import ReadOptions
from dxlab.io.tables.reading import read_table
from dxlab.io.tables.table import Table
from dxlab.modalities.adapters.loading import Loader, LoadOptions, Source
from dxlab.modalities.table.joining import read_with_labels
from dxlab.modalities.table.labelling import LabelledTable
from dxlab.modalities.table.roles import propose_roles, restrict_to_features
from dxlab.utils.errors import InputError, prefix_errors
from dxlab.utils.value_text import as_names, split_column_names


class TableLoader(Loader):
    def read_source(self, source: Source, options: LoadOptions) -> LabelledTable:
        if options.patient_pattern or options.channel_names or options.split:
            raise InputError(
                "A name pattern, a split level and channels are for images. For a table, name its columns."
            )
        labels = source if options.labels is None and options.labels_sheet else options.labels
        table = _read_labelled_table(source, options.reading, labels, options.labels_sheet)
        with prefix_errors(source):
            chosen = {"ignore": as_names(options.ignore), "keep": as_names(options.keep)}
            roles = propose_roles(table, target=options.target, patient=options.patient, **chosen)
            if features := split_column_names(options.features, table.find_column):
                roles = restrict_to_features(table, roles, features, chosen["ignore"])
            return LabelledTable(table, roles, options.remedies)


def _read_labelled_table(source: Source, reading: ReadOptions, labels: Source | None, sheet: str | None) -> Table:
    if labels is None:
        with prefix_errors(source):
            return read_table(source, options=reading)
    # A data frame often has its ids in the index.
    data, second = (with_index(each) if isinstance(each, pd.DataFrame) else each for each in (source, labels))
    with prefix_errors(labels):
        table = read_table(second, sheet=sheet)
    with prefix_errors(source):
        return read_with_labels(lambda reading: read_table(data, options=reading), reading, table)


ADAPTER = TableLoader()
