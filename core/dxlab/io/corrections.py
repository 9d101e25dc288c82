"""Reading a table of corrections, and matching it to a dataset."""

import functools
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from dxlab.datasets.classes import list_class_spellings
from dxlab.datasets.corrections import BOX_COLUMNS, Correction
from dxlab.datasets.dataset import EXCLUDED, Dataset
from dxlab.io.tables.column import Column
from dxlab.io.tables.read_options import ReadOptions
from dxlab.io.tables.reading import parse_table, read_table
from dxlab.io.tables.table import Table
from dxlab.utils.errors import InputError, format_count, format_list
from dxlab.utils.spreadsheet import escape_formula
from dxlab.utils.value_parsing import normalize_value

_REQUIRED_COLUMNS = ("sample", "label")
_READ_OPTIONS = ReadOptions(reshape=False, samples_in="rows")


def read_corrections(
    source: str | Path | pd.DataFrame | bytes, dataset: Dataset, known_samples: Iterable[object] = ()
) -> dict[int, Correction]:
    """Return the corrections by row of `dataset`. Raises `InputError` for any row that cannot be applied.

    `known_samples` are all that the data holds, so a correction of one that a filter left out is skipped.
    """
    if isinstance(source, bytes):
        table = parse_table(source, "corrections", options=_READ_OPTIONS, expected=_REQUIRED_COLUMNS)
    else:
        table = read_table(source, options=_READ_OPTIONS, expected=_REQUIRED_COLUMNS)
    if not all(map(table.find_column, _REQUIRED_COLUMNS)):
        raise InputError(f"Corrections need the columns 'sample' and 'label'; found {format_list(table.columns)}.")
    names = _read_texts(table["sample"])
    rows = np.array(_match_samples(names, list(dict.fromkeys(map(str, [*dataset.samples, *known_samples])))))
    is_present = rows < len(dataset)
    labels = _match_labels(table["label"], dataset, is_present)
    if column := table.find_column("original_label"):
        original = _match_labels(column, dataset, is_present)
        if (is_stale := (original != EXCLUDED) & (original != dataset.labels[rows * is_present])).any():
            raise InputError(
                f"The original label of {format_list(np.array(names)[is_stale], 5)} differs from the data's. "
                "These corrections may belong to other data, or to other rows."
            )
    corrections: dict[int, Correction] = {}
    for name, row, correction in zip(
        names, rows.tolist(), map(Correction, labels.tolist(), _read_boxes(table)), strict=True
    ):
        if row < len(dataset) and corrections.setdefault(row, correction) != correction:
            raise InputError(f"Sample '{name}' has two different corrections. Keep one.")
    return corrections


def _read_texts(column: Column) -> list[str]:
    restored = functools.reduce(Column.restore_spelling, column.erased, column)  # "-" may name a class
    return restored.to_text().fill_null("").to_pylist()


def _list_keys(name: str) -> set[str]:
    """An exported table may hold `name` with its formula escaped."""
    return {normalize_value(str(each).replace("\\", "/")) for each in (name, escape_formula(name))}


def _match_samples(names: Iterable[str], samples: list[str]) -> list[int]:
    """A name is a sample's as in predictions.csv, or the end of one path, such as a file name."""
    exact, by_suffix = {sample: [row] for row, sample in enumerate(samples)}, defaultdict(list)
    for row, sample in enumerate(samples):
        parts = sample.split("/")
        for key in {key for start in range(len(parts)) for key in _list_keys("/".join(parts[start:]))}:
            by_suffix[key].append(row)
    matches = [(name, exact.get(name) or by_suffix[normalize_value(name.replace("\\", "/"))]) for name in names]
    if unknown := [name or "(empty)" for name, rows in matches if not rows]:
        raise InputError(
            f"The data lacks {format_count(len(unknown), 'sample')}: {format_list(unknown, 5)}. Name each as "
            f"predictions.csv does, such as '{samples[0]}'."
        )
    for name, rows in matches:
        if len(rows) > 1:
            raise InputError(f"'{name}' matches {format_list([samples[row] for row in rows], 3)}. Give its whole path.")
    return [rows[0] for _, rows in matches]


def _match_labels(column: Column, dataset: Dataset, is_present: np.ndarray) -> np.ndarray:
    """A label is a class as the data spells it, a member of a merged class, or a title."""
    spellings = list_class_spellings(dataset.value_labels, dataset.classes, dataset.class_titles)
    known = {"": EXCLUDED} | {
        key: label for name, label in spellings.items() if label != EXCLUDED for key in _list_keys(name)
    }
    texts = [text if present else "" for text, present in zip(_read_texts(column), is_present, strict=True)]
    if unknown := sorted({text for text in texts if normalize_value(text) not in known}):
        raise InputError(
            f"There is no class {format_list(unknown, 5)}. Choose among {format_list(dataset.classes, 20)}, "
            "or leave the label empty to exclude the sample."
        )
    return np.array([known[normalize_value(text)] for text in texts])


def _read_boxes(table: Table) -> list[tuple[float, ...]]:
    if not any(map(table.find_column, BOX_COLUMNS)):
        return [()] * len(table)
    columns = [table[name] for name in BOX_COLUMNS]
    boxes = np.column_stack([column.numbers for column in columns])
    is_given = np.any([column.to_strings() != "" for column in columns], axis=0)
    starts, ends = boxes[is_given, ::2], boxes[is_given, 1::2]
    if not ((starts >= 0) & (starts < ends) & (ends <= 1)).all():
        raise InputError(
            f"A mask's box needs all of {format_list(BOX_COLUMNS)}, from 0 to 1, with the top above the bottom and "
            "the left before the right."
        )
    return [tuple(box) if given else () for box, given in zip(boxes.tolist(), is_given, strict=True)]
