"""Resolving the target's values into classes, and choosing the positive class."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated

from dxlab.datasets.dataset import EXCLUDED
from dxlab.utils.errors import InputError, format_list
from dxlab.utils.serialization import Key
from dxlab.utils.value_parsing import normalize_value

MAX_CLASSES = 20
_SEPARATOR = " + "  # between the members of a merged class
# Words in the header of a diagnosis, in order of preference.
TARGET_WORDS = ("target", "label", "class", "classification", "diagnosis", "outcome", "y", "status", "category")
_BINARY_CLASS_PAIRS = [("0", "1"), ("-1", "1"), ("-1", "+1"), ("n", "y"), ("b", "m"), ("no", "yes"), ("false", "true")]
HEALTHY_PATTERN = re.compile(
    r"healthy( controls?)?|controls?|normal|benign|neg(ative)?|absent|saud.{1,3}ve(l|is)", re.IGNORECASE
)
_NEGATION = r"(no|non|not)[-_ ]?"


@dataclass(frozen=True)
class ClassGrouping:
    """The requested class options. Each entry may be a comma-separated list of names."""

    positive: Annotated[tuple[str, ...], Key("positive")] = ()
    merge: Annotated[tuple[tuple[str, ...], ...], Key("merge")] = ()  # each becomes one class
    drop: Annotated[tuple[str, ...], Key("drop")] = ()


def infer_positive_class(classes: Sequence[str]) -> str | None:
    """Return the positive of two `classes`, or None if their names are ambiguous."""
    if len(classes) != 2:
        return None
    for negative, positive in (classes, classes[::-1]):
        low, high = normalize_value(negative), normalize_value(positive)
        if HEALTHY_PATTERN.fullmatch(high):  # in "normal" and "non-normal", the negated name is positive
            continue
        if (
            (low, high) in _BINARY_CLASS_PAIRS
            or HEALTHY_PATTERN.fullmatch(low)
            or re.fullmatch(_NEGATION + re.escape(high), low)
        ):
            return positive
    return None


def match_classes(requested: Sequence[str], classes: Sequence[str]) -> tuple[str, ...]:
    """Return the `requested` names, each possibly comma-separated, as `classes` spells them."""
    known = {normalize_value(name): name for name in classes}
    names = [part for name in requested for part in ([name] if normalize_value(name) in known else name.split(","))]
    for name in names:
        if normalize_value(name) not in known:
            raise InputError(f"There is no class '{name}'. Choose among {format_list(classes)}.")
    return tuple(dict.fromkeys(known[normalize_value(name)] for name in names))


def label_values(values: Iterable[str], classes: Sequence[Sequence[str]]) -> dict[str, int]:
    """Return the index of the class that has each of `values` as a member, or `EXCLUDED` for a dropped value."""
    members = {value: label for label, each in enumerate(classes) for value in each}
    return {value: members.get(value, EXCLUDED) for value in values}


def infer_value_labels(names: Sequence[str]) -> dict[str, int]:
    """Return `label_values` for formats 1 to 6, which saved only the classes' `names`."""
    counts = Counter(part for name in names for part in set(name.split(_SEPARATOR)))
    labels: dict[str, int] = {}
    for label, name in enumerate(names):
        parts = name.split(_SEPARATOR)
        labels |= dict.fromkeys(parts if all(counts[part] == 1 for part in parts) else [name], label)
    return labels


def list_class_spellings(
    value_labels: Mapping[str, int], names: Sequence[str], titles: Sequence[str]
) -> dict[str, int]:
    """Return the label of each text that stands for a class: its values, its name, and their display names."""
    member_counts = Counter(value_labels.values())
    member_titles = {
        part: label
        for label, title in enumerate(titles)
        if member_counts[label] > 1
        for part in title.split(_SEPARATOR)
    }
    whole = {text: label for texts in (titles, names) for label, text in enumerate(texts)}
    aliases = {text: label for text, label in (member_titles | whole).items() if text not in value_labels}
    # A value may contain the separator itself, as "HBV + HCV" does, so the data's own values come last and win.
    return aliases | dict(value_labels)


def index_class_names(value_labels: Mapping[str, int], names: Sequence[str], titles: Sequence[str]) -> dict[str, int]:
    """Return `list_class_spellings`, keyed by normalized text."""
    return {normalize_value(text): label for text, label in list_class_spellings(value_labels, names, titles).items()}


def require_classes(classes: Sequence[str], target: str) -> None:
    if len(classes) < 2:
        found = f"only one class, {format_list(classes)}" if classes else "no values"
        raise InputError(f"'{target}' has {found}. Choose a target with at least two classes.")
    if len(classes) > MAX_CLASSES:
        raise InputError(
            f"'{target}' has {len(classes):,} different values, which looks like a measurement or an id. "
            f"Choose a target with 2 to {MAX_CLASSES} classes."
        )


def merge_classes(classes: Sequence[str], grouping: ClassGrouping) -> list[tuple[str, ...]]:
    """Return the members of each class that remains after `grouping.drop` and `grouping.merge`."""
    dropped, merges = match_classes(grouping.drop, classes), [match_classes(each, classes) for each in grouping.merge]
    named = [*dropped, *(name for each in merges for name in each)]
    if repeated := [name for name in classes if named.count(name) > 1]:
        raise InputError(
            f"Class {format_list(repeated)} is merged or dropped more than once. Name each class in one place."
        )
    if any(len(each) < 2 for each in merges):
        raise InputError("A merge needs two or more classes, such as fad,mas. Name the classes that become one.")
    group_of = {name: tuple(c for c in classes if c in each) for each in merges for name in each}
    groups = dict.fromkeys(group_of.get(name, (name,)) for name in classes if name not in dropped)
    return _require_distinct_names(list(groups))


def group_classes(classes: Sequence[str], grouping: ClassGrouping, target: str) -> list[tuple[str, ...]]:
    """Return the members of each class of the task. With two classes, the positive is last."""
    require_classes(classes, target)
    groups = merge_classes(classes, grouping)
    names = [join_class_names(group) for group in groups]
    if len(groups) < 2:
        raise InputError("Fewer than two classes are left after merging and dropping. Keep at least two apart.")
    if not grouping.positive and len(groups) > 2:
        return groups
    inferred = infer_positive_class(names)
    if not grouping.positive and inferred is None:
        raise InputError(
            f"'{target}' has the classes {format_list(names)}, and the names do not say which is the condition "
            "to detect. Name the positive class (--positive on the command line)."
        )
    # A merged class matches its joined name and each member's name.
    group_of = {name: group for group in groups for name in (*group, join_class_names(group))}
    positive_groups = {group_of[name] for name in match_classes(grouping.positive or [str(inferred)], list(group_of))}
    if len(positive_groups) == len(groups):
        raise InputError("Every class is marked as positive. Leave at least one as the negative class.")
    kept = [name for name in classes if any(name in group for group in groups)]
    return _require_distinct_names(
        [tuple(name for name in kept if (group_of[name] in positive_groups) == side) for side in (False, True)]
    )


def join_class_names(members: Sequence[str]) -> str:
    return _SEPARATOR.join(members)


def _require_distinct_names(groups: list[tuple[str, ...]]) -> list[tuple[str, ...]]:
    values = {value for group in groups for value in group}
    for group in groups:
        if len(group) > 1 and (name := join_class_names(group)) in values:
            raise InputError(
                f"Together, {format_list(group)} would be named '{name}', as another class is. "
                f"Rename the class '{name}' in the data."
            )
    return groups
