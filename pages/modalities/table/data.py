"""The Data page for a table: the columns' roles, and a preview."""

from collections import Counter
from dataclasses import replace

import streamlit as st

from dxlab.datasets.classes import MAX_CLASSES, ClassGrouping
from dxlab.datasets.dataset import Dataset
from dxlab.grouping.selection import NO_GROUPING, ROW_ORDER
from dxlab.grouping.table_search import search_table
from dxlab.io.tables.read_options import ReadOptions
from dxlab.modalities.table.labelling import LabelledTable
from dxlab.modalities.table.roles import Roles, propose_roles
from dxlab.utils.errors import format_count, format_list, prefix_errors
from pages.components import cards, remedies, saved_state
from pages.components.classes import choose_grouping
from pages.components.patients import choose_patient
from pages.components.sample_filter import choose_samples
from pages.components.text import escape_markdown, show_notes
from pages.modalities.table.rereading import apply_remedy, show_reshaping
from pages.modalities.table.source import TableSource, offer_corrections, use_table

_MAX_NOTES = 8
_KINDS = {"number": "of numbers", "category": "of categories", "date": "of dates", "empty": "empty"}


def _get_proposed_roles(source: TableSource, target: str | None) -> Roles:
    if target not in source.proposals:
        roles = propose_roles(source.table, target=target or (source.example and source.example.target) or None)
        source.proposals.update({target: roles, roles.target: roles})
    return source.proposals[target]


def _build_dataset(
    source: TableSource, roles: Roles, grouping: ClassGrouping | None, titles: dict[str, str]
) -> Dataset | None:
    state, choices = st.session_state, (source.token, roles, remedies.get_duplicate_policy(source.token))
    if state.get("labelled-table", (None,))[0] != choices:
        state["labelled-table"] = (choices, LabelledTable(source.table, roles, choices[2]))
    state["labelled"] = choose_samples(state["labelled-table"][1], source.token)
    if grouping is None:
        return None
    if state.get("built", (None,))[0] != (state["labelled"], grouping):
        state["built"] = ((state["labelled"], grouping), state["labelled"].to_dataset(grouping, titles))
    return state["built"][1]


def choose_dataset(source: TableSource) -> Dataset | None:
    """None while a positive class is still to be chosen."""
    if finding := remedies.pop_reread_request(source.token):
        apply_remedy(source, finding)
    show_reshaping(source)
    table, names = source.table, list(source.table.columns)
    has_sheets = len(table.sheets) > 1
    if not has_sheets:
        _get_proposed_roles(source, None)  # raises before the container is drawn if no column can be the target
    box = st.container(border=True)
    grid = box.grid(4 + has_sheets, min_column_width=180)
    if source.files and has_sheets:
        sheet = grid.selectbox("Sheet", table.sheets, table.sheets.index(str(table.sheet)), key=f"sheet-{source.token}")
        if sheet != table.sheet:
            use_table(replace(source.files, reading=ReadOptions(sheet=sheet)))
    earlier = source.earlier_choices
    target = grid.selectbox(
        "Target",
        names,
        names.index(earlier.target if earlier.target in table.columns else _get_proposed_roles(source, None).target),
        key=f"target-{source.token}",
        help="The column to predict.",
        persist_state="session",
    )
    proposed, key = _get_proposed_roles(source, target), f"{source.token}-{names.index(target)}"
    classes = list(table[target].categories.categories) if table[target].distinct_count <= MAX_CLASSES else []
    example = source.example if target == _get_proposed_roles(source, None).target else None
    titles, others = example.class_titles if example else {}, [name for name in names if name != target]
    slot = grid.container()
    # The patient and the ignored columns follow a change of target, as they do a new reading.
    last = saved_state.get_value(f"roles-{source.token}")
    if last:
        earlier = replace(
            earlier,
            patient=last["patient"],
            ignored_columns=frozenset(last["ignored"]),
            included_columns=frozenset(last["included"]),
        )
    assessments = search_table(table, target).search.assessments
    patient_options = [*(each.candidate.key for each in assessments), *others]
    known_names = {*names, *patient_options, NO_GROUPING, ROW_ORDER}
    if not last or last["target"] != target:
        st.session_state[f"ignore-{key}"] = earlier.get_ignored_columns(proposed.ignore, others)
        st.session_state[f"patient-{key}"] = earlier.patient if earlier.patient in known_names - {target} else ""
    patient = choose_patient(grid, patient_options, key=f"patient-{key}")
    ignore = grid.multiselect(
        "Ignored columns",
        others,
        key=f"ignore-{key}",
        help="Columns that are not features: identifiers, and anything known only after the diagnosis.",
        placeholder="None",
        select_all=False,
        persist_state="session",
    )
    remedies.register_widget_keys(ignore=f"ignore-{key}")
    choices = source.choices
    choices.target = target
    choices.is_target_proposed = target == _get_proposed_roles(source, None).target
    choices.patient = patient
    choices.ignored_columns = frozenset(ignore) - (set(proposed.ignore) - earlier.ignored_columns)
    choices.included_columns = (frozenset(proposed.ignore) | earlier.included_columns) - set(ignore)
    changes = {"ignored": sorted(choices.ignored_columns), "included": sorted(choices.included_columns)}
    saved_state.set_value(f"roles-{source.token}", {"target": target, "patient": patient, **changes})
    with box:
        initial = earlier.get_grouping(target, classes) or ClassGrouping((example.positive,) if example else ())
        grouping = choose_grouping(classes, initial, titles, key=key, slot=slot)
        if absent := source.earlier_choices.list_absent_columns(known_names):
            message = f"This reading has no column {format_list(absent)}, which you had chosen. Check the roles above."
            st.warning(escape_markdown(message), icon=":material/warning:")
    choices.grouping = grouping
    roles = Roles(target, patient, tuple(ignore))
    with prefix_errors(table.name), box:
        return _build_dataset(source, roles, grouping, titles)


def show_details(source: TableSource, dataset: Dataset | None) -> None:
    table = source.table
    notes = table.notes[len(table.reshaping_notes) :]
    show_notes(notes[:_MAX_NOTES])
    if len(notes) > _MAX_NOTES:
        st.caption(f"And {len(notes) - _MAX_NOTES:,} more, which `dxlab check` lists.")
    kinds = Counter[str](column.kind for column in table.columns.values())
    kind_counts = ", ".join(f"{kinds[kind]:,} {title}" for kind, title in _KINDS.items() if kinds[kind])
    caption = f"{format_count(len(table), 'row')} and {format_count(len(table.columns), 'column')} ({kind_counts}), "
    caption += f"read from {table.format_summary}."
    if source.preview.shape != (len(table), len(table.columns)):
        caption += " The first are shown."
    if source.files:
        offer_corrections(source.files, table, key=source.token, is_open=not source.proposals)
    cards.show_table("Preview", source.preview, source.frame, key="data", caption=caption, placeholder="")
    if source.example:
        st.caption(escape_markdown(f"Recognised as the public table {source.example.title} ({source.example.credit})."))
