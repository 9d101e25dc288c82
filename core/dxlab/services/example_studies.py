"""Finished example studies: computed once, and copied into the workspace of whoever opens one."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import psutil
from filelock import FileLock, Timeout

from dxlab.datasets.dataset import Dataset
from dxlab.services.examples import EXAMPLES
from dxlab.services.study import Study, open_study
from dxlab.storage.store import StudyStore
from dxlab.utils.errors import InputError
from dxlab.utils.workspace import get_owner_workspace, get_workspace, use_workspace

_DISABLED = "off"
_BIOPSIES = EXAMPLES["wisconsin"]


class ExampleStudy(NamedTuple):
    title: str
    summary: str
    credit: str
    load_dataset: Callable[[Path], Dataset]  # takes a directory for its files


def _load_biopsies(directory: Path) -> Dataset:
    from dxlab.services.loading import load

    _BIOPSIES.fetch_table().to_frame().to_csv(path := directory / f"{_BIOPSIES.title}.csv", index=False)
    return load(path, target=_BIOPSIES.target, positive=_BIOPSIES.positive)


def _load_files(directory: Path, files: Iterable[tuple[str, bytes]], positive: str | None = None) -> Dataset:
    from dxlab.services.loading import load

    for name, content in files:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content)
    return load(directory, positive=positive)


def _load_thermograms(directory: Path) -> Dataset:
    from dxlab.simulation.thermograms import NAME, simulate_thermograms

    return _load_files(directory / NAME, simulate_thermograms().encode_files())


def _load_cells(directory: Path) -> Dataset:
    from dxlab.simulation import cells

    return _load_files(directory / cells.NAME, cells.encode_files(cells.simulate_cells()), cells.TUMOUR)


EXAMPLE_STUDIES = {
    "wisconsin": ExampleStudy(_BIOPSIES.title, _BIOPSIES.summary, _BIOPSIES.credit, _load_biopsies),
    "thermograms": ExampleStudy(
        "Simulated thermograms",
        "80 simulated women, two frames each. A network learns to find the tumours.",
        "From Pennes' bioheat equation",
        _load_thermograms,
    ),
    "cells": ExampleStudy(
        "Simulated cells",
        "Tumour cells among white cells, look-alikes and debris, from 16 simulated donors.",
        "In three stains, as CellSearch shows them",
        _load_cells,
    ),
}


def get_examples_directory() -> Path | None:
    """Return None where `DXLAB_EXAMPLES` turns them off."""
    configured = os.environ.get("DXLAB_EXAMPLES")
    if configured == _DISABLED:
        return None
    return (Path(configured).expanduser() if configured else get_owner_workspace() / ".examples") / version("dxlab")


def is_example_ready(key: str) -> bool:
    directory = get_examples_directory()
    return directory is not None and StudyStore(directory / key).exists()


def open_example(key: str) -> Study:
    """Return this user's own copy, which can be changed and deleted like any study."""
    path, directory = get_workspace() / f"example-{key}", get_examples_directory()
    if directory is not None and not StudyStore(path).exists():
        get_workspace().mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=get_workspace()) as draft:
            copy = shutil.copytree(directory / key, Path(draft) / key)
            copy.chmod(0o700)
            with suppress(OSError):  # another tab was first
                copy.rename(path)
    return open_study(path)


def build_examples(on_built: Callable[[Study], None]) -> None:
    """Train, audit and explain each example that is not ready, with the default settings."""
    if (directory := get_examples_directory()) is None:
        raise InputError(f"`DXLAB_EXAMPLES` is '{_DISABLED}'. Unset it, or name a directory.")
    directory.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(directory / "build.lock", timeout=0):
            for key, example in EXAMPLE_STUDIES.items():
                if not is_example_ready(key):
                    _build_example(example, directory / ".build", directory / key)
                    on_built(open_study(directory / key))
    except Timeout:
        raise InputError("Another process is building the examples. Wait for it to finish.") from None


def _build_example(example: ExampleStudy, build_directory: Path, output_directory: Path) -> None:
    from dxlab.results.network_maps import cache_overview_maps
    from dxlab.services.auditing import audit
    from dxlab.services.training.job import train

    shutil.rmtree(build_directory, ignore_errors=True)  # of an interrupted build
    build_directory.mkdir()
    with use_workspace(build_directory):  # so that its cached images go with it
        study = train(example.load_dataset(build_directory), out=build_directory / "study", name=example.title)
        audit(study)
        if study.dataset.schema.names:
            study.explain()
        else:
            cache_overview_maps(study)
    study.folder.rename(output_directory)
    shutil.rmtree(build_directory, ignore_errors=True)


@contextmanager
def build_examples_in_background() -> Iterator[None]:
    """Run `dxlab examples` at the lowest priority, for as long as the block lasts."""
    if get_examples_directory() is None or all(map(is_example_ready, EXAMPLE_STUDIES)):
        yield
        return
    command = [sys.executable, "-P", "-m", "dxlab", "examples"]
    process = psutil.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
    process.nice(getattr(psutil, "IDLE_PRIORITY_CLASS", 19))
    try:
        yield
    finally:
        with suppress(psutil.Error):
            for each in (*process.children(recursive=True), process):
                each.kill()
