"""Detection of mask files, and their assignment to images."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

from dxlab.io.images.directories import CONTAINER, strip_common_prefix
from dxlab.io.images.signatures import RASTER_SUFFIXES
from dxlab.io.images.store import DecodedImage

_MASK_DIRECTORY = re.compile(r"masks?|segmentad[ao]s?|segment(ed|ations?)|rois?", re.IGNORECASE)
_MASK_SUFFIX = re.compile(r"([-_. ](dir|esq|mask|seg|roi)){1,4}([-_. ](left|right|l|r))?$", re.IGNORECASE)
_SIDE_SUFFIX = re.compile(r"[-_. ](left|right|l|r)$", re.IGNORECASE)
_OPTIONAL_SIDE = r"([-_. ](left|right|l|r|dir|esq))?"
_NUMBERED_SUFFIX = re.compile(
    rf"([-_. ](dir|esq|mask|seg|roi)){{0,3}}[-_. ](?P<keyword>mask|seg|roi){_OPTIONAL_SIDE}"
    rf"[-_. ]?(\d{{1,4}}|\(\d{{1,4}}\)){_OPTIONAL_SIDE}$",
    re.IGNORECASE,
)
_IMAGE_EXTENSIONS = (*RASTER_SUFFIXES, ".npy", ".txt", ".csv", ".tsv", ".dat", ".asc", ".xlsx", ".xls", ".ods")


def find_mask_paths(paths: Sequence[str]) -> set[str]:
    def is_mask(path: str) -> bool:
        *directories, name = path.split("/")
        is_raster = name.lower().endswith(RASTER_SUFFIXES)
        return is_raster and bool(
            any(map(_MASK_DIRECTORY.fullmatch, directories)) or _MASK_SUFFIX.search(name.rpartition(".")[0])
        )

    masks = {path for path, own in zip(paths, strip_common_prefix(paths), strict=True) if is_mask(own)}
    return masks | _find_numbered_masks([path for path in paths if path not in masks], masks)


def _find_numbered_masks(paths: Sequence[str], known_masks: set[str]) -> set[str]:
    """Return the `paths` such as `x_mask_1.png` whose image `x` exists. Without it, the name is an image's."""
    rasters = [path for path in paths if path.lower().endswith(RASTER_SUFFIXES)]
    candidates = {path: match for path in rasters if (match := _NUMBERED_SUFFIX.search(_get_stem(path)))}
    if not candidates:
        return set()
    image_stems = {_get_stem(path) for path in paths if path.lower().endswith(_IMAGE_EXTENSIONS)}
    raster_locations = {(_list_ancestors(path)[0], _get_stem(path)) for path in rasters}
    masked_stems = {_MASK_SUFFIX.sub("", _get_stem(path)) for path in known_masks}
    masks = set()
    for path, match in candidates.items():
        image_stem = match.string[: match.start()]
        # Crops are also named `x_roi_1.png`, so that keyword needs an image `x` in the same directory.
        if match["keyword"] == "roi":
            has_image = (_list_ancestors(path)[0], image_stem) in raster_locations
        else:
            has_image = image_stem in image_stems or _SIDE_SUFFIX.sub("", image_stem) in image_stems
        # A file with a mask of its own is an image.
        if has_image and match.string not in masked_stems:
            masks.add(path)
    return masks


def _get_stem(path: str) -> str:
    return path.rpartition("/")[2].rpartition(".")[0].casefold()


def match_masks(
    masks: Mapping[str, DecodedImage], images: Mapping[str, DecodedImage]
) -> tuple[dict[str, str], dict[str, str]]:
    """Match by name, then by nearest directory. Return image path by mask path, and reasons for unmatched masks."""
    by_location = defaultdict(list)  # an index avoids a search, since every patient may have a 'front.png'
    for path in images if masks else ():
        stem = PurePosixPath(path).stem.casefold()
        for ancestor in _list_ancestors(path):
            by_location[ancestor, stem].append(path)
    paired, unmatched = {}, {}
    for path, mask in masks.items():
        stem = _MASK_SUFFIX.sub("", PurePosixPath(path).stem).casefold()
        stem = stem if ((), stem) in by_location else _NUMBERED_SUFFIX.sub("", stem)
        stem = stem if ((), stem) in by_location else _SIDE_SUFFIX.sub("", stem)
        near = next(
            (by_location[ancestor, stem] for ancestor in _list_ancestors(path) if (ancestor, stem) in by_location), []
        )
        parts = set(path.split("/"))
        shared = [len(parts.intersection(other.split("/"))) for other in near]
        if not near or shared.count(max(shared)) > 1:
            unmatched[path] = f"a mask with {'several images' if near else 'no readable image'} of its name"
            continue
        image = near[shared.index(max(shared))]
        height, width = images[image].shape[:2]
        if abs(mask.shape[0] * width / (mask.shape[1] * height) - 1) > 0.02:
            unmatched[path] = f"a mask of {mask.shape[0]} × {mask.shape[1]} for an image of {height} × {width}"
        else:
            paired[path] = image
    return paired, unmatched


def _list_ancestors(path: str) -> list[tuple[str, ...]]:
    """Return the ancestors of `path`, deepest first, ignoring directories that only separate images from masks."""
    directories = tuple(f for f in path.split("/")[:-1] if not (_MASK_DIRECTORY.fullmatch(f) or CONTAINER.fullmatch(f)))
    return [directories[:depth] for depth in range(len(directories), -1, -1)]
