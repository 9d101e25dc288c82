"""Cell images saved as one file per channel: `cell7_DAPI.tif`, `DAPI/cell7.tif` or `cell7/DAPI.tif`."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from dxlab.io.images.files import File
from dxlab.io.images.limits import MAX_CHANNELS
from dxlab.utils.errors import InputError, format_list

_IMAGE_PATH = re.compile(r"(.*?)((?:\.ome)?\.(?:tiff?|png|jpe?g|bmp|p[gpn]m|npy))", re.IGNORECASE)
_NUMBERED = r"(?:ch|chan|channel|w|c)[-_ ]?\d{1,3}"
_STAIN = (
    r"dapi|hoechst\d*|dna|draq\d|nucle(?:us|i)|(?:pan)?ck\d*|cytokeratin|epcam|cd\d+[a-z]?|her2|vim(?:entin)?|actin|"
    r"tubulin|pe|apc|fitc|tritc|[eygrc]{1,2}fp|mcherry|cy\d|(?:af|alexa)\d{3}|\d{3}nm|bf|df|ssc|dic|phase|"
    r"(?:bright|dark)[-_ ]?field|red|green|blue"
)
_CHANNEL = re.compile(rf"(?:{_NUMBERED}|{_STAIN})(?:-(?:{_STAIN}))?", re.IGNORECASE)
_COLOURS = {"red": "0", "green": "1", "blue": "2"}
_MIN_MATCH_FRACTION = 0.5  # of the files

ChannelPath = tuple[str, str]  # the cell's path, and the channel


def join_channel_files(files: list[File], expected: Sequence[Sequence[str]]) -> tuple[list[File], dict[str, str]]:
    """Return `files` with each cell's channel files merged, and by path the reason for each skipped file.

    `expected` holds a model's channel names: those from its training files, and those that the user gave.
    """
    image_matches = {file: match for file in files if (match := _IMAGE_PATH.fullmatch(file.path))}
    for split in (_split_suffix, _split_prefix, _split_directory, _split_file_name):
        cells: dict[str, dict[str, File]] = defaultdict(dict)
        for file, match in image_matches.items():
            if parts := split(match[1]):
                cells[parts[0]][parts[1].casefold()] = file
        channels = Counter(frozenset(own) for own in cells.values()).most_common(1)
        if channels and channels[0][1] * len(channels[0][0]) > _MIN_MATCH_FRACTION * len(image_matches):
            complete = next(own for own in cells.values() if own.keys() == channels[0][0])
            names = [parts[1] for file in complete.values() if (parts := split(image_matches[file][1]))]
            if _are_channels(names, split):
                return _merge_files(files, cells, _order_channels(names, expected))
    return files, {}


def _are_channels(names: list[str], split: Callable[[str], ChannelPath | None]) -> bool:
    known = [name for name in names if _CHANNEL.fullmatch(name)]
    if split is _split_directory:  # as a directory name, c1 or CD4 may be a class
        known = [name for name in known if not re.fullmatch(r"(c|w|cd)[-_ ]?\d+.?", name, re.IGNORECASE)]
    elif len(names) > 8:  # a long series c1, c2… numbers cells
        known = [name for name in known if not re.fullmatch(r"[cw][-_ ]?\d+", name, re.IGNORECASE)]
    threshold = len(names) / 2 if split is _split_directory else 0
    return 2 <= len(names) <= MAX_CHANNELS and len(known) > threshold


def _split_suffix(path: str) -> ChannelPath | None:
    match = re.fullmatch(rf"(.*?[^/])[-_ .]+({_CHANNEL.pattern}|[^\W_]+)", path, re.IGNORECASE)
    match = match or re.fullmatch(rf"(.*\d)({_NUMBERED})", path, re.IGNORECASE)
    return (match[1], match[2]) if match else None


def _split_prefix(path: str) -> ChannelPath | None:
    match = re.fullmatch(rf"(.*/)?({_CHANNEL.pattern}|[^\W_]+)[-_ .]+([^/]+)", path, re.IGNORECASE)
    return ((match[1] or "") + match[3], match[2]) if match else None


def _split_directory(path: str) -> ChannelPath | None:
    match = re.fullmatch(r"(.*/)?([^/]+)/([^/]+)", path)
    return ((match[1] or "") + match[3], match[2]) if match else None


def _split_file_name(path: str) -> ChannelPath | None:
    directory, _, name = path.rpartition("/")
    return directory or "cell", name


def _order_channels(names: list[str], expected: Sequence[Sequence[str]]) -> list[str]:
    """Return the channels in the order of `expected`, or else in natural sort order."""
    for known in filter(None, expected):
        if {name.casefold() for name in known} <= {name.casefold() for name in names}:
            return list(known)
    if expected and not all(re.fullmatch(_NUMBERED, name, re.IGNORECASE) for name in names):
        raise InputError(
            f"The files' channels are {format_list(names)}, and the model takes {format_list(expected[-1])}. "
            "Name the files after those, or ch1, ch2 and so on in that order."
        )
    return sorted(
        names, key=lambda name: re.sub(r"\d+", lambda n: n[0].zfill(9), _COLOURS.get(name.lower(), name.lower()))
    )


def _merge_files(
    files: list[File], cells: dict[str, dict[str, File]], names: list[str]
) -> tuple[list[File], dict[str, str]]:
    replacements: dict[File, File | None] = {}  # each channel file's replacement
    skipped: dict[str, str] = {}
    keys = [name.casefold() for name in names]
    for path, channel_files in cells.items():
        if not channel_files.keys() & keys:
            continue
        replacements |= dict.fromkeys(channel_files.values())
        if absent := [name for name in names if name.casefold() not in channel_files]:
            skipped |= {file.path: f"its cell has no file for {format_list(absent)}" for file in channel_files.values()}
            continue
        skipped |= {file.path: "a channel that is not used" for key, file in channel_files.items() if key not in keys}
        parts = tuple((name, channel_files[name.casefold()]) for name in names)
        identity = " ".join(f"{name} {part.identity}" for name, part in parts)
        replacements[parts[0][1]] = replace(parts[0][1], path=path, identity=identity, channels=parts)
    return [kept for file in files if (kept := replacements.get(file, file))], skipped
