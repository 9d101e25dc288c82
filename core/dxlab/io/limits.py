"""Limits on any source of several files, and on compression."""

from dxlab.utils.errors import InputError

MAX_FILES = 1_000_000
MAX_TOTAL_BYTES = 30_000_000_000
# Compression ratios are 3 to 60 for tables and 3 to 20 for images. Masks exceed that, but come with their images.
MAX_EXPANSION = 200
_EXEMPT_BYTES = 100_000_000


def require_total_limits(files: int, size: int = 0) -> None:
    if files > MAX_FILES or size > MAX_TOTAL_BYTES:
        raise InputError(
            f"The data is past the limit of {MAX_FILES:,} files or {MAX_TOTAL_BYTES / 1e9:.0f} GB unpacked. "
            "Choose a part of it."
        )


def require_expansion_limit(packed: int, unpacked: int, exempt_bytes: int = _EXEMPT_BYTES) -> None:
    if unpacked > max(exempt_bytes, MAX_EXPANSION * packed):
        raise InputError(
            f"The data unpacks to over {MAX_EXPANSION} times its size, which is past the limit. "
            "If you trust it, save it without compression."
        )
