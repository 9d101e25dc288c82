"""Resource failures. Unlike a model's errors they may be transient, so they never exclude a model."""

import mmap
import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from dxlab.utils.errors import InputError

# Native libraries share no exception type for these, so their messages are matched.
_NO_MEMORY = re.compile(
    r"MemoryError|bad.alloc|out of memory|Resource_?Exhausted|(cannot|can't|unable to|failed to) allocate"
    r"|failed to map segment|can't start new thread|paging file is too small",
    re.IGNORECASE,
)
_NO_DISK = re.compile(
    r"No space left on device|not enough space on the disk|quota exceeded|File too large|requested and \d+ written",
    re.IGNORECASE,
)
_HEADROOM = 2**30  # enough to load the largest library


class MachineFault(InputError):
    """A transient failure. A retry gives the same result as an uninterrupted run."""


class DiskFull(MachineFault):
    pass


class WorkerLost(MachineFault):
    """A worker died or ran out of memory, which lower concurrency may avoid."""


def classify_fault(failure: BaseException | str) -> MachineFault | None:
    """Return the `MachineFault` that caused `failure`, or None. Call it in the process that failed."""
    if isinstance(failure, InputError):
        return failure if isinstance(failure, MachineFault) else None
    text = failure if isinstance(failure, str) else "".join(traceback.format_exception(failure, limit=0))
    if _NO_DISK.search(text):
        return DiskFull("The disk is full. Free some space.")
    if _NO_MEMORY.search(text) or not _has_headroom():
        return WorkerLost("The memory ran out. Close other programs, or use a machine with more.")
    return None


def raise_if_fault(failure: BaseException | str) -> None:
    if fault := classify_fault(failure):
        raise fault


@contextmanager
def translate_faults(hint: str = "") -> Iterator[None]:
    """Re-raise an exception caused by a resource failure as a `MachineFault`, with `hint` appended."""
    try:
        yield
    except Exception as error:
        if fault := classify_fault(error):
            raise type(fault)(f"{fault} {hint}".strip()) from error
        raise


def _has_headroom() -> bool:
    """Map `_HEADROOM` bytes without touching them. Near a memory limit, libraries raise unrelated errors."""
    try:
        mmap.mmap(-1, _HEADROOM).close()
    except (OSError, MemoryError):
        return False
    return True
