"""The memory that this process may use, within the limits of its container."""

from contextlib import suppress
from pathlib import Path

import psutil

_CGROUP_ROOT = Path("/sys/fs/cgroup")
# For cgroup v2, then v1.
_MEMORY_FILES = ("memory.max", "memory/memory.limit_in_bytes")


def get_total_memory() -> float:
    """Return bytes."""
    limits = [psutil.virtual_memory().total]
    for name in _MEMORY_FILES:
        with suppress(OSError, ValueError):
            limits.append(int((_CGROUP_ROOT / name).read_text()))
    return min(limits)
