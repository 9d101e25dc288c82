"""A table that gives each image's class and, optionally, its patient and metadata."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

import numpy as np

from dxlab.io.images.stacks import STACK_INDEX_SUFFIX
from dxlab.io.tables.table import Column, Table
from dxlab.utils.errors import InputError
from dxlab.utils.value_parsing import normalize_spelling

_ZERO_PADDING = re.compile(r"(?<![\d.])0+(?=\d)")  # after a full stop zeros count: 3.01 is not 3.1


class Manifest:
    """Matches table rows to images by path, file name or stem, or else by patient id."""

    def __init__(
        self, table: Table, paths: Sequence[str], file_paths: Sequence[str], patient_ids: Sequence[Sequence[str]]
    ) -> None:
        """`paths` and `file_paths` are a `Collection`'s. `patient_ids` holds one list of per-image ids per source."""
        self.table = table
        columns = [column for column in table.columns.values() if _count_spellings(column) > 1]
        names = _index_path_names(paths, file_paths)
        options: list[tuple[Column | None, list[list[int]]]]
        # Of equally complete options the first wins, so exact matches precede those that ignore zero padding.
        matches = [(column, names.match_rows(_index_rows(column, _list_path_suffixes))) for column in columns]
        options = [(column, match.rows) for column, match in sorted(matches, key=lambda each: -each[1].exact_count)]
        if not any(sum(map(bool, rows)) > len(paths) / 2 for _, rows in options):
            keys = [column for column in columns if _count_spellings(column) > len(table) / 2]
            options += [(key, _match_rows_by_patient(key, patients)) for patients in patient_ids for key in keys]
        if len(table) == len(paths) and len({STACK_INDEX_SUFFIX.sub("", path) for path in file_paths}) == 1:
            options.append((None, [[row] for row in range(len(paths))]))  # one stack, and a row for each image in it
        if not any(any(rows) for _, rows in options):
            raise InputError(
                f"No column of {table.name} names the images. Add one with their paths, such as '{paths[0]}'."
            )
        self.key, self._rows = max(options, key=lambda option: sum(map(bool, option[1])))
        self.matched_fraction = sum(map(bool, self._rows)) / len(paths)
        self.unused_rows = len(table) - len({row for rows in self._rows for row in rows})

    @property
    def non_key_table(self) -> Table:
        return Table(self.table.name, {name: c for name, c in self.table.columns.items() if c is not self.key})

    def list_values(self, column: str) -> list[list[str]]:
        """Return, for each image, the distinct values of `column` in its rows."""
        text = self.table[column].to_strings()
        return [sorted(set(text[rows].tolist()) - {""}) for rows in self._rows]

    def get_first_rows(self) -> np.ndarray:
        """For each image, its first row in the table, or -1."""
        return np.array([rows[0] if rows else -1 for rows in self._rows])

    def get_first_values(self, column: str) -> np.ndarray:
        return np.array([values[0] if values else "" for values in self.list_values(column)])


class _Match(NamedTuple):
    rows: list[list[int]]  # for each image
    exact_count: int  # of the images whose name is spelled as in the table


class _Names:
    """For each image, the names by which a table may refer to it, most specific first.

    Each name comes with its owner: the image, file or patient that it denotes. A name with several owners matches
    no row. Zero padding is ignored only where one owner and one spelling in the table remain.
    """

    def __init__(self, names: list[list[tuple[str, str]]]) -> None:
        owners: dict[str, set[str]] = defaultdict(set)
        unpadded_owners: dict[str, set[str]] = defaultdict(set)
        for name, owner in {pair for own in names for pair in own}:
            owners[name].add(owner)
        unpadded = {name: _strip_padding(name) for name in owners}
        for name, key in unpadded.items():
            unpadded_owners[key] |= owners[name]
        self._exact = [[name for name, _ in own if len(owners[name]) == 1] for own in names]
        self._unpadded = [
            [unpadded[name] for name in own if len(unpadded_owners[unpadded[name]]) == 1] for own in self._exact
        ]

    def match_rows(self, rows: Mapping[str, list[int]]) -> _Match:
        """`rows` holds the table's row indices by name."""
        exact = [next((rows[name] for name in own if name in rows), []) for own in self._exact]
        if all(exact):
            return _Match(exact, len(exact))
        spellings = defaultdict(list)
        for name in rows:
            spellings[_strip_padding(name)].append(name)
        unpadded = {key: rows[names[0]] for key, names in spellings.items() if len(names) == 1}
        matched = [
            found or next((unpadded[key] for key in own if key in unpadded), [])
            for found, own in zip(exact, self._unpadded, strict=True)
        ]
        return _Match(matched, sum(map(bool, exact)))


def _count_spellings(column: Column) -> int:
    """Count text, since long ids are equal as floating-point numbers."""
    return len(column.categories.categories)


def _strip_padding(name: str) -> str:
    return _ZERO_PADDING.sub("", name)


def _index_rows(column: Column, list_names: Callable[[str], list[str]]) -> dict[str, list[int]]:
    rows = defaultdict(list)
    for row, value in enumerate(column.to_strings().tolist()):
        for name in list_names(value):
            rows[name].append(row)
    return rows


def _index_path_names(paths: Sequence[str], file_paths: Sequence[str]) -> _Names:
    """An image is named by any suffix of its path, with or without the extension. A frame has its file's names too."""
    names = []
    for path, file_path in zip(paths, file_paths, strict=True):
        extension = PurePosixPath(file_path).suffix
        stem = file_path if extension[1:].isdigit() else file_path.removesuffix(extension)  # as in a DICOM UID
        suffixes = sorted({*_list_path_suffixes(file_path), *_list_path_suffixes(stem)}, key=len, reverse=True)
        frame_names = [(name, path) for name in _list_path_suffixes(path)] if path != file_path else []
        names.append([*frame_names, *((name, file_path) for name in suffixes)])
    return _Names(names)


def _list_path_suffixes(path: str) -> list[str]:
    parts = normalize_spelling(path).replace("\\", "/").split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))] if path else []


def _match_rows_by_patient(column: Column, patients: Sequence[str]) -> list[list[int]]:
    rows = _index_rows(column, lambda value: [normalize_spelling(value)] if value else [])
    ids = list(map(normalize_spelling, patients))
    matched = _Names([[(each, each)] if each else [] for each in ids]).match_rows(rows).rows
    if any(matched):
        return matched
    numbers = [re.sub(r"^\D*", "", each) for each in ids]  # the table may have 312 for T0312
    names = [[(number, each)] if number else [] for number, each in zip(numbers, ids, strict=True)]
    return _Names(names).match_rows(rows).rows
