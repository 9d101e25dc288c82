"""Sorting images into series: which belong together, which view each shows, and in what order they were taken."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from itertools import chain, groupby
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from dxlab.io.images.directories import CONTAINER
from dxlab.io.images.views import parse_view
from dxlab.modalities.image.frame_times import FrameAxis, convert_clock_times, convert_to_times, infer_frame_axis
from dxlab.utils.value_parsing import PATH_DATE

_TOKEN = re.compile(r"view\d+|\d+\.\d+(?=(?:m?s|sec|min|h)(?![a-z]))|\d+|[^\W\d_]+")
_NUMBERED_VIEW = re.compile(r"(?<![a-z])view[-_ ]?(\d+)")
_CLOCK_TIME = re.compile(r"(?<!\d)([01]\d|2[0-3])([-:.])([0-5]\d)\2([0-5]\d)(?!\d)")
_EXTENSION = re.compile(r"(\.ome)?\.[A-Za-z]{2,4}(?=#|$)")
_MIN_VIEW_PATIENT_FRACTION = 0.3
VIEW_COLUMNS = ("view", "projection")
FRAME_COLUMNS = ("frame", "time", "timepoint", "time point", "seconds")


class Series(NamedTuple):
    rows: list[int]  # of its images, by view and then by time
    views: list[str]
    times: list[float]  # in frames, from 0 in each view


def split_tokens(path: str) -> list[str]:
    """Return the words and numbers of `path`, in lower case. A date, a time and a numbered view are one token each."""
    *directories, name = _EXTENSION.sub("", path).casefold().split("/")
    text = _NUMBERED_VIEW.sub(
        r"view\1", "/".join([*(each for each in directories if not CONTAINER.fullmatch(each)), name])
    )
    dates = [f"date {match[0]}" for match in PATH_DATE.finditer(text) if match["mark"]]
    text = PATH_DATE.sub(lambda match: "" if match["mark"] else match[0], text)
    return [*dates, *_TOKEN.findall(_CLOCK_TIME.sub(r"\1\3\4", text))]


def _is_number(token: str) -> bool:
    return token[:1].isdecimal()


def find_view_words(paths: Sequence[str], patients: np.ndarray) -> set[str]:
    """Return the words that tell one patient's images apart, in many patients. A class's name never does."""
    words_by_patient = defaultdict(list)
    for path, patient in zip(paths, patients.tolist(), strict=True):
        words_by_patient[patient].append(
            {token for token in split_tokens(path) if token.isalnum() and not _is_number(token)}
        )
    counts = Counter(word for each in words_by_patient.values() for word in set.union(*each) - set.intersection(*each))
    min_count = max(2, _MIN_VIEW_PATIENT_FRACTION * len(words_by_patient))
    return {word for word, count in counts.items() if count >= min_count}


def read_views(paths: Sequence[str], view_words: Collection[str]) -> list[str]:
    return [
        parse_view(path).view or " ".join(dict.fromkeys(token for token in split_tokens(path) if token in view_words))
        for path in paths
    ]


def build_series(
    paths: Sequence[str],
    owners: Sequence[object],
    views: Sequence[str],
    stated_times: np.ndarray,
    *,
    is_owner_known: bool,
    axis: FrameAxis | None = None,
) -> tuple[list[Series], FrameAxis]:
    """Split each owner's images into series, such as visits. `stated_times` is NaN where the path must give the order.

    Unless `is_owner_known`, images whose names share no more than their directory stay apart. `axis` is that of the
    training data, and by default is inferred from these series.
    """
    rows_by_owner = defaultdict(list)
    for row, owner in enumerate(owners):
        rows_by_owner[owner].append(row)
    all_series = []
    for rows in rows_by_owner.values():
        tokens = {row: _list_ordering_tokens(paths[row], views[row]) for row in rows}
        if np.isfinite(stated_times[rows]).all():
            numbers, names = (
                dict(zip(rows, stated_times[rows], strict=True)),
                {row: _get_dates(tokens[row]) for row in rows},
            )
        else:
            numbers, names = _split_frame_numbers(tokens, views)
        groups = defaultdict(list)
        for row in rows:
            groups[names[row]].append(row)
        # Names that are all different, such as timestamps or UIDs, identify frames and not series.
        is_one_series = (
            is_owner_known and len(groups) == len(rows) and len({_get_dates(each) for each in tokens.values()}) == 1
        )
        if is_one_series and len(rows) > 1:
            groups = defaultdict(list, {(): rows})
            numbers = {row: rank for rank, row in enumerate(sorted(rows, key=lambda row: _get_sort_key(tokens[row])))}
        all_series += [_order_series(group, paths, views, numbers) for group in groups.values()]
    by_view = [
        [np.array([n for _, n in run]) for _, run in groupby(zip(each.views, each.times, strict=True), itemgetter(0))]
        for each in all_series
    ]
    axis = axis or infer_frame_axis(list(chain.from_iterable(by_view)))
    times = [np.concatenate([convert_to_times(numbers, axis) for numbers in each]).tolist() for each in by_view]
    return [series._replace(times=each) for series, each in zip(all_series, times, strict=True)], axis


def _list_ordering_tokens(path: str, view: str) -> list[str]:
    named = parse_view(path)
    if named.view:  # the name's other numbers give the view and the protocol
        name = path.rpartition("/")[2]
        tokens = split_tokens(name)
        return [*_get_dates(tokens), *_TOKEN.findall(name)[: 3 if name[0] in "Tt" else 2], named.frame]
    return [token for token in split_tokens(path) if token not in view.casefold().split()]


def _get_dates(tokens: list[str]) -> tuple[str, ...]:
    return tuple(token for token in tokens if token.startswith("date "))


def _get_sort_key(tokens: list[str]) -> list[tuple[float, str]]:
    return [(float(token), "") if _is_number(token) else (-1, token) for token in tokens]


def _split_frame_numbers(
    tokens: dict[int, list[str]], views: Sequence[str]
) -> tuple[dict[int, float], dict[int, tuple[str, ...]]]:
    """Return each row's frame number, which is the last number that varies within a view, and the rest of its name."""
    stems = {tuple(each[:-1]) for each in tokens.values() if each and _is_number(each[-1])}
    # The first of "scan", "scan (1)" and "scan (2)" has no number.
    tokens = {row: [*each, "0"] if tuple(each) in stems else each for row, each in tokens.items()}
    positions = {
        row: [index for index, token in enumerate(each) if _is_number(token)][::-1] for row, each in tokens.items()
    }

    def is_varying(rank: int) -> bool:
        pairs = {(views[row], float(tokens[row][each[rank]])) for row, each in positions.items()}
        return len(pairs) > len({views[row] for row in tokens})

    rank = next(filter(is_varying, range(min(map(len, positions.values())))), None)
    if rank is None:
        order = sorted(tokens, key=lambda row: (views[row], _get_sort_key(tokens[row])))
        return {row: float(index) for index, row in enumerate(order)}, {
            row: _get_dates(each) for row, each in tokens.items()
        }
    numbers, names = {}, {}
    for row, each in tokens.items():
        rest = list(each)
        numbers[row] = float(rest.pop(positions[row][rank]))
        names[row] = tuple(rest)
    return dict(zip(numbers, convert_clock_times(np.array(list(numbers.values()))).tolist(), strict=True)), names


def _order_series(rows: list[int], paths: Sequence[str], views: Sequence[str], numbers: dict) -> Series:
    """Return the series with its frame numbers as `times`."""
    # A static image of a view that also has a cooling test is no frame of that test.
    dynamic_views = {views[row] for row in rows if not parse_view(paths[row]).is_static}
    rows = [row for row in rows if not (parse_view(paths[row]).is_static and views[row] in dynamic_views)]
    rows = sorted(rows, key=lambda row: (views[row], numbers[row]))
    return Series(rows, [views[row] for row in rows], [float(numbers[row]) for row in rows])
