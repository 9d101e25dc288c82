"""Whether a candidate's groups are patients, by the evidence first and by its name only in a tie."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dxlab.grouping.candidate import Candidate, Hint
from dxlab.grouping.resemblance import Evidence, Profiles, get_z_threshold

MIN_GROUPS = 10
# With fewer groups, a candidate could as well be a category or a site, and needs more than resemblance.
_MANY_GROUPS, _MIN_CLASS_PURE_GROUPS, _MIN_MIXED_GROUPS = 20, 6, 8
_MIN_CORRELATION, _PURE_CORRELATION = 0.2, 0.9
_MIN_LEAKING_CORRELATION = 0.3
_MAX_TYPICAL_VISITS = 10
_NEARLY_UNIQUE_FRACTION = 0.8


@dataclass(frozen=True, eq=False)
class Assessment:
    candidate: Candidate
    evidence: Evidence
    has_evidence: bool  # the data shows that its groups are patients
    is_named: bool  # its name says so, and the data does not contradict it

    @property
    def is_accepted(self) -> bool:
        return self.has_evidence or self.is_named


def assess_candidates(candidates: Sequence[Candidate], profiles: Profiles) -> list[Assessment]:
    threshold = get_z_threshold(sum(candidate.has_repeats for candidate in candidates))
    return [_assess_candidate(candidate, profiles, threshold) for candidate in candidates]


def holds_across_groups(candidate: Candidate, groups: np.ndarray, profiles: Profiles, threshold: float) -> bool:
    """Whether samples that share the candidate's value also share a label when they are in different `groups`."""
    shuffled = np.random.default_rng(0).permutation(len(groups))
    rows = shuffled[np.unique(groups[shuffled], return_index=True)[1]]
    evidence = _test_codes(candidate, candidate.codes[rows], profiles.select_rows(rows))
    if evidence.labels.correlation >= _MIN_LEAKING_CORRELATION:
        return evidence.z > threshold or (evidence.labels.correlation >= _PURE_CORRELATION and evidence.labels.z > 2.5)
    # Two eyes of one patient can differ in class. Tying them is cheap while many groups remain.
    is_fine = candidate.effective_group_count >= max(_MANY_GROUPS, len(rows) / 5)
    # A numbered prefix of a file name that contains the groups is the donor of those fields or slides.
    is_prefix = candidate.column is None and candidate.hint > Hint.NONE
    min_correlation = 0 if is_prefix else _MIN_CORRELATION
    return (
        (is_fine or is_prefix) and evidence.features.z > threshold and evidence.features.correlation >= min_correlation
    )


def _assess_candidate(candidate: Candidate, profiles: Profiles, threshold: float) -> Assessment:
    evidence = _test_codes(candidate, candidate.codes, profiles) if candidate.has_repeats else Evidence()
    is_plausible = _is_plausible_grouping(candidate, evidence) and not _is_class_name(candidate, profiles)
    # A name breaks a tie, so less evidence is enough where it agrees.
    has_evidence = is_plausible and evidence.z > (threshold if candidate.hint <= Hint.NONE else 3.0)
    is_nearly_unique = candidate.group_count >= _NEARLY_UNIQUE_FRACTION * candidate.sizes.sum()
    if candidate.column is None and evidence.is_tested:  # prefixes of random file names collide by chance
        is_nearly_unique &= evidence.labels.correlation > 0.7
    is_pure = is_plausible and evidence.labels.observed == 1
    is_named = candidate.hint == Hint.PERSON or (candidate.hint == Hint.IDENTIFIER and (is_nearly_unique or is_pure))
    return Assessment(candidate, evidence, has_evidence, is_named)


def _is_class_name(candidate: Candidate, profiles: Profiles) -> bool:
    """One value covers most of a class, as "none" does among controls, and its samples have nothing else in common."""
    if candidate.hint == Hint.PERSON or not candidate.has_repeats or candidate.group_count < _MIN_CLASS_PURE_GROUPS:
        return False
    labels = profiles.labels
    rows = np.flatnonzero(candidate.codes == np.bincount(candidate.codes[candidate.codes >= 0]).argmax())
    in_largest = labels[rows]
    # The squared length of the mean unit vector is the mean similarity of all pairs.
    if (profiles.get_unit_vectors(rows[:1_000], [candidate.column or ""]).mean(axis=0) ** 2).sum() >= _MIN_CORRELATION:
        return False
    counts = np.bincount(in_largest)
    is_large = len(in_largest) > 3 * np.median(candidate.sizes)
    return bool(is_large and counts.max() > 0.5 * np.count_nonzero(labels == counts.argmax()))


def _test_codes(candidate: Candidate, codes: np.ndarray, profiles: Profiles) -> Evidence:
    excluded = [candidate.column or ""]
    evidence = nominal = profiles.test_partition(codes, is_ordered=False, excluded=excluded)
    if candidate.is_ordered:
        evidence = profiles.test_partition(codes, is_ordered=True, excluded=excluded)
        # Numbers that are assigned class by class share a label with their neighbours too.
        is_sorted_column = candidate.is_contiguous and candidate.key == candidate.column
        is_supported = is_sorted_column or candidate.hint > Hint.NONE or evidence.features.z > 2
        if nominal.labels.correlation >= _PURE_CORRELATION and is_supported:
            evidence = Evidence(evidence.features, nominal.labels)
    if nominal.is_tested and nominal.labels.z < 0:
        # Numbering that restarts in each class pairs unrelated samples, which dilutes the resemblance.
        by_class = np.where(codes < 0, -1, codes + (codes.max() + 1) * profiles.labels)
        features = profiles.test_partition(by_class, is_ordered=candidate.is_ordered, excluded=excluded).features
        if features.z > evidence.features.z:
            evidence = Evidence(features, evidence.labels)
    return evidence


def _is_plausible_grouping(candidate: Candidate, evidence: Evidence) -> bool:
    """Whether the effect is as large as patients give, since a significant one may come from a category or a site."""
    features, labels = evidence.features.correlation, evidence.labels.correlation
    count, is_pure = candidate.group_count, labels >= _PURE_CORRELATION
    if candidate.hint == Hint.SITE:  # a site is a confounder, unless each one has a single class
        return is_pure and count >= MIN_GROUPS
    if candidate.hint == Hint.PERSON or (candidate.hint == Hint.IDENTIFIER and is_pure):
        return True
    has_id_form = candidate.is_numbered and (candidate.is_contiguous or not candidate.is_ordered)
    is_balanced = candidate.effective_group_count >= (0.6 if has_id_form else 0.75) * count
    if is_pure:
        min_count = _MIN_CLASS_PURE_GROUPS if has_id_form or features >= 2 * _MIN_CORRELATION else MIN_GROUPS
        return count >= _MANY_GROUPS or (is_balanced and count >= min_count)
    if candidate.effective_group_count < _MANY_GROUPS and not (has_id_form and count >= _MANY_GROUPS):
        return has_id_form and is_balanced and count >= _MIN_MIXED_GROUPS and features >= _MIN_CORRELATION
    if candidate.hint == Hint.NONE and candidate.column is not None and not candidate.is_contiguous:
        # Taking a measurement, a mutation or a diagnosis code for an identifier loses a feature.
        if candidate.sizes.mean() > _MAX_TYPICAL_VISITS:
            return features >= 2 * _MIN_CORRELATION or min(features, labels) >= _MIN_CORRELATION
        if candidate.is_ordered:
            return max(features, labels) >= 2 * _MIN_CORRELATION
    return max(features, labels) >= _MIN_CORRELATION or (candidate.is_numbered and not candidate.is_ordered)
