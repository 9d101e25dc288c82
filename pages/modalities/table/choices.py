"""The roles chosen for a table's columns, which are kept when its file is read again."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from dxlab.datasets.classes import ClassGrouping, join_class_names, merge_classes


@dataclass
class TableChoices:
    """Ignored columns are kept as changes to the proposal, since another reading can change what is proposed."""

    target: str | None = None
    is_target_proposed: bool = True
    patient: str | None = None
    ignored_columns: frozenset[str] = frozenset()
    included_columns: frozenset[str] = frozenset()
    grouping: ClassGrouping | None = None

    def copy_for_reread(self, *, has_new_labels: bool) -> "TableChoices":
        """A copy for the next reading. New labels may hold a better target than one that was only proposed."""
        return replace(self, target=None) if has_new_labels and self.is_target_proposed else replace(self)

    def get_ignored_columns(self, proposed: Sequence[str], columns: Sequence[str]) -> list[str]:
        ignored = (set(proposed) | self.ignored_columns) - self.included_columns
        return [name for name in columns if name in ignored]

    def get_grouping(self, target: str, classes: list[str]) -> ClassGrouping | None:
        """The earlier grouping, if it was chosen for `target` and `classes` still has every class that it names."""
        grouping = self.grouping
        if grouping is None or target != self.target or not classes:
            return None
        if not {*grouping.drop, *(name for members in grouping.merge for name in members)} <= set(classes):
            return None
        names = {join_class_names(members) for members in merge_classes(classes, replace(grouping, positive=()))}
        return grouping if set(grouping.positive) <= names else None

    def list_absent_columns(self, columns: Collection[str]) -> list[str]:
        """The chosen target, patient and ignored columns that are not among `columns`."""
        chosen = [None if self.is_target_proposed else self.target, self.patient, *sorted(self.ignored_columns)]
        return [name for name in chosen if name and name not in columns]
