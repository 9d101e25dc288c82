"""The installed versions of libraries."""

from collections.abc import Iterable
from importlib.metadata import distributions
from itertools import chain


def read_versions(names: Iterable[str]) -> dict[str, str]:
    """A package may be installed as its build without GPU code, such as `xgboost-cpu`."""
    found = {name: next(chain(distributions(name=name), distributions(name=f"{name}-cpu")), None) for name in names}
    return {name: each.version if each else "not installed" for name, each in found.items()}
