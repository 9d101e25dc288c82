"""Classes, dates and predefined splits, parsed from image paths."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence, Set

import numpy as np

from dxlab.checks.predefined_split import is_split
from dxlab.datasets.classes import HEALTHY_PATTERN, MAX_CLASSES
from dxlab.grouping.paths import PathParts
from dxlab.io.images.directories import CONTAINER, count_shared_levels, strip_common_prefix
from dxlab.io.images.views import parse_view
from dxlab.utils.errors import InputError, format_list
from dxlab.utils.value_parsing import PATH_DATE, normalize_spelling

_POSITIVE_CLASS_NAME = re.compile(
    r"doentes?|sick|cancer|malignant|abnormal|pos(itive)?|tumou?r|diseased?", re.IGNORECASE
)
_MAX_SPLIT_PARTS, _MIN_TRAINING_FRACTION = 3, 0.6
_MAX_WILDCARDS = 4


class DirectoryLayout:
    """Splits each path at its class directory: predefined splits are above it, and patients below."""

    def __init__(self, paths: Sequence[str], split_names: Set[str] = frozenset()) -> None:
        """`split_names` are directories that are parts of a split, whatever they are called."""
        self.paths = paths
        self._directories = directories = [
            [_normalize_directory_name(part) for part in path.split("/")[:-1]] for path in paths
        ]
        split_names = _find_split_names(directories) | set(split_names)
        informative = [[p for p in parts if not (p in split_names or CONTAINER.fullmatch(p))] for parts in directories]
        depths = _find_class_depths(informative)
        self.classes = [
            parts[depth] if depth is not None else "" for parts, depth in zip(informative, depths, strict=True)
        ]
        shared = count_shared_levels(informative)
        self._below = [parts[shared if d is None else d + 1 :] for parts, d in zip(informative, depths, strict=True)]
        self._sets = [
            "/".join([*parts[shared : depth or 0], *(name for name in all_parts if name in split_names)])
            for all_parts, parts, depth in zip(directories, informative, depths, strict=True)
        ]

    def extract_metadata(self) -> dict[str, np.ndarray]:
        dates = _read_dates(strip_common_prefix(self.paths))
        metadata = {"set": self._sets, "date": dates, "year": [date[:4] for date in dates]}
        named = list(map(parse_view, self.paths))
        metadata |= {"view": [each.view for each in named], "frame": [each.frame for each in named]}
        return {name: np.array(values) for name, values in metadata.items() if len(set(values)) > 1}

    def split_paths(self) -> PathParts:
        depth = count_shared_levels(self._directories)
        names = [path.rpartition("/")[2] for path in self.paths]
        paths = ["/".join([*parts[depth:], name]) for parts, name in zip(self._directories, names, strict=True)]
        # With labels from a manifest, the directory that holds the image is the best guess.
        index = 0 if any(self.classes) else -1
        return PathParts(paths, [parts[index] if parts else "" for parts in self._below])

    def require_unambiguous_classes(self) -> None:
        """Refuse where the class directories could as well be a split whose names are not recognised."""
        counts = Counter(self.classes)
        children = defaultdict(set)
        for name, below in zip(self.classes, self._below, strict=True):
            children[name].add("".join(below[:1]))
        inner = next(iter(children.values()))
        is_crossed = all(names == inner for names in children.values()) and 2 <= len(inner) < 10 and "" not in inner
        is_named = any(HEALTHY_PATTERN.fullmatch(name) or _POSITIVE_CLASS_NAME.fullmatch(name) for name in counts)
        is_uneven = len(counts) <= _MAX_SPLIT_PARTS and max(counts.values()) >= _MIN_TRAINING_FRACTION * len(self.paths)
        if is_crossed and is_uneven and not is_named and not all(re.search(r"\d", name) for name in inner):
            levels = [part.key for part in self.split_paths().list_directories()]
            raise InputError(
                f"The classes could be {format_list(sorted(counts))} or {format_list(sorted(inner))}. "
                "Name the level that holds "
                f"them, one of {format_list(levels)} (--target on the command line)."
            )


def _read_dates(paths: Sequence[str]) -> list[str]:
    """Each path's date as yyyy-mm-dd, or empty text."""
    matches = [PATH_DATE.search(path) for path in paths]
    if sum(map(bool, matches)) < len(paths) / 2:  # a few long numbers look like yyyymmdd by chance
        matches = [match if match and match["mark"] != "" else None for match in matches]
    is_month_first = any(match and int(match["second"] or 0) > 12 for match in matches)
    trailing = ("last_year", "first", "second") if is_month_first else ("last_year", "second", "first")
    return ["-".join(m.group(*(("year", "month", "day") if m["year"] else trailing))) if m else "" for m in matches]


def _find_split_names(directories: list[list[str]]) -> set[str]:
    siblings = defaultdict(set)
    for parts in set(map(tuple, directories)):
        for depth, name in enumerate(parts):
            siblings[parts[:depth]].add(name)
    splits = [
        names for names in siblings.values() if is_split(names) and not any(map(HEALTHY_PATTERN.fullmatch, names))
    ]
    return set().union(*splits)


def _normalize_directory_name(directory: str) -> str:
    directory = " ".join(unicodedata.normalize("NFC", directory).split())
    directory = re.sub(r"\.np[yz]$", "", directory, flags=re.IGNORECASE)  # a stack counts as a directory of images
    # The accent of the thesis's directory name is mis-encoded differently by each zip tool.
    return "SAUDÁVEIS" if re.fullmatch(r"SAUD.{0,8}VEIS", directory, re.IGNORECASE) else directory


def _find_class_depths(directories: list[list[str]]) -> list[int | None]:
    """Return the depth of directories with class-like names and their siblings, or else the first level that varies."""
    parents = {
        tuple(parts[:depth])
        for parts in directories
        for depth, name in enumerate(parts)
        if HEALTHY_PATTERN.fullmatch(name) or _POSITIVE_CLASS_NAME.fullmatch(name)
    }
    for pick in (min, max):  # the outermost such directory, unless that merely wraps the data
        depths = [pick((d for d in range(len(p)) if tuple(p[:d]) in parents), default=None) for p in directories]
        if len({normalize_spelling(p[d]) for p, d in zip(directories, depths, strict=True) if d is not None}) > 1:
            return depths
    for depth in range(max(map(len, directories))):
        names = {normalize_spelling(parts[depth]) for parts in directories if len(parts) > depth}
        are_numbered = len(names) > 6 and all(re.search(r"\d", name) for name in names)
        if 1 < len(names) <= MAX_CLASSES and not are_numbered:
            return [depth if len(parts) > depth else None for parts in directories]
    return [None] * len(directories)


def extract_patient_ids(paths: Sequence[str], pattern: str) -> list[str]:
    """`{patient}` marks the id and `*` any text, as in PAC_{patient}_*. Empty where a name does not match."""
    if pattern.count("{patient}") != 1 or pattern.count("*") > _MAX_WILDCARDS:
        raise InputError(
            f"The pattern '{pattern}' must hold {{patient}} once, and * at most {_MAX_WILDCARDS} times. "
            "For names like PAC_62_DN0.txt, write PAC_{patient}_*."
        )
    parts = {"{patient}": "([^/]+?)", "*": "[^/]*?"}
    body = "".join(parts.get(part, re.escape(part)) for part in re.split(r"(\{patient\}|\*)", pattern.strip()))
    expression = re.compile(rf"(?:^|/){body}(?:\.[A-Za-z]+)?$", re.IGNORECASE)
    return [match[1] if (match := expression.search(path)) else "" for path in paths]
