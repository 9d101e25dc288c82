"""A table's detected read options, and the form that overrides them."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import streamlit as st

from dxlab.io.tables.long_detection import MAX_PIVOT_COLUMNS
from dxlab.io.tables.read_options import DECIMALS, SAMPLES_IN, SEPARATORS, ReadOptions
from dxlab.io.tables.reading import parse_table, read_table
from dxlab.io.tables.table import Table
from dxlab.modalities.table.joining import read_with_labels
from dxlab.utils.errors import prefix_errors
from pages.compat import Container

_ENCODINGS = {
    "utf-8": "UTF-8",
    "utf-16": "UTF-16",
    "cp1252": "Western European",
    "cp1250": "Central European",
    "cp1251": "Cyrillic",
    "cp1253": "Greek",
    "cp1254": "Turkish",
    "cp1256": "Arabic",
    "mac_roman": "Old Macintosh",
    "gb18030": "Chinese",
    "cp932": "Japanese",
    "cp949": "Korean",
}


@dataclass(frozen=True, eq=False)
class TableFiles:
    """A table's source files, retained so that they can be reread with other options."""

    name: str
    content: bytes | Path
    labels: tuple[str, bytes] | None = None
    labels_sheet: str | None = None
    reading: ReadOptions = field(default_factory=ReadOptions)

    def load_table(self) -> Table:
        labels = None
        if self.labels:
            with prefix_errors(self.labels[0]):
                labels = parse_table(self.labels[1], self.labels[0], sheet=self.labels_sheet)
        with prefix_errors(self.name):
            if labels is None and self.labels_sheet:
                labels = self._read_content(ReadOptions(sheet=self.labels_sheet))
            return (
                self._read_content(self.reading)
                if labels is None
                else read_with_labels(self._read_content, self.reading, labels)
            )

    def _read_content(self, reading: ReadOptions) -> Table:
        if isinstance(self.content, Path):
            return read_table(self.content, options=reading)
        return parse_table(self.content, self.name, options=reading)


def choose_corrections(files: TableFiles, table: Table | None, *, key: str, is_open: bool) -> TableFiles | None:
    """Return None until the form is submitted. `table` is None if the file could not be read."""
    requested, detected = files.reading, table.detected_options if table else ReadOptions()
    with (
        st.expander("Correct how the file is read, or add labels", is_open, icon=":material/tune:"),
        st.form(f"reading-{key}", border=False),
    ):
        grid = st.grid(4, min_column_width=180)

        def choose_option(label: str, name: str, titles: dict[str, str]) -> str | None:
            detected_value, override = getattr(detected, name), getattr(requested, name)
            automatic = (
                f"As found: {titles.get(detected_value, detected_value)}"
                if detected_value and not override
                else "As found"
            )
            choices = list(dict.fromkeys(["", *titles, override or ""]))
            chosen = grid.selectbox(
                label,
                choices,
                choices.index(override or ""),
                lambda v: titles.get(v, v) or automatic,
                key=f"{name}-{key}",
            )
            return chosen or None

        is_text = table is None or detected.separator is not None
        changes: dict = {
            "samples_in": choose_option("Samples are in", "samples_in", {axis: axis for axis in SAMPLES_IN})
        }
        if table is None or detected.header_row is not None:
            changes["header_row"] = grid.number_input(
                "Header row",
                0,
                value=requested.header_row,
                placeholder="As found" if table is None else f"As found: {detected.header_row or 'none'}",
                help="The row that names the columns, counted from 1. With 0 there is none.",
                key=f"header-{key}",
            )
        changes["decimal"] = choose_option("Decimal mark", "decimal", {word: word for word in DECIMALS})
        if is_text:
            changes["separator"] = choose_option("Separator", "separator", {word: word for word in SEPARATORS})
            changes["encoding"] = choose_option("Encoding", "encoding", _ENCODINGS)
        changes |= _choose_layout(grid, table, requested, key)
        if table is None:
            changes["sheet"] = grid.text_input("Sheet", placeholder="As found", key=f"sheet-{key}") or None
        else:
            changes |= _choose_column_corrections(grid, table, requested, key)
        sheets = (table.labels if files.labels and table.labels else table).sheets if table else ()
        labels_sheet = files.labels_sheet
        if len(sheets) > 1:
            index = sheets.index(labels_sheet) if labels_sheet in sheets else None
            labels_sheet = grid.selectbox("Sheet of labels", sheets, index, placeholder="None", key=f"second-{key}")
        elif table is None:
            typed = grid.text_input("Sheet of labels", labels_sheet or "", placeholder="None", key=f"second-name-{key}")
            labels_sheet = typed.strip() or None
        upload = st.file_uploader("Labels in a second file: a row for each sample, with its id", key=f"labels-{key}")
        if not st.form_submit_button("Read again", icon=":material/refresh:"):
            return None
    labels, labels_sheet = ((upload.name, upload.getvalue()), None) if upload else (files.labels, labels_sheet)
    return replace(files, reading=replace(requested, **changes), labels=labels, labels_sheet=labels_sheet)


def _choose_layout(grid: Container, table: Table | None, requested: ReadOptions, key: str) -> dict[str, object]:
    if table is None:
        titles = {None: "As found", False: "As it stands"}
        reshape = grid.selectbox("Layout", titles, format_func=titles.__getitem__, key=f"layout-{key}")
        return {"reshape": reshape, "pivot": None}
    if table.reshaping.key_column or len(table.columns) > MAX_PIVOT_COLUMNS:
        return {}
    help_text = "For a table with a row for each sample and analyte: the column that names the analytes."
    pivot = grid.selectbox("Pivot by", table.columns, None, help=help_text, placeholder="None", key=f"pivot-{key}")
    return {"pivot": pivot, "reshape": None if pivot else requested.reshape}


def _choose_column_corrections(grid: Container, table: Table, requested: ReadOptions, key: str) -> dict[str, list[str]]:
    def choose_columns(label: str, kind: str, chosen: tuple[str, ...], help_text: str) -> list[str]:
        names = [
            c.name
            for c in table.columns.values()
            if (c.other_units or c.kind not in (kind, "empty")) and c.name not in table.metadata_columns
        ]
        return grid.multiselect(
            label, [*chosen, *names], chosen, help=help_text, placeholder="None", select_all=False, key=f"{kind}-{key}"
        )

    missing = grid.multiselect(
        "Also missing",
        list(dict.fromkeys([*requested.missing, "-999", "999", "-99", "99", "-9", "unknown"])),
        requested.missing,
        help="Codes for a missing value. Type any other, or one for a single column, as in Insulin=0.",
        placeholder="Choose or type",
        accept_new_options=True,
        select_all=False,
        key=f"missing-{key}",
    )
    return {
        "missing": missing,
        "as_number": choose_columns(
            "Read as numbers", "number", requested.as_number, "Their other values become missing."
        ),
        "as_category": choose_columns(
            "Read as categories", "category", requested.as_category, "Their numbers are codes."
        ),
    }
