"""The user-facing exception, and helpers that format its messages."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from numbers import Real
from pathlib import Path

_PACKAGES = {"cv2": "opencv-python-headless", "sklearn": "scikit-learn", "PIL": "pillow", "docx": "python-docx"}


class InputError(ValueError):
    """An error that the user can fix. The message names the cause and the remedy."""


def format_list(values: Iterable[object], max_count: int = 8) -> str:
    """Quote the first `max_count` of `values`, and count the rest."""
    quoted = [f"'{value}'" for value in values]
    rest = f" and {len(quoted) - max_count:,} more" if len(quoted) > max_count else ""
    return ", ".join(quoted[:max_count]) + rest


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def require_range(name: str, value: float, low: float, high: float) -> None:
    if not isinstance(value, Real):
        raise InputError(f"{name} must be a number; received {value!r}.")
    if not low <= value <= high:
        raise InputError(f"{name} must be between {low:,} and {high:,}; received {value}.")


def require_type(name: str, value: object, expected_type: type, source: str) -> None:
    """`source` names the function that returns such a value."""
    if not isinstance(value, expected_type):
        raise InputError(f"`{name}` must be a {expected_type.__name__}, as {source} returns; received {value!r:.80}.")


@contextmanager
def prefix_errors(source: object) -> Iterator[None]:
    """Prefix the message of an `InputError` raised in the block with `source`, if that is a name or a path."""
    try:
        yield
    except InputError as error:
        if not isinstance(source, str | Path):
            raise
        raise InputError(f"{source}: {error}") from error


def describe_failure(error: BaseException) -> str:
    if isinstance(error, ModuleNotFoundError) and error.name:
        module = error.name.partition(".")[0]
        return f"A library is missing. Install it with `pip install {_PACKAGES.get(module, module)}`."
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0][:300]}"


def format_error(error: BaseException) -> str:
    """Return the message of an `InputError`, or the type and first line of any other `error`."""
    return str(error) if isinstance(error, InputError) else describe_failure(error)
