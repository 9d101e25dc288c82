"""A table's rows that have a label, and its columns that are features."""

import numpy as np

from dxlab.checks.coded_values import check_category_codes, check_missing_codes
from dxlab.checks.damaged_numbers import check_damaged_numbers, check_mixed_units
from dxlab.checks.identifier_column import check_identifier_columns
from dxlab.checks.neighbours import MAX_SAMPLES, compute_rank_points
from dxlab.checks.predefined_split import describe_split, find_split_column
from dxlab.checks.relations import DuplicatePolicy
from dxlab.checks.site_names import is_site_name
from dxlab.checks.skipped_samples import check_unlabelled_rows
from dxlab.checks.target_leak import check_target_leaks, find_leaks
from dxlab.datasets.flow import extend_flow, start_flow
from dxlab.grouping.patients import assign_patients
from dxlab.grouping.table_search import search_table
from dxlab.io.tables.table import Table
from dxlab.modalities.labelled import Labelled
from dxlab.modalities.table.roles import Roles
from dxlab.modalities.table.schema import TableSchema, create_feature, drop_rare_categories
from dxlab.utils.errors import InputError


class LabelledTable(Labelled):
    schema: TableSchema

    def __init__(self, table: Table, roles: Roles, remedies: DuplicatePolicy) -> None:
        target = table[roles.target]
        if roles.patient is not None and table.find_column(roles.patient) is target:
            raise InputError(f"'{target.name}' cannot be both the target and the patient. Choose another.")
        table_search = search_table(table, target.name)
        self.search, self.selection = table_search.search, table_search.select_grouping(roles.patient)
        patient_columns = {candidate.column for candidate in self.selection.used}
        others = [column for column in table.columns.values() if column is not target]
        ignored = set(roles.ignore) | (patient_columns - set(roles.keep) if roles.patient else set())
        inputs = [c for c in others if c.name not in ignored and c.kind in ("number", "category")]
        if not inputs:
            raise InputError(
                f"No column is left to predict '{target.name}' from. Add measurements, or ignore fewer columns."
            )
        self.table, self.name, self.target = table, table.name, target.name
        rows = table_search.rows
        features = [create_feature(column, rows, self.search.automatic.groups) for column in inputs]
        if self.selection is not self.search.automatic:
            # Training counts patients as the user chose, which may be once for each visit.
            features = [
                drop_rare_categories(each, table[each.name], rows, self.search.automatic.groups) for each in features
            ]
        self.schema = TableSchema(tuple(features), table.reshaping.restrict_to([feature.name for feature in features]))
        matrix, samples = self.schema.encode_table(table, rows), rows + 1
        points = compute_rank_points(matrix, self.schema.is_category) if len(rows) <= MAX_SAMPLES else None
        duplicate_ids = self.schema.find_duplicates(matrix)
        patients = assign_patients(
            self.search, self.selection, samples, duplicate_ids, points, remedies, modality=self.schema.modality
        )
        is_kept = patients.relations.reasons == ""
        kept = slice(None) if is_kept.all() else is_kept
        self.values = target.categories[rows[kept]].remove_unused_categories()
        self.inputs, self.samples = matrix[kept], samples[kept]
        self.patients = patients.ids[kept]
        self.groups = patients.groups[kept]
        self.duplicate_group_ids = patients.fold_groups[kept]
        self.patient_grouping = patients.summary
        flow = extend_flow(start_flow("Rows in the file", len(table)), "No outcome", len(rows))
        self.flow = extend_flow(flow, "Duplicates or conflicting labels", is_kept.sum())

        # Names and record numbers are of no use later, so a study keeps no copy of them.
        private = {name for name in table_search.identifiers | patient_columns if name and not is_site_name(name)}
        used = set(inputs)
        unused = [c for c in others if c not in used and c.name not in private and c.kind != "empty"]
        self.metadata = {column.name: column.to_strings()[rows[kept]] for column in unused}
        # The grouping's own finding covers an identifier that the user named or that repeats.
        explained = patient_columns if roles.patient or self.selection.group_count < len(rows) else set()
        identifiers = [
            c for c in others if c.name in table_search.identifiers and (c in used or c.name not in explained)
        ]
        first_indices = np.unique(self.groups, return_index=True)[1]
        split = find_split_column(table, target)
        self.findings = (
            *check_damaged_numbers(inputs),
            *check_mixed_units([column for column in inputs if column.kind == "number"]),
            *patients.findings,
            *check_identifier_columns(identifiers, used),
            *check_target_leaks(
                find_leaks(table, target), [column for column in others if column.name not in private], used
            ),
            *(describe_split(split.name, self.metadata[split.name]) if split and split.name in self.metadata else ()),
            *check_missing_codes(inputs),
            *check_category_codes(inputs, self.values.codes[first_indices], rows[kept][first_indices]),
            *check_unlabelled_rows(target),
        )
        flagged = {finding.subject for finding in self.findings if finding.code in ("identifier-column", "target-leak")}
        flagged |= {*table.metadata_columns, *table.structure_columns, *roles.keep}
        self.origin = {
            "target": target.name,
            "patient": roles.patient,
            "ignore": list(roles.ignore),
            "keep": [column.name for column in inputs if column.name in flagged],
            **table.origin,
            **remedies.get_overrides(),
        }

    def list_filter_columns(self) -> list[str]:
        return list(dict.fromkeys([*self.table.columns, *super().list_filter_columns()]))

    def _get_column_values(self, name: str) -> np.ndarray:
        if name in self.table.columns:
            return self.table[name].to_strings()[self.samples - 1]
        return super()._get_column_values(name)
