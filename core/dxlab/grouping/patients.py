"""From a selected grouping to each sample's patient, with the findings and the alternative groupings."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from dxlab.checks.relations import DuplicatePolicy, RelationRules, Relations, find_sample_relations
from dxlab.datasets.finding import Finding
from dxlab.datasets.modality import Modality
from dxlab.datasets.patient_grouping import PatientGrouping
from dxlab.grouping.candidate import separate_blanks
from dxlab.grouping.resemblance import Profiles, draw_pairs
from dxlab.grouping.row_order import measure_row_dependence
from dxlab.grouping.selection import NO_GROUPING, ROW_ORDER, GroupingSearch, Selection
from dxlab.utils.components import find_equal_pairs, label_components
from dxlab.utils.errors import format_count, format_list

UNNAMED_PREFIX = "no id, row "  # of a table's patients that have no identifier
_MAX_ALTERNATIVES = 4


@dataclass(frozen=True)
class AlternativeGrouping:
    key: str | None  # the value of the `patient` option; None is the automatic choice
    title: str
    group_count: int
    evidence: str
    example: str = ""  # one of its values


@dataclass(frozen=True, eq=False)
class Patients:
    """Each array has one entry for each sample, including those that `relations` leaves out."""

    ids: np.ndarray
    groups: np.ndarray  # equal for one patient's samples, and for related patients'
    fold_groups: np.ndarray  # also equal for duplicates
    summary: PatientGrouping
    relations: Relations
    findings: tuple[Finding, ...]


def assign_patients(
    search: GroupingSearch,
    selection: Selection,
    samples: np.ndarray,
    exact_duplicates: np.ndarray,
    points: tuple[np.ndarray, np.ndarray] | None,
    policy: DuplicatePolicy,
    *,
    modality: Modality,
) -> Patients:
    """`exact_duplicates` and `points` are as for `find_sample_relations`."""
    is_automatic = selection is search.automatic
    if is_automatic and selection.summary.method == "inferred" and policy.copies == "apart":
        selection = search.select_nothing()
    rules = RelationRules.get(modality)
    own_names, unnamed = rules.name_patients(samples)
    ids = own_names
    if selection.ids is not None:
        ids = np.where(selection.ids == "", unnamed, selection.ids) if "" in selection.ids else selection.ids
    labels = search.profiles.labels
    find_relations = partial(
        find_sample_relations, exact_duplicates, points, labels, ids, samples, policy, modality=modality
    )
    has_blocks = is_automatic and selection.summary.source == ROW_ORDER and not selection.used
    is_ungrouped = selection.summary.method != "inferred" and selection.group_count == len(samples)
    relations = find_relations(seeks_visits=has_blocks or is_ungrouped)
    if has_blocks and relations.has_visits:
        # Nearest neighbours are more precise than blocks, unless they leave adjacent rows dependent.
        first_rows = np.sort(np.unique(relations.duplicate_group_ids, return_index=True)[1])
        if measure_row_dependence(search.profiles.select_rows(first_rows)).is_significant:
            relations = find_relations(seeks_visits=False)
    groups, summary = selection.groups, selection.summary
    if relations.has_visits:
        groups = pd.factorize(relations.duplicate_group_ids)[0]
        summary = PatientGrouping("inferred", "similar samples", "Many samples have a partner far closer than chance.")
    if selection.ids is None and summary.method == "inferred":
        ids = unnamed[np.unique(groups, return_index=True)[1]][np.unique(groups, return_inverse=True)[1]]
    ties = np.r_[find_equal_pairs(groups), find_equal_pairs(relations.duplicate_group_ids), selection.ties]
    findings = (
        *_describe_selection(selection, groups[relations.reasons == ""], is_automatic and not relations.has_visits),
        *_describe_split_groups(search.automatic, selection),
        *(_describe_paired_classes(selection, search.profiles) if rules.reports_paired_classes else ()),
        *relations.findings,
    )
    return Patients(ids, groups, label_components(len(samples), ties), summary, relations, findings)


def list_alternatives(search: GroupingSearch, selection: Selection) -> list[AlternativeGrouping]:
    """The other groupings that a user may prefer, best supported first."""
    alternatives, automatic = [], search.automatic
    if selection is not automatic and not automatic.question:
        title = f"the automatic choice, {automatic.summary.source}"
        alternatives.append(AlternativeGrouping(None, title, automatic.group_count, automatic.summary.evidence))
    shown = [pd.factorize(each.groups)[0].tobytes() for each in (selection, automatic) if not each.question]
    ranked = sorted(search.assessments, key=lambda each: (not each.is_accepted, -each.evidence.strength))
    for assessment in ranked:
        candidate = assessment.candidate
        is_relevant = assessment.is_accepted or candidate.hint > 0 or assessment.evidence.z > 3
        if is_relevant and candidate.has_repeats and len(alternatives) < _MAX_ALTERNATIVES:
            groups = separate_blanks(candidate.codes)
            if groups.tobytes() not in shown:
                shown.append(groups.tobytes())
                evidence = (
                    assessment.evidence.describe_similarity()
                    if assessment.evidence.is_tested
                    else "too few repeats to test"
                )
                example = str(candidate.values[0])
                count = int(groups.max()) + 1
                alternatives.append(
                    AlternativeGrouping(candidate.key, candidate.key, count, f"{evidence.capitalize()}.", example)
                )
    if selection.summary.method == "none" and len(search.profiles) >= 40:
        blocks = search.select_row_order()
        alternatives.append(
            AlternativeGrouping(ROW_ORDER, "blocks in file order", blocks.group_count, blocks.summary.evidence)
        )
    if selection.group_count < len(search.profiles):
        evidence = "Inflates the score if a patient has several samples."
        alternatives.append(
            AlternativeGrouping(NO_GROUPING, "each sample as one patient", len(search.profiles), evidence)
        )
    return alternatives


def _describe_selection(selection: Selection, kept_groups: np.ndarray, is_automatic: bool) -> Iterator[Finding]:
    sample_count = len(kept_groups)
    group_count = len(np.unique(kept_groups))
    source = selection.summary.source
    if selection.question:
        yield Finding("ambiguous-patients", selection.question)
    elif is_automatic and selection.summary.method == "inferred":
        message = (
            f"No identifier ties the samples together, but they are not independent. Going by {source}, the "
            f"{sample_count:,} samples form {format_count(group_count, 'group')}, and each stays in one fold. "
            "Naming the patients is safer."
        )
        yield Finding("repeated-patients", message, "grouping", is_handled=True)
    elif is_automatic and group_count < sample_count:
        message = (
            f"Going by '{source}', the {sample_count:,} samples come from "
            f"{format_count(group_count, 'patient')}. Each patient's samples stay in one fold."
        )
        yield Finding("repeated-patients", message, "grouping", is_handled=True)
    if selection.blank_note:
        yield Finding("repeated-patients", selection.blank_note, "blanks", not selection.has_guessed_ids)


def _describe_split_groups(automatic: Selection, selection: Selection) -> Iterator[Finding]:
    """The user's choice lets the groups that the data shows span folds."""
    if selection is automatic:
        return
    if automatic.question:
        others = [each.key for each in automatic.used if each.key != selection.summary.source]
        message = (
            f"Samples that share {format_list(others)} also share their class, and this grouping lets them span folds."
        )
        yield Finding("repeated-patients", message, "grouping")
        return
    pairs = find_equal_pairs(automatic.groups)
    if (selection.groups[pairs[:, 0]] != selection.groups[pairs[:, 1]]).any():
        message = (
            f"Going by '{automatic.summary.source}', the {len(selection.groups):,} samples come from "
            f"{format_count(automatic.group_count, 'patient')}, but the chosen grouping lets their samples span folds."
        )
        yield Finding("repeated-patients", message, "grouping")


def _describe_paired_classes(selection: Selection, profiles: Profiles) -> Iterator[Finding]:
    """Numbering that restarts in each class looks like a paired design. One fold for each name is safe for both."""
    if selection.ids is None:
        return
    class_counts = pd.Series(profiles.labels).groupby(selection.groups).nunique()
    pairs, controls, _ = draw_pairs(selection.groups)
    across_classes = pairs[profiles.labels[pairs[:, 0]] != profiles.labels[pairs[:, 1]]]
    if (class_counts > 1).mean() > 0.25 and profiles.compare_pairs(across_classes, controls).features.z < 3:
        message = (
            f"{(class_counts > 1).sum():,} of the {len(class_counts):,} patient names occur under more than one class. "
            "Each name counts as one patient and stays in one fold. If the numbering restarts in each class, choose "
            "a part of the paths that includes the class as the patient, such as 'directories 1-2'."
        )
        yield Finding("repeated-patients", message, "paired", is_handled=True)
