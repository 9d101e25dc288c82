"""Selecting a cluster, per command or persistently for the dashboard."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from dxlab.utils.errors import InputError
from dxlab.utils.files import read_json, write_json
from dxlab.utils.serialization import Key, read_record, to_record
from dxlab.utils.workspace import get_owner_workspace, is_owner

if TYPE_CHECKING:
    from dxlab.execution.cluster.client import Cluster

_ADDRESS = re.compile(r"(?:(?P<scheme>tcp|tls)://)?(?P<host>[\w.-]+|\[[\da-fA-F:]+\]):(?P<port>\d{1,5})/?")
_LOOPBACK_HOST = re.compile(r"localhost|127(\.\d+){3}|\[::1\]")


@dataclass(frozen=True)
class ClusterSelection:
    """The dashboard's cluster, with its size when it was chosen."""

    scheduler: Annotated[str, Key("scheduler")]
    workers: Annotated[int, Key("workers")]
    memory: Annotated[float, Key("memory")]
    largest_memory: Annotated[float, Key("largest_memory")]


def resolve_address(scheduler: str | Path) -> str:
    """Resolve an address or a scheduler file. The default scheme is tls://, or tcp:// for a loopback host."""
    text = str(scheduler).strip()
    if not _ADDRESS.fullmatch(text):
        try:
            text = str(read_json(Path(text).expanduser())["address"])
        except (OSError, ValueError, KeyError, TypeError, RuntimeError):
            text = ""
    if not (match := _ADDRESS.fullmatch(text)):
        raise InputError(f"'{scheduler}' is neither an address, such as tls://head:8786, nor a Dask scheduler's file.")
    scheme = match["scheme"] or ("tcp" if _LOOPBACK_HOST.fullmatch(match["host"]) else "tls")
    return f"{scheme}://{match['host']}:{match['port']}"


@contextmanager
def connect_cluster(scheduler: str | Path) -> Iterator["Cluster"]:
    address = resolve_address(scheduler)
    from dxlab.execution.cluster.client import Cluster

    with closing(Cluster(address)) as cluster:
        yield cluster


def get_selected_cluster() -> ClusterSelection | None:
    return (
        read_record(ClusterSelection, _get_selection_path()) if is_owner() and _get_selection_path().exists() else None
    )


def select_cluster(scheduler: str | None) -> None:
    """Save `scheduler` for the dashboard; None selects this machine."""
    if not is_owner():
        raise InputError("Only the server's owner can choose a cluster.")
    if scheduler is None:
        _get_selection_path().unlink(missing_ok=True)
        return
    with connect_cluster(scheduler) as cluster:
        choice = ClusterSelection(scheduler.strip(), cluster.workers, cluster.memory, cluster.largest_memory)
    _get_selection_path().parent.mkdir(parents=True, exist_ok=True)
    write_json(_get_selection_path(), to_record(choice))


def _get_selection_path() -> Path:
    return get_owner_workspace() / ".cluster.json"
