"""Numbers that conventionally stand for a missing value."""

import re

_SENTINEL = re.compile(r"-[1-9]|-?(9+[6-9]?|7{2,}|8{2,})(\.9+)?|[78]|-1000?")


def is_sentinel(value: float) -> bool:
    """Whether `value` has the form of a code such as -1, 9, 888, 998, 999.9 or -9999."""
    return _SENTINEL.fullmatch(f"{value:.15g}") is not None
