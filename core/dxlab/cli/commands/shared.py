"""Helpers that several commands share."""

import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

from tqdm import tqdm

from dxlab.datasets.finding import Finding
from dxlab.io.tables.read_options import ReadOptions
from dxlab.modalities.adapters.reporting import ReportingAdapter
from dxlab.modalities.labelled import Labelled
from dxlab.services.loading import read_labelled
from dxlab.storage.store import DatasetStore
from dxlab.utils.errors import InputError
from dxlab.utils.files import (
    STUDY_FILE,
    find_enclosing_study,
    read_json,
    read_npz,
    require_no_study_file,
    write_atomically,
)

_ROLES = (
    "target",
    "patient",
    "features",
    "ignore",
    "keep",
    "include",
    "exclude",
    "sample_unit",
    "labels",
    "labels_sheet",
    "patient_pattern",
    "split",
    "channel_names",
    "copies",
    "conflicts",
)


def print_note(message: str) -> None:
    print(message, file=sys.stderr)


@contextmanager
def show_progress_bar(title: str) -> Iterator[Callable[[Any], None]]:
    """Yield a callback that takes a job's `Status`, and also prints its `note` whenever that changes."""
    last_note = ""
    with tqdm(total=1.0, desc=title, bar_format="{desc} {percentage:3.0f}% |{bar}| {elapsed}{postfix}") as bar:

        def update_bar(status: Any) -> None:
            nonlocal last_note
            if status.note != last_note:
                last_note = status.note
                tqdm.write(last_note, sys.stderr)
            if status.seconds_left is not None:
                bar.set_postfix_str(f"{tqdm.format_interval(status.seconds_left)} left", refresh=False)
            bar.update(max(0.0, min(status.progress, 1.0) - bar.n))

        yield update_bar


def format_finding(finding: Finding) -> str:
    return f"[{finding.code}] {finding.message}\n    {finding.consequence}"


def parse_read_options(options: Namespace) -> ReadOptions:
    return ReadOptions(**{field.name: getattr(options, field.name) for field in fields(ReadOptions)})


def read_data(options: Namespace) -> Labelled:
    with tqdm(desc="Reading", unit=" files", delay=0.5) as bar:

        def update_bar(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        roles = {role: getattr(options, role) for role in _ROLES}
        labelled = read_labelled(
            options.data, progress=update_bar, **roles, **parse_read_options(options).get_overrides()
        )
    adapter = ReportingAdapter.get(labelled.schema.modality)
    for note in adapter.list_reading_notes(labelled, is_target_proposed=options.target is None):
        print_note(note)
    return labelled


def _is_source_of(study_directory: Path, path: Path) -> bool:
    """A study records the names of its source files and not their directory, so files are matched by name."""
    store = DatasetStore(study_directory)
    description = read_json(store.description_path)
    origin = description.get("origin", {})
    names = {name.casefold() for name in (description["name"], origin.get("labels"), origin.get("corrections")) if name}
    if path.name.casefold() in names:
        return True
    roots = [parent for parent in path.parents if parent.name == description["name"]]
    if not roots:
        return False
    samples = read_npz(store.arrays_path, "samples")["samples"]
    image_paths = {sample.partition("/#")[0] for sample in samples.astype(str).tolist()}
    return any(path.relative_to(root).as_posix() in image_paths for root in roots)


def _require_no_source_file(target: Path, *inputs: str | None) -> None:
    """Refuse to replace the data or labels of any study that is, or contains, one of `inputs`."""
    if not target.is_file():
        return
    for input_path in map(Path, filter(None, inputs)):
        study = find_enclosing_study(input_path / STUDY_FILE if input_path.is_dir() else input_path)
        if study and any(_is_source_of(study, path) for path in {target.absolute(), target.resolve()}):
            raise InputError(
                f"'{target}' has the name of a source file of the study '{study}'. Choose another name for the output."
            )


def write_output(path: str, content: bytes, *inputs: str | None) -> None:
    target = Path(path)
    if target.exists() and any(map(target.samefile, filter(None, inputs))):
        raise InputError(f"'{path}' is an input of this command. Choose another name for the output.")
    require_no_study_file(target, *inputs)
    _require_no_source_file(target, *inputs)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        if target.is_relative_to("/dev") and not target.is_relative_to("/dev/shm"):  # a stream, not to be replaced
            with target.open("ab") as stream:
                stream.write(content)
        else:
            write_atomically(target.resolve(), content)
    except OSError as error:
        raise InputError(f"'{path}' cannot be written ({error.strerror}). Choose another path.") from error
