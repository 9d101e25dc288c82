"""Choosing the patient grouping among the candidates, or inferring one where there is no identifier."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from dxlab.datasets.patient_grouping import PatientGrouping
from dxlab.grouping.assessment import MIN_GROUPS, Assessment, assess_candidates, holds_across_groups
from dxlab.grouping.blank_ids import assign_blanks, fill_down
from dxlab.grouping.candidate import Candidate, Hint, separate_blanks
from dxlab.grouping.resemblance import Profiles, get_z_threshold
from dxlab.grouping.row_order import RowDependence, find_period, measure_row_dependence, split_into_blocks
from dxlab.grouping.shared_values import find_shared_values, refine_partition
from dxlab.utils.components import find_equal_pairs, label_components
from dxlab.utils.errors import format_count, format_list
from dxlab.utils.value_parsing import normalize_spelling

# Values of the `patient` option besides a candidate's key.
NO_GROUPING, ROW_ORDER = "none", "row order"
_MAX_MERGED_FRACTION = 0.4  # of the samples in one group
_STRENGTH_TOLERANCE, _MIN_EQUIVALENT_FRACTION = 0.03, 0.8


@dataclass(frozen=True, eq=False)
class Selection:
    summary: PatientGrouping
    groups: np.ndarray  # equal for samples that must share a fold
    ids: np.ndarray | None = None  # each sample's identifier, empty where it is blank
    used: tuple[Candidate, ...] = ()
    ties: np.ndarray = field(default_factory=lambda: np.empty((0, 2), int))  # further rows that share a fold
    blank_note: str = ""  # what became of the rows without an identifier
    has_guessed_ids: bool = False  # blanks were assigned by similarity, which can miss the patient
    question: str = ""  # set where the data leaves the choice to the user

    @property
    def group_count(self) -> int:
        return len(np.unique(self.groups))


class GroupingSearch:
    """Tests every candidate once, and then gives the automatic choice or any other.

    `columns` holds the features and other columns as numbers, for patients that only their values identify.
    """

    def __init__(self, candidates: Sequence[Candidate], profiles: Profiles, columns: Mapping[str, np.ndarray]) -> None:
        self.profiles = profiles
        self._columns = columns
        self._blank_counts = {each.key: int((each.codes < 0).sum()) for each in candidates}
        self.assessments = assess_candidates([self._fill_down(each) for each in candidates], profiles)
        self._threshold = get_z_threshold(len(candidates))
        self.automatic = self._select_automatically()

    def select_keyword(self, patient: str) -> Selection | None:
        """For the values of the `patient` option that name no column."""
        if normalize_spelling(patient) == NO_GROUPING:
            return self.select_nothing()
        return self.select_row_order() if normalize_spelling(patient) == ROW_ORDER else None

    def select_candidate(self, candidate: Candidate, parts: Sequence[Candidate] = ()) -> Selection:
        """Group by a candidate that the user named, or by the one of its `parts` that the data supports."""
        self._blank_counts |= {each.key: int((each.codes < 0).sum()) for each in (candidate, *parts)}
        named = self._fill_down(replace(candidate, hint=Hint.PERSON))
        return self._apply_identifier(_sort_accepted(assess_candidates([named, *parts], self.profiles))[0])

    def select_row_order(self) -> Selection:
        return _split_by_row_order(self.profiles, measure_row_dependence(self.profiles))

    def select_nothing(self, evidence: str = "No grouping was applied, as asked.") -> Selection:
        return Selection(PatientGrouping("none", NO_GROUPING, evidence), np.arange(len(self.profiles)))

    def _fill_down(self, candidate: Candidate) -> Candidate:
        if candidate.column is None or not (candidate.codes < 0).any():
            return candidate
        return fill_down(candidate, self.profiles) or candidate

    def _select_automatically(self) -> Selection:
        accepted = _sort_accepted(self.assessments)
        selection = self.select_nothing("No column, name or row order shows samples that belong together.")
        if accepted:
            best = accepted[0].candidate
            if best.has_repeats and best.hint != Hint.PERSON and self._is_crossed_by_row_order(accepted[0]):
                return self.select_row_order()
            if best.has_repeats or best.hint == Hint.PERSON:
                selection = self._select_identifier(accepted[0], accepted[1:])
            elif best.column is not None:  # it may number the rows or the visits, so nothing is known about patients
                summary = PatientGrouping("none", best.key, f"Every sample has its own value of '{best.key}'.")
                selection = replace(selection, summary=summary)
        is_named = any(each.hint == Hint.PERSON for each in selection.used)
        if selection.question or (is_named and selection.group_count < 0.8 * len(self.profiles)):
            return selection
        return self._infer_groups(selection)

    def _is_crossed_by_row_order(self, assessment: Assessment) -> bool:
        """Whether adjacent samples, which the candidate separates, are more alike than its own groups are."""
        if (np.diff(assessment.candidate.codes) == 0).mean() > 0.2:
            return False
        dependence = measure_row_dependence(self.profiles)
        return dependence.is_significant and dependence.correlation > 2 * assessment.evidence.features.correlation

    def _infer_groups(self, selection: Selection) -> Selection:
        """Widen the groups where they are not independent, since an identifier may number visits or replicates."""
        rows, groups = np.unique(selection.groups, return_index=True, return_inverse=True)[1:]
        profiles = self.profiles.select_rows(rows)
        shared = find_shared_values(profiles, {name: values[rows] for name, values in self._columns.items()})
        if shared is not None:
            shared_groups = separate_blanks(shared.codes)
            # Equal values may tie only some of a patient's visits, which the row order then shows.
            remaining = profiles.select_rows(np.unique(shared_groups, return_index=True)[1])
            if not measure_row_dependence(remaining).is_significant:
                evidence = f"Rows with equal {format_list(shared.columns)}: {shared.evidence.describe_similarity()}."
                summary = PatientGrouping("inferred", f"equal {format_list(shared.columns)}", evidence)
                return replace(selection, summary=summary, groups=shared_groups[groups])
        if period := find_period(profiles):
            evidence = (
                f"Rows that are {period:,} apart resemble each other, as if each round of visits followed the last."
            )
            summary = PatientGrouping("inferred", f"rows {period:,} apart", evidence)
            return replace(selection, summary=summary, groups=groups % period)
        dependence = measure_row_dependence(profiles)
        if not dependence.is_significant:
            return selection
        blocks = _split_by_row_order(profiles, dependence)
        return replace(selection, summary=blocks.summary, groups=blocks.groups[groups])

    def _select_identifier(self, first: Assessment, others: Sequence[Assessment]) -> Selection:
        selection = self._apply_identifier(first)
        if first.has_evidence and self._columns and first.evidence.labels.observed < 1:
            selection = self._refine_identifier(selection, first)
        for other in others:
            selection = self._merge_candidate(selection, other)
        return selection

    def _apply_identifier(self, assessment: Assessment) -> Selection:
        candidate, key = assessment.candidate, assessment.candidate.key
        if not candidate.has_repeats:
            evidence = f"Every sample has its own value of '{key}'."
        elif assessment.evidence.is_tested:
            evidence = f"Samples that share '{key}': {assessment.evidence.describe_similarity()}."
        else:
            evidence = f"'{key}' repeats too rarely to be tested, and is taken at its name."
        blank_count, ties = int((candidate.codes < 0).sum()), np.empty((0, 2), int)
        notes = []
        has_guessed_ids = False
        if filled_count := self._blank_counts[key] - blank_count:
            notes.append(
                f"'{key}' is blank in {format_count(filled_count, 'row')}, and was filled down from the row above."
            )
        can_assign = candidate.is_contiguous or self.profiles.ranks.any()
        if blank_count and candidate.column is not None and candidate.has_repeats and can_assign:
            codes, ties = assign_blanks(candidate, self.profiles)
            notes.append(
                f"'{key}' is blank in {format_count(blank_count, 'row')}. Each was assigned to the "
                f"{'adjacent' if candidate.is_contiguous else 'most similar'} patient; typing the ids in is safer."
            )
            has_guessed_ids = not candidate.is_contiguous
            candidate = replace(candidate, codes=codes)
        elif blank_count:
            notes.append(f"'{key}' is blank for {format_count(blank_count, 'sample')}. Each counts as its own patient.")
        summary = PatientGrouping("identifier", key, evidence)
        groups = separate_blanks(candidate.codes)
        return Selection(summary, groups, candidate.get_ids(), (candidate,), ties, " ".join(notes), has_guessed_ids)

    def _refine_identifier(self, selection: Selection, assessment: Assessment) -> Selection:
        """Numbers that restart at each site identify a patient only together with the site."""
        candidate = selection.used[0]
        names, codes = refine_partition(self.profiles, [candidate.column or ""], candidate.codes, self._columns)
        if len(names) == 1 or selection.ids is None:
            return selection
        evidence = self.profiles.test_partition(codes, is_ordered=False, excluded=names)
        description = f"Samples that share {format_list(names)}: {evidence.describe_similarity()}."
        groups = separate_blanks(codes)
        if candidate.is_ordered and candidate.hint == Hint.NONE and not assessment.candidate.is_contiguous:
            # Numbers that unrelated patients share are a measurement.
            return Selection(PatientGrouping("inferred", f"equal {format_list(names)}", description), groups)
        ids = np.char.add(np.char.add(selection.ids, " #"), (groups + 1).astype(str))
        summary = PatientGrouping("identifier", " + ".join(names), description)
        return replace(selection, summary=summary, groups=groups, ids=ids)

    def _merge_candidate(self, selection: Selection, other: Assessment) -> Selection:
        """Widen the groups so that the other candidate's groups do not span folds, if they could leak."""
        candidate = other.candidate
        if selection.question or not candidate.has_repeats:
            return selection
        merged = _merge_groups(selection.groups, separate_blanks(candidate.codes))
        sizes = np.bincount(merged)
        if len(sizes) == selection.group_count:
            return selection
        is_usable = len(sizes) >= MIN_GROUPS and sizes.max() <= _MAX_MERGED_FRACTION * len(merged)
        leaks = other.has_evidence and holds_across_groups(candidate, selection.groups, self.profiles, self._threshold)
        is_named_person = candidate.hint == Hint.PERSON and is_usable and other.has_evidence
        if not leaks and not is_named_person:
            return selection
        keys = [each.key for each in (*selection.used, candidate)]
        if not is_usable:
            question = (
                f"Each of {format_list(keys)} groups samples that share their class, "
                "and keeping all of these groups whole "
                f"leaves {format_count(len(sizes), 'group')}, "
                f"with {sizes.max() / len(merged):.0%} of the samples in one. "
                "Name the one that identifies the patient (--patient on the command line)."
            )
            return replace(selection, question=question, used=(*selection.used, candidate))
        first = selection.used[0] if selection.used else candidate
        keeps_ids = first.hint == Hint.PERSON > candidate.hint and first.column != candidate.column
        if not keeps_ids and len(sizes) == len(np.unique(separate_blanks(candidate.codes))):  # it contains the others
            return self._apply_identifier(other)
        source = f"{selection.summary.source} and {candidate.key}"
        evidence = (
            f"{selection.summary.evidence} Samples that share '{candidate.key}': "
            f"{other.evidence.describe_similarity()}."
        )
        summary = PatientGrouping("identifier", source, evidence)
        ids = selection.ids
        if candidate.column is None and ids is not None and not keeps_ids:  # names in several styles
            ids = pd.Series(ids).replace("", None).fillna(pd.Series(candidate.get_ids()))
            ids = ids.groupby(merged).transform("max").to_numpy(str)
        return replace(selection, summary=summary, groups=merged, ids=ids, used=(*selection.used, candidate))


