"""The directory that holds a user's studies and caches."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

_override: ContextVar[Path | None] = ContextVar("workspace", default=None)
_resolvers: list[Callable[[], Path | None]] = []


def get_owner_workspace() -> Path:
    return Path(os.environ.get("DXLAB_WORKSPACE") or Path.home() / ".dxlab" / "studies").expanduser()


def get_workspace() -> Path:
    """Return the owner's workspace or, on a shared server, that of the visitor whom this thread serves."""
    return _override.get() or next(filter(None, (find() for find in _resolvers)), get_owner_workspace())


def is_owner() -> bool:
    return get_workspace() == get_owner_workspace()


@contextmanager
def use_workspace(directory: Path) -> Iterator[None]:
    """Use `directory` as the workspace within the block, as in a visitor's background thread."""
    token = _override.set(directory)
    try:
        yield
    finally:
        _override.reset(token)


def set_workspace_resolver(resolver: Callable[[], Path | None]) -> None:
    _resolvers[:] = [resolver]
