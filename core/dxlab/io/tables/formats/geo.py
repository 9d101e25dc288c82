"""Gene Expression Omnibus files: a series matrix, and the SOFT files of a series or a curated data set."""

import csv
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import takewhile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dxlab.io.tables.formats.source import Content
from dxlab.io.tables.grid import Grid
from dxlab.io.tables.limits import require_readable_shape
from dxlab.utils.errors import InputError

GEO_START = re.compile(r'\s*"?(!Series_\w+"?\t|\^(DATABASE|SERIES|DATASET|PLATFORM|SAMPLE) *=)', re.IGNORECASE)
_SAMPLE_FIELDS = ("title", "source_name_ch1", "platform_id", "submission_date")
_ID_HEADING = "sample id"

Annotations = defaultdict[str, dict[str, str]]  # by sample, then by heading
Measurements = dict[str, tuple[pa.Array, pa.Array]]  # by sample: the probes and their values


def read_geo(lines: Iterator[str], encoding: str) -> Content:
    annotations: Annotations = defaultdict(dict)
    measurements: Measurements = {}
    matrix_rows: list[list[str]] = []
    entity = subset = ""
    members: list[str] = []
    for line in lines:
        name, _, value = (part.strip() for part in line.partition("="))
        name = name.lower()
        if name.lstrip('"').startswith("!sample_") and "\t" in name:
            matrix_rows.append(next(csv.reader([line], delimiter="\t")))
        elif name.startswith("^"):
            entity = value
        elif name.endswith("_table_begin"):
            table = takewhile(lambda row: not row.lower().rstrip().endswith("_table_end"), lines)
            if name.startswith("!platform"):
                all(table)  # skips the probes' descriptions
                continue
            grid = Grid.from_rows(csv.reader(table, delimiter="\t"))
            measurements |= _read_measurements(grid, entity if name.startswith("!sample") else None)
        elif name.startswith("!sample_"):
            _add_annotation(annotations[entity], name, value)
        elif name == "!subset_description":
            subset = value
        elif name == "!subset_sample_id":
            members = [member.strip() for member in value.split(",")]
        elif name == "!subset_type":
            for member in members:
                annotations[member][value] = subset
    ids = next((row[1:] for row in matrix_rows if row[0].lower() == "!sample_geo_accession"), list(measurements))
    for name, *values in matrix_rows:
        for sample, value in zip(ids, values, strict=False):
            _add_annotation(annotations[sample], name.lower(), value)
    return _assemble_table(annotations, measurements, encoding)


def _add_annotation(annotations: dict[str, str], name: str, value: str) -> None:
    field = name.removeprefix("!sample_")
    if field.startswith("characteristics") and value:
        heading, separator, text = value.partition(":")
        annotations[heading.strip() if separator else field] = text.strip() if separator else value
    elif field in _SAMPLE_FIELDS:
        annotations[field.removesuffix("_ch1").replace("_", " ")] = value


def _read_measurements(grid: Grid, sample: str | None) -> Measurements:
    """`sample` is the one sample that `grid` belongs to, or None if it has a column for each."""
    rows = np.flatnonzero(grid.has_content)
    if len(rows) < 2:
        return {}
    header = grid.get_row(rows[0])

    def get_cells(index: int) -> pa.Array:
        return grid.take(grid.get_indices(rows[1:], np.array([index])))

    probes = get_cells(0)
    if sample is not None:
        return {sample: (probes, get_cells(header.index("VALUE")))} if "VALUE" in header else {}
    return {name: (probes, get_cells(index)) for index, name in enumerate(header) if re.fullmatch(r"GSM\d+", name)}


def _assemble_table(annotations: Annotations, measurements: Measurements, encoding: str) -> Content:
    if not measurements:
        raise InputError(
            "This GEO file describes the samples but holds no measurements, as is usual for sequencing. "
            "Give the series' supplementary table of counts, with a table of labels."
        )
    probes = next(iter(measurements.values()))[0]
    for own_probes, _ in measurements.values():
        if not own_probes.equals(probes):
            probes = pa.concat_arrays([probes, own_probes]).unique()
    require_readable_shape(len(measurements), len(probes))
    headings = list(dict.fromkeys(heading for sample in measurements for heading in annotations[sample]))
    headings = [h for h in headings if len({annotations[sample].get(h) for sample in measurements}) > 1] or headings
    # The target is proposed from the right, so the first characteristic goes last.
    fields = {field.removesuffix("_ch1").replace("_", " ") for field in _SAMPLE_FIELDS}
    headings = [h for h in headings if h in fields] + [h for h in headings[::-1] if h not in fields]
    parts = [pa.array([_ID_HEADING, *headings]), probes.fill_null("")]
    for sample, (own_probes, values) in measurements.items():
        aligned = values if own_probes.equals(probes) else values.take(pc.index_in(probes, own_probes))
        parts += [pa.array([sample, *(annotations[sample].get(h, "") for h in headings)]), aligned.fill_null("")]
    width = 1 + len(headings) + len(probes)
    grid = Grid(pa.concat_arrays(parts), width * np.arange(len(measurements) + 2))
    return Content(
        grid, "a GEO file", encoding=encoding, is_bare=True, has_native_numbers=True, metadata_columns=tuple(headings)
    )
