"""Image size limits. Each is checked before the memory is allocated."""

from dxlab.io.limits import MAX_EXPANSION
from dxlab.utils.errors import InputError

MAX_FILE_BYTES = 200_000_000
MAX_TEXT_BYTES = 100_000_000
MAX_STACK_BYTES = 4_000_000_000
MAX_PIXELS = 50_000_000
MAX_CHANNELS = 64
MAX_PLANES = 4_000
MAX_DECODED_BYTES = 1_000_000_000
MIN_SIDE = 8
TOO_LARGE = f"larger than {MAX_PIXELS // 1_000_000} million pixels"


def require_usable_size(height: int, width: int, channels: int = 1) -> None:
    if height * width * -(-channels // 4) > MAX_PIXELS:
        raise InputError(TOO_LARGE)
    if min(height, width) < MIN_SIDE:
        raise InputError(f"smaller than {MIN_SIDE} pixels a side")
    if not 1 <= channels <= MAX_CHANNELS:
        raise InputError(f"{channels} channels or pages, where the limit is {MAX_CHANNELS}")


def get_full_scale(bits: int) -> int:
    return 2**bits - 1 or 1


def require_usable_stack(plane_count: int, plane_bytes: int, file_bytes: int) -> None:
    """Check a file of several slices, frames or pages, each of which takes `plane_bytes` once decoded."""
    if plane_count > MAX_PLANES:
        raise InputError(f"{plane_count:,} frames or pages, where the limit is {MAX_PLANES:,}")
    if plane_count * plane_bytes > MAX_DECODED_BYTES:
        raise InputError(f"larger than {MAX_DECODED_BYTES / 1e9:.0f} GB once decoded")
    if plane_count > 1 and plane_count * plane_bytes > max(MAX_FILE_BYTES, MAX_EXPANSION * file_bytes):
        raise InputError(f"over {MAX_EXPANSION} times its size once decoded")
