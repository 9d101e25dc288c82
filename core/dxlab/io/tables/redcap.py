"""REDCap exports, which have a row for each event and for each instance of a repeating instrument."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from dxlab.io.tables.column import Column
from dxlab.io.tables.headings import is_bare_identifier_header, is_identifier_header
from dxlab.io.tables.reshaping import Reshaped, Reshaping, combine_codes, find_first_rows, find_varying_groups
from dxlab.utils.errors import format_count, format_list
from dxlab.utils.value_parsing import normalize_spelling

# An export has either the fields' names or their labels as headings.
_STRUCTURE = re.compile(r"(?:redcap.|(?=\w+ ))(?:(event).name|repeat.(instrument|instance))", re.IGNORECASE)
_FORM_STATUS = re.compile(r"\w+_complete|Complete\?(_\d+)?")
_BOOKKEEPING = re.compile(r"(?:redcap.|(?=\w+ ))(data.access.group|survey.identifier)", re.IGNORECASE)
_CHECKBOX = re.compile(r"(.+?)(___\w+| \(choice=.*\))")
_MIN_CONSTANT_FRACTION = 0.9  # of the records, for a field that is given once


def join_redcap_rows(columns: Sequence[Column], saved: Reshaping, expected: Sequence[str]) -> Reshaped | None:
    """Return a row for each event or instance, with the values of its record. None if this is no such export."""
    structure = {(match[1] or match[2]).lower(): c for c in columns if (match := _STRUCTURE.fullmatch(c.name))}
    record = _find_record_column([c for c in columns if c not in structure.values()]) if structure else None
    if record is None:
        return None
    blank = np.full(len(record.numbers), -1)
    event_codes, instruments, instances = (
        structure[name].codes if name in structure else blank for name in ("event", "instrument", "instance")
    )
    records, events = combine_codes(record.codes), combine_codes(record.codes, event_codes)
    samples = combine_codes(events, instances)
    statuses = [column for column in columns if _FORM_STATUS.fullmatch(column.name)]
    fields = [column for column in columns if column not in (record, *structure.values(), *statuses)]
    is_absent = _find_absent_checkboxes(fields, combine_codes(event_codes, instruments))

    expected_keys = set(map(normalize_spelling, expected))
    saved_keys = set(map(normalize_spelling, saved.record_columns or ()))
    source_rows, record_columns = {}, []
    has_own_values = np.zeros(samples.max() + 1, bool)
    sample_rows = find_first_rows(samples, blank < 0)
    for column in fields:
        codes = np.where(is_absent.get(column.name, False), -1, column.codes)
        rows = find_first_rows(samples, codes >= 0)
        is_varying, record_rows = find_varying_groups(records, codes), find_first_rows(records, codes >= 0)
        is_given_once = is_varying.sum() <= (1 - _MIN_CONSTANT_FRACTION) * (record_rows >= 0).sum()
        if (key := normalize_spelling(column.name)) in expected_keys:
            is_given_once = key in saved_keys
        if is_given_once:
            record_columns.append(column.name)
            inherited = np.where(is_varying, -1, record_rows)[records[sample_rows]]
        else:
            has_own_values |= rows >= 0
            inherited = np.full(len(rows), -1)
        # An event's own row also speaks for the instances that repeat within the event.
        event_rows = find_first_rows(events, (codes >= 0) & (instances < 0))[events[sample_rows]]
        source_rows[column.name] = np.where(rows >= 0, rows, np.where(event_rows >= 0, event_rows, inherited))

    is_instance = instances[sample_rows] >= 0
    has_instances = np.bincount(events[sample_rows], is_instance & has_own_values)[events[sample_rows]] > 0
    is_kept = has_own_values & (is_instance | ~has_instances)
    is_lost = np.bincount(records[sample_rows], is_kept) == 0
    is_kept[samples[find_first_rows(records, blank < 0)[is_lost]]] = True
    event = [structure["event"]] if "event" in structure else []
    joined = [column.take(sample_rows[is_kept]) for column in (record, *event)]
    joined += [column.take(source_rows[column.name][is_kept]) for column in fields]
    note = (
        f"REDCap's {format_count(len(records), 'row')} were joined by '{record.name}' into "
        f"{format_count(int(is_kept.sum()), 'sample')} of {format_count(records.max() + 1, 'record')}."
    )
    if record_columns:
        note += f" Given once for a record, and copied to its samples: {format_list(record_columns)}."
    unused = tuple(column.name for column in (*event, *(c for c in fields if _BOOKKEEPING.fullmatch(c.name))))
    return Reshaped(joined, note, Reshaping(record_columns=tuple(record_columns)), unused, record.name)


def _find_record_column(columns: Sequence[Column]) -> Column | None:
    """REDCap puts the record's id first, and fills it in every row. If the columns were moved, its heading tells."""
    complete = [column for column in columns if column.is_filled.all()]
    if complete and complete[0] is columns[0] and is_identifier_header(complete[0].name):
        return complete[0]
    return next((column for column in complete if is_bare_identifier_header(column.name)), next(iter(complete), None))


def _find_absent_checkboxes(fields: Sequence[Column], forms: np.ndarray) -> dict[str, np.ndarray]:
    """Return, by checkbox, the rows that it does not apply to, where REDCap exports it as unchecked.

    `forms` numbers the combinations of event and instrument. A question applies to those in which it has any answer.
    """
    questions = defaultdict(list)
    for column in fields:
        if found := _CHECKBOX.fullmatch(column.name):
            questions[found[1]].append(column)
    is_absent: dict[str, np.ndarray] = {}
    for boxes in questions.values():
        is_checked = np.logical_or.reduce([(box.numbers == 1) | (box.to_strings() == "Checked") for box in boxes])
        is_asked = np.bincount(forms, is_checked) > 0
        if is_asked.any():
            is_absent |= dict.fromkeys((box.name for box in boxes), ~is_asked[forms])
    return is_absent