def _split_by_row_order(profiles: Profiles, dependence: RowDependence) -> Selection:
    evidence = f"In file order, {dependence.describe_correlation()}. Each block of consecutive rows stays in one fold."
    if not dependence.is_significant:
        evidence = f"Adjacent rows show no clear dependence (feature correlation {dependence.correlation:.2f})."
    return Selection(
        PatientGrouping("inferred", ROW_ORDER, evidence), split_into_blocks(profiles, dependence.cluster_size)
    )


def _sort_accepted(assessments: Sequence[Assessment]) -> list[Assessment]:
    """Return the accepted candidates, best first.

    Of two equally supported parts of one column, the coarser leads: the finer splits the few patients whose visit
    numbers are longer, and they are too few to show in the evidence.
    """
    accepted = sorted((each for each in assessments if each.is_accepted), key=_rank_assessment)
    if not accepted or not accepted[0].has_evidence or accepted[0].candidate.column is None:
        return accepted
    best = accepted[0]
    equivalent = [
        each
        for each in accepted
        if each.has_evidence
        and each.candidate.column == best.candidate.column
        and each.evidence.strength >= best.evidence.strength - _STRENGTH_TOLERANCE
        and each.candidate.group_count >= _MIN_EQUIVALENT_FRACTION * best.candidate.group_count
    ]
    coarsest = min(equivalent, key=lambda each: each.candidate.group_count)
    return [coarsest, *(each for each in accepted if each is not coarsest)]


def _rank_assessment(assessment: Assessment) -> tuple[int, bool, float, int]:
    """Evidence first, by strength. Between candidates that the evidence hardly separates, the name decides."""
    candidate = assessment.candidate
    if candidate.is_declared:
        return -1, False, 0, 0
    if not assessment.has_evidence:
        return True, not candidate.has_repeats, -candidate.hint, candidate.group_count
    is_part = candidate.column is not None and candidate.key != candidate.column
    score = assessment.evidence.strength + 0.15 * (candidate.hint - is_part) - (candidate.codes < 0).mean()
    return False, False, -round(score, 2), 0


def _merge_groups(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return label_components(len(first), np.r_[find_equal_pairs(first), find_equal_pairs(second)])
