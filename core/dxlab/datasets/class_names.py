"""Display names for the classes, as in `--class-names 1=healthy,2=cancer`."""

import csv
import io
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

from dxlab.datasets.classes import join_class_names
from dxlab.datasets.dataset import Dataset
from dxlab.utils.errors import InputError, format_list
from dxlab.utils.value_parsing import normalize_value
from dxlab.utils.value_text import format_cell

ClassNames: TypeAlias = str | Mapping[Any, str]
MAX_NAME_LENGTH = 80


def get_default_title(name: str, target: str) -> str:
    """Return `name`, prefixed with `target` if it is a bare code."""
    return name if any(map(str.isalpha, name)) else f"{target}={name}"


def resolve_class_titles(
    class_names: ClassNames, classes: Sequence[str], titles: Sequence[str], value_labels: Mapping[str, int]
) -> tuple[str, ...]:
    """Return `titles`, one for each of `classes`, with the changes that `class_names` requests.

    A key is one of `classes`, a value of the target in `value_labels`, or a current title. Raises InputError for an
    unknown key or an invalid name.
    """
    values = list(dict.fromkeys([*classes, *value_labels]))
    known = {normalize_value(title): name for name, title in zip(classes, titles, strict=True)}
    known |= {normalize_value(value): value for value in values}
    requested: dict[str, str] = {}
    for key, name in _parse_pairs(class_names, known):
        if normalize_value(key) not in known:
            raise InputError(f"There is no class '{key}' to name. Choose among {format_list(values, 20)}.")
        if known[normalize_value(key)] in requested:
            raise InputError(f"Class '{key}' is named more than once. Give each class one name.")
        requested[known[normalize_value(key)]] = _normalize_name(key, name)

    resolved = []
    for label, (name, title) in enumerate(zip(classes, titles, strict=True)):
        members = [value for value in value_labels if value_labels[value] == label]
        if name in requested:
            resolved.append(requested[name])
        elif requested.keys() & members:
            resolved.append(join_class_names([requested.get(member, member) for member in members]))
        else:
            resolved.append(title)
    _require_unambiguous(classes, resolved, titles)
    return tuple(resolved)


def apply_class_names(dataset: Dataset, class_names: ClassNames | None) -> Dataset:
    """Return `dataset` with the titles that `resolve_class_titles` gives."""
    if not class_names:
        return dataset
    titles = resolve_class_titles(class_names, dataset.classes, dataset.class_titles, dataset.value_labels)
    return replace_class_titles(dataset, titles)


def replace_class_titles(dataset: Dataset, titles: tuple[str, ...]) -> Dataset:
    renamed = replace(dataset, class_titles=titles)
    vars(renamed)["groups"] = dataset.groups  # a study's folds were made from exactly these
    return renamed


def format_class_names(dataset: Dataset) -> str:
    """Return the value of `--class-names` that gives the titles of `dataset`; empty if they are the defaults."""
    pairs = [
        f"{name}={title}"
        for name, title in zip(dataset.classes, dataset.class_titles, strict=True)
        if title != get_default_title(name, dataset.target)
    ]
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="").writerow(pairs)
    return buffer.getvalue()


def _parse_pairs(class_names: ClassNames, known: Mapping[str, str]) -> list[tuple[str, str]]:
    if isinstance(class_names, Mapping):
        return [(format_cell(key), name) for key, name in class_names.items()]
    if not isinstance(class_names, str):
        raise InputError(f"`class_names` must be a dict or text such as 1=healthy,2=cancer; received {class_names!r}.")
    pairs = []
    for item in next(csv.reader([" ".join(class_names.split())], skipinitialspace=True)):
        separators = [index for index, character in enumerate(item) if character == "="]
        if not separators:
            raise InputError(
                f"Class names must be CLASS=NAME pairs, such as 1=healthy,2=cancer; received '{item}'. "
                "Put a pair that contains a comma in double quotes."
            )
        # A class such as ">=50" contains "=" itself.
        index = next((each for each in separators if normalize_value(item[:each]) in known), separators[0])
        pairs.append((item[:index], item[index + 1 :]))
    return pairs


def _normalize_name(key: str, name: object) -> str:
    text = "" if name is None else " ".join(format_cell(name).split())
    if not 0 < len(text) <= MAX_NAME_LENGTH:
        raise InputError(f"The name of class '{key}' must have 1 to {MAX_NAME_LENGTH} characters; it has {len(text)}.")
    return text


def _require_unambiguous(classes: Sequence[str], titles: Sequence[str], previous_titles: Sequence[str]) -> None:
    """Labelled files are matched by class and by title, so a new title may equal neither of another class."""
    for index, title in enumerate(titles):
        if title == previous_titles[index]:
            continue
        for other_index, other in enumerate(classes):
            if other_index != index and normalize_value(title) in (
                normalize_value(other),
                normalize_value(titles[other_index]),
            ):
                raise InputError(
                    f"The name '{title}' would stand for both class '{classes[index]}' and class '{other}'. "
                    "Give each class a different name."
                )
