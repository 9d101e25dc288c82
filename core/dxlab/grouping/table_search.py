"""The patient grouping of a table, and the identifier columns that it reveals."""

from functools import cached_property
from weakref import WeakKeyDictionary, proxy

import numpy as np

from dxlab.grouping.assessment import MIN_GROUPS
from dxlab.grouping.candidate import Candidate
from dxlab.grouping.columns import PART_SEPARATOR, ColumnCandidates
from dxlab.grouping.selection import GroupingSearch, Selection
from dxlab.io.tables.table import Table
from dxlab.utils.value_parsing import normalize_spelling

# Of the patients. Measurements such as height collide often, and names sometimes.
_MIN_UNIQUE_NUMBERS, _MIN_UNIQUE_TEXTS = 0.9, 0.5

_searches: WeakKeyDictionary[Table, dict[str, "TableSearch"]] = WeakKeyDictionary()


class TableSearch:
    """For the rows that have a value of `target`."""

    def __init__(self, table: Table, target: str) -> None:
        self._table = table
        labels = table[target].categories.codes
        self.rows = np.flatnonzero(labels >= 0)
        self._others = [column for column in table.columns.values() if column.name != target]
        self._columns = ColumnCandidates(table, self._others, self.rows)
        profiles = self._columns.build_profiles(labels[self.rows].astype(np.intp))
        self.search = GroupingSearch(self._columns.list_candidates(), profiles, self._columns.get_key_columns())

    def select_grouping(self, patient: str | None) -> Selection:
        """`patient` is a column, a part of one (`name: token 1`), "row order" or "none"; None is automatic."""
        if patient is None:
            return self.search.automatic
        if self._table.find_column(patient) is None:
            if selection := self.search.select_keyword(patient):
                return selection
            if part := self._find_part(patient):
                return self.search.select_candidate(part)
        whole = self._columns.encode_column(self._table[patient])
        # A value for each visit, such as S01_2, names the patient in one of its parts.
        parts = [] if whole.has_repeats else list(self._columns.split_candidate(whole))
        return self.search.select_candidate(whole, parts)

    @cached_property
    def identifiers(self) -> set[str]:
        """Columns that name rows or patients, by their form or by how they group the rows."""
        automatic = self.search.automatic
        names = self._columns.identifiers | {each.column for each in automatic.used if each.column}
        if not automatic.used or automatic.group_count == len(self.rows):
            return names
        # A name or a second number is constant within a patient and rarely shared, however many visits there are.
        first_rows = np.unique(automatic.groups, return_index=True)[1]
        for assessment in self.search.assessments:
            candidate = assessment.candidate
            if candidate.column is not None and assessment.has_evidence:
                codes = candidate.codes[first_rows]
                unique_fraction = len(np.unique(codes[codes >= 0])) / max((codes >= 0).sum(), MIN_GROUPS)
                if unique_fraction > (_MIN_UNIQUE_NUMBERS if candidate.is_ordered else _MIN_UNIQUE_TEXTS):
                    names.add(candidate.column)
        return names

    def _find_part(self, key: str) -> Candidate | None:
        column = self._table.find_column(key.rpartition(PART_SEPARATOR)[0])
        parts = self._columns.split_candidate(self._columns.encode_column(column)) if column else ()
        return next((part for part in parts if normalize_spelling(part.key) == normalize_spelling(key)), None)


def search_table(table: Table, target: str) -> TableSearch:
    """Cached for the table's lifetime, since proposing roles and applying them both call it."""
    by_target = _searches.setdefault(table, {})
    if target not in by_target:
        by_target[target] = TableSearch(proxy(table), target)  # a strong reference would keep the key alive
    return by_target[target]
