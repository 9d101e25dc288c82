"""One-click changes to how a table is read: undoing a reshaping, and the remedies for coded values."""

from dataclasses import replace

import streamlit as st

from dxlab.checks.coded_values import find_missing_codes
from dxlab.datasets.finding import Finding
from pages.components.text import escape_markdown
from pages.modalities.table.source import TableSource, use_table


def apply_remedy(source: TableSource, finding: Finding) -> None:
    if source.files is None:
        return
    reading = source.files.reading
    if finding.code == "category-codes":
        reading = replace(reading, as_category=(*reading.as_category, finding.subject))
    else:
        columns = [source.table[name] for name in st.session_state["labelled-table"][1].schema.names]
        coded = find_missing_codes(columns).get(finding.subject, [])
        reading = replace(reading, missing=(*reading.missing, *(f"{each.name}={finding.subject}" for each in coded)))
    use_table(replace(source.files, reading=reading))


def show_reshaping(source: TableSource) -> None:
    """Say what was reshaped, with a button that undoes it or, once undone, does it again."""
    files, notes = source.files, source.table.reshaping_notes
    if files is None or not (notes or files.reading.reshape is False):
        return
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        text = " ".join(notes) or "Each row is read as one sample, and each cell as one value."
        st.info(escape_markdown(text), icon=":material/pivot_table_chart:")
        is_clicked = st.button("Undo reshaping" if notes else "Reshape again", f"reshape-{source.token}", width=190)
    if is_clicked:
        # Corrections to single columns do not carry over, since the columns change.
        missing = tuple(entry for entry in files.reading.missing if "=" not in entry)
        changes: dict = {"pivot": None, "as_number": (), "as_category": (), "missing": missing}
        use_table(replace(files, reading=replace(files.reading, reshape=not notes, **changes)))
