"""A table on the Data page, and reading it again."""

import uuid
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn

import pandas as pd
import streamlit as st

from dxlab.io.tables.headings import is_identifier_header
from dxlab.io.tables.read_options import ReadOptions
from dxlab.io.tables.table import Table
from dxlab.modalities.table.roles import Roles
from dxlab.services.examples import EXAMPLES, Example, identify_example
from dxlab.services.setups import read_uploads, save_uploads
from dxlab.utils.errors import InputError
from pages.components import saved_state, session
from pages.components.read_options import TableFiles, choose_corrections
from pages.components.text import show_error
from pages.modalities.table.choices import TableChoices

_PREVIEW_ROWS = 200
_PREVIEW_COLUMNS = 100
_REMEDY_KEYS = ("copies", "conflicts", "few-inputs")  # saved values, each followed by a source's token


@dataclass(frozen=True, eq=False)
class TableSource:
    modality_name = "table"

    table: Table
    files: TableFiles | None = None
    token: str = field(default_factory=lambda: uuid.uuid4().hex)  # keeps one file's choices from the next
    proposals: dict[str | None, Roles] = field(default_factory=dict)  # by target
    earlier_choices: TableChoices = field(default_factory=TableChoices)  # for the previous reading of its file
    choices: TableChoices = field(default_factory=TableChoices)  # as the page last showed them

    @cached_property
    def example(self) -> Example | None:
        return identify_example(self.table)

    @cached_property
    def frame(self) -> pd.DataFrame:
        return self.table.to_frame(verbatim=list(filter(is_identifier_header, self.table.columns)))

    @cached_property
    def preview(self) -> pd.DataFrame:
        return self.frame.iloc[:_PREVIEW_ROWS, :_PREVIEW_COLUMNS]

    def save_files(self) -> dict[str, Any]:
        files = self.files
        if files is None:
            return {"name": self.table.name, "example": next(k for k, each in EXAMPLES.items() if each is self.example)}
        is_path = isinstance(files.content, Path)
        return {
            "name": files.name,
            "path": str(files.content) if is_path else None,
            "upload": save_uploads([(files.name, files.content)]) if isinstance(files.content, bytes) else None,
            "labels": files.labels and save_uploads([files.labels]),
            "labels_sheet": files.labels_sheet,
            "reading": asdict(files.reading),
        }


def restore_table_source(record: dict[str, Any]) -> TableSource:
    with st.spinner("Reading…"):
        if "example" in record:
            return TableSource(EXAMPLES[record["example"]].fetch_table(), token=record["token"])
        content = read_uploads(record["upload"])[0][1] if record["upload"] else Path(record["path"])
        labels = read_uploads(record["labels"])[0] if record["labels"] else None
        files = TableFiles(record["name"], content, labels, record["labels_sheet"], ReadOptions(**record["reading"]))
        return TableSource(files.load_table(), files, record["token"])


def use_table(files: TableFiles) -> NoReturn:
    """If the tab already has a table, this is another reading of it, which keeps the user's choices."""
    with st.spinner("Reading…"):
        table = files.load_table()
    previous = st.session_state.get("source")
    if not isinstance(previous, TableSource) or previous.files is None:
        session.use_source(TableSource(table, files))
    has_new_labels = (files.labels, files.labels_sheet) != (previous.files.labels, previous.files.labels_sheet)
    choices = previous.choices.copy_for_reread(has_new_labels=has_new_labels)
    source = TableSource(table, files, earlier_choices=choices, choices=replace(choices))
    for remedy in _REMEDY_KEYS:
        if (value := saved_state.get_value(f"{remedy}-{previous.token}")) is not None:
            saved_state.set_value(f"{remedy}-{source.token}", value)
    session.use_source(source, keeps_values=True)


def offer_corrections(files: TableFiles, table: Table | None, *, key: str, is_open: bool) -> None:
    if other := choose_corrections(files, table, key=key, is_open=is_open):
        try:
            use_table(other)
        except InputError as error:
            show_error(error)
