"""Column roles: the target, the patient identifier, and the columns that are not features."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from dxlab.checks.predefined_split import find_split_column
from dxlab.checks.target_leak import find_leaks
from dxlab.datasets.classes import MAX_CLASSES, TARGET_WORDS
from dxlab.grouping.table_search import search_table
from dxlab.io.tables.column import Column
from dxlab.io.tables.headings import split_words
from dxlab.io.tables.table import Table
from dxlab.utils.errors import InputError


@dataclass(frozen=True)
class Roles:
    target: str
    patient: str | None = None  # as `TableSearch.select` takes it; None is automatic
    ignore: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()


def propose_roles(
    table: Table,
    *,
    target: str | None = None,
    patient: str | None = None,
    ignore: Sequence[str] = (),
    keep: Sequence[str] = (),
) -> Roles:
    """Fill in unspecified roles with safe defaults. `keep` names columns to use as features despite the checks."""
    target_column = propose_target(table) if target is None else table[target]
    if not target_column.distinct_count:
        raise InputError(f"'{target_column.name}' has no values. Choose a target with at least two classes.")
    kept = tuple(part for name in keep for part in table.get_column_names(name))
    leaks = {name for name, leak in find_leaks(table, target_column).items() if leak.is_certain}
    excluded = (
        search_table(table, target_column.name).identifiers
        | leaks
        | {*table.metadata_columns, *table.structure_columns}
    )
    if split := find_split_column(table, target_column):
        excluded.add(split.name)
    excluded = (excluded - {target_column.name, *kept}) | {
        part for name in ignore for part in table.get_column_names(name)
    }
    return Roles(target_column.name, patient, tuple(name for name in table.columns if name in excluded), kept)


def restrict_to_features(table: Table, roles: Roles, features: Sequence[str], ignore: Sequence[str]) -> Roles:
    """Return `roles` with `features` kept and every other column ignored. `ignore` is what the user asked to ignore."""
    kept = tuple(part for name in features for part in table.get_column_names(name))
    ignored = {part for name in ignore for part in table.get_column_names(name)}
    for name in kept:
        if name == roles.target or name in ignored:
            raise InputError(f"'{name}' cannot be both a feature and {'ignored' if name in ignored else 'the target'}.")
        if table[name].kind not in ("number", "category"):
            raise InputError(f"'{name}' holds neither numbers nor categories, so it cannot be a feature.")
    others = tuple(name for name in table.columns if name not in (*kept, roles.target))
    return replace(roles, ignore=others, keep=kept)


def _list_target_candidates(table: Table) -> list[Column]:
    """Ordered right to left, since the diagnosis is usually the last column."""
    columns = [table[name] for name in table.metadata_columns] or table.columns.values()
    return [column for column in columns if 1 <= column.distinct_count <= MAX_CLASSES][::-1]


def find_named_target(table: Table) -> Column | None:
    candidates = _list_target_candidates(table)
    words = {column: split_words(column.name) for column in candidates}
    for word in TARGET_WORDS:
        if named := [column for column in candidates if word in words[column]]:
            return min(named, key=lambda column: len(words[column]))
    return None


def propose_target(table: Table) -> Column:
    candidates = _list_target_candidates(table)
    if not candidates:
        raise InputError(
            f"No column looks like a diagnosis, with 2 to {MAX_CLASSES} different values. "
            "Add a column with each sample's class, or a second table that has it (--labels on the command line)."
        )
    return find_named_target(table) or next(
        (column for column in candidates if column.distinct_count > 1), candidates[0]
    )
