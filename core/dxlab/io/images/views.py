"""The view and the frame number that a file's name states."""

import re
from dataclasses import replace
from typing import Any, NamedTuple

from dxlab.io.images.image_set import ImageSet

FRONTAL = "frontal"
# Patient, visit, view, static or dynamic, date and frame, as in T0312.1.1.S.2019-11-13.00.txt
_DMR_IR_NAME = re.compile(
    r"T\d+\.\d+\.(?P<view>\d)\.(?P<protocol>[SD])\.[\d-]{8,10}\.(?P<frame>\d+)\.[a-z]+$", re.IGNORECASE
)
_THESIS_NAME = re.compile(r"PAC_\d+_DN(?P<frame>\d+)\.[a-z]+$", re.IGNORECASE)
_SIDE_WORD = re.compile(r"(?<![a-z])(side|lateral|oblique|profile)(?![a-z])", re.IGNORECASE)


class NamedView(NamedTuple):
    view: str = ""
    frame: str = ""
    is_static: bool = False  # taken at rest, and not during a cooling test


def parse_view(path: str) -> NamedView:
    """Return empty values unless the name follows a convention of the DMR-IR database."""
    if match := _DMR_IR_NAME.search(path):
        view = FRONTAL if match["view"] == "1" else f"side {match['view']}"
        return NamedView(view, str(int(match["frame"])), match["protocol"].upper() == "S")
    match = _THESIS_NAME.search(path)
    return NamedView(FRONTAL, str(int(match["frame"]))) if match else NamedView()


def is_side_view(text: str) -> bool:
    """`text` is a view's name, or a path."""
    return bool(_SIDE_WORD.search(parse_view(text).view or text))


def mark_side_views(images: ImageSet, columns: Any) -> ImageSet:
    """Apply the column "view" of `columns`, a mapping or a data frame with a value for each image, if there is one."""
    name = next((name for name in columns if name.casefold() == "view"), None)
    if name is None:
        return images
    pairs = zip(images.records, columns[name], strict=True)
    return replace(
        images, records=tuple(replace(record, is_side_view=is_side_view(str(view))) for record, view in pairs)
    )
