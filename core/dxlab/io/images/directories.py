"""Directory levels that carry no information about an image."""

import re
from collections.abc import Sequence

CONTAINER = re.compile(r"matri[zc]es.*|images?|imagens|imgs?|data|thermal|thermograms?|frames|raw", re.IGNORECASE)


def strip_common_prefix(paths: Sequence[str]) -> list[str]:
    """Return `paths` without the leading directories that all of them share."""
    depth = count_shared_levels([path.split("/")[:-1] for path in paths])
    return [path.split("/", depth)[-1] for path in paths]


def count_shared_levels(directories: list[list[str]]) -> int:
    """Return the length of the common prefix of `directories`."""
    levels = list(zip(*directories, strict=False))
    return next((depth for depth, names in enumerate(levels) if len(set(names)) > 1), len(levels))
