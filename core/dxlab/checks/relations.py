"""Related samples without a shared identifier: exact duplicates, near duplicates and repeat visits."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import numpy as np
import pandas as pd

from dxlab.checks.neighbours import MAX_SAMPLES, MIN_SAMPLES, find_neighbours
from dxlab.datasets.finding import Finding
from dxlab.datasets.modality import Adapter, Modality
from dxlab.utils.components import find_equal_pairs, label_components
from dxlab.utils.errors import InputError, format_count, format_list
from dxlab.utils.serialization import Key, to_record

DUPLICATE_ACTIONS = ("together", "drop", "apart")
CONFLICT_ACTIONS = ("keep", "drop")
CONFLICT_REASON = "filed under two classes"
DUPLICATE_REASON = "a duplicate of another"
_MIN_GROUPS = 5  # that a class needs for folds
_PAIRED_DESIGN_FRACTION = 0.25  # if more patients have two classes, the design is paired


@dataclass(frozen=True)
class DuplicatePolicy:
    # "together" in one fold; "drop" all but the first; or "apart", as unrelated samples
    copies: Annotated[str, Key("copies")] = "together"
    # "keep" or "drop"; by default, only an image under two classes is dropped
    conflicts: Annotated[str | None, Key("conflicts")] = None

    def __post_init__(self) -> None:
        for name, allowed in {"copies": DUPLICATE_ACTIONS, "conflicts": (*CONFLICT_ACTIONS, None)}.items():
            if getattr(self, name) not in allowed:
                raise InputError(
                    f"{name} must be one of {format_list(filter(None, allowed))}; received '{getattr(self, name)}'."
                )

    def get_overrides(self) -> dict[str, str | None]:
        defaults = to_record(DuplicatePolicy())
        return {name: value for name, value in to_record(self).items() if value != defaults[name]}


@dataclass(frozen=True, eq=False)
class Relations:
    reasons: np.ndarray  # why a sample is left out; empty for the rest
    duplicate_group_ids: np.ndarray  # equal for samples that must share a fold
    findings: tuple[Finding, ...]
    has_visits: bool  # unnamed repeat visits were found and grouped


class RelationRules(Adapter):
    """How a modality's samples are named and related. The defaults suit named recordings, such as images."""

    module_name = "relations"
    noun: str | None = None  # in place of the modality's term for a sample
    pair_format = "'{}' and '{}'"
    reports_paired_classes = True
    duplicate_tolerance = 0.05  # as a fraction of the distance to other samples

    def name_patients(self, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each sample's patient id for data without identifiers, and for a blank identifier."""
        return samples, samples

    def select_visits(self, pairs: np.ndarray) -> np.ndarray:
        """Return the pairs of similar samples that may be repeat visits."""
        return pairs

    def find_mixed_patients(self, patients: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Return a mask of the samples whose patient has two classes, unless the design is paired."""
        mixed = _find_label_conflicts(patients, labels)
        return mixed & (len(pd.unique(patients[mixed])) <= _PAIRED_DESIGN_FRACTION * len(pd.unique(patients)))

    def find_mislabelled(self, exact: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Return a mask of the conflicting samples that are dropped by default."""
        return _find_label_conflicts(exact, labels)


def find_sample_relations(
    exact: np.ndarray,
    points: tuple[np.ndarray, np.ndarray] | None,
    labels: np.ndarray,
    patients: np.ndarray,
    samples: np.ndarray,
    policy: DuplicatePolicy,
    *,
    modality: Modality,
    seeks_visits: bool,
) -> Relations:
    """Find duplicates and label conflicts, and apply `policy`. `exact` is equal for exact duplicates.

    `seeks_visits` also groups close neighbours, for data in which nothing else groups the samples.
    """
    size, same = len(labels), find_equal_pairs(exact)
    rules = RelationRules.get(modality)
    noun = rules.noun or modality.terms.sample
    near, visit_pairs = _find_near_pairs(same, points, patients, rules.duplicate_tolerance)
    visit_pairs = rules.select_visits(visit_pairs) if seeks_visits else visit_pairs[:0]
    duplicate_ids = label_components(size, np.r_[same, near])
    group_ids = label_components(size, np.r_[same, near, visit_pairs])
    is_tied = policy.copies != "apart"
    if (
        is_tied
        and len(near) + len(visit_pairs)
        and _count_min_class_groups(group_ids, labels) < min(_MIN_GROUPS, _count_min_class_groups(exact, labels))
    ):
        # Similarity across a whole class is a property of the class, and grouping it would leave no test samples.
        near = visit_pairs = near[:0]
        duplicate_ids = group_ids = label_components(size, same)

    conflicting = _find_label_conflicts(duplicate_ids, labels)
    mixed = rules.find_mixed_patients(patients, labels)
    mislabelled = rules.find_mislabelled(exact, labels)
    dropped = {"keep": conflicting & False, "drop": conflicting | mixed, None: mislabelled}[policy.conflicts]
    redundant = pd.Series(np.where(dropped, -1 - np.arange(size), duplicate_ids)).duplicated().to_numpy()
    reasons = np.where(dropped, CONFLICT_REASON, np.where(redundant & (policy.copies == "drop"), DUPLICATE_REASON, ""))

    same, near = (pairs[~dropped[pairs].any(axis=1)] for pairs in (same, near))
    findings = (
        *_describe_duplicates(same, near, int(redundant.sum()), samples, policy, noun, rules.pair_format),
        *_describe_visits(visit_pairs, group_ids, is_tied, noun),
        *_describe_conflicts(conflicting, mixed, dropped, duplicate_ids, patients, samples, noun, rules.pair_format),
    )
    return Relations(reasons, group_ids if is_tied else np.arange(size), findings, is_tied and len(visit_pairs) > 0)


def _find_near_pairs(
    same: np.ndarray, points: tuple[np.ndarray, np.ndarray] | None, patients: np.ndarray, tolerance: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the near-duplicate pairs and the repeat-visit pairs among samples with different `patients`."""
    rows = np.delete(np.arange(len(patients)), same[:, 1])
    if points is None or not MIN_SAMPLES <= len(rows) <= MAX_SAMPLES:
        return same[:0], same[:0]
    neighbours, person = find_neighbours(points[0][rows], points[1][rows]), pd.factorize(patients)[0]
    near, visit_pairs = (
        pairs[person[pairs[:, 0]] != person[pairs[:, 1]]]
        for pairs in (rows[neighbours.find_near_duplicates(tolerance)], rows[neighbours.find_repeat_visits()])
    )
    return np.unique(np.sort(near), axis=0), visit_pairs


def _count_min_class_groups(groups: np.ndarray, labels: np.ndarray) -> int:
    return int(pd.Series(groups).groupby(labels).nunique().min())


def _find_label_conflicts(groups: np.ndarray, labels: np.ndarray) -> np.ndarray:
    codes = pd.factorize(groups)[0]
    any_label = np.empty(codes.max() + 1, labels.dtype)
    any_label[codes] = labels
    return np.bincount(codes, labels != any_label[codes])[codes] > 0


def _format_examples(pairs: np.ndarray, samples: np.ndarray, pair_format: str) -> str:
    return "; ".join(pair_format.format(*samples[pair]) for pair in pairs[:3]) + (
        "; and more" if len(pairs) > 3 else ""
    )


def _describe_duplicates(
    same: np.ndarray,
    near: np.ndarray,
    count: int,
    samples: np.ndarray,
    policy: DuplicatePolicy,
    noun: str,
    pair_format: str,
) -> Iterator[Finding]:
    if not len(same) + len(near):
        return
    kind = "a duplicate" if not len(near) else "a near duplicate" if not len(same) else "an exact or near duplicate"
    lead = f"{format_count(count, noun)} {'is' if count == 1 else 'are each'} {kind} of an earlier one"
    outcome = {
        "together": "Duplicates stay in one fold.",
        "drop": "Only the first of each is kept.",
        "apart": "They are treated as unrelated, as asked.",
    }[policy.copies]
    message = f"{lead}: {_format_examples(np.r_[same, near], samples, pair_format)}. {outcome}"
    yield Finding("duplicate-samples", message, "copies", policy.copies != "apart", f"{lead}. {outcome}")


def _describe_visits(visit_pairs: np.ndarray, group_ids: np.ndarray, is_tied: bool, noun: str) -> Iterator[Finding]:
    if len(visit_pairs):
        yield Finding(
            "repeated-patients",
            "No patient is named, "
            f"but {format_count(len(np.unique(visit_pairs)), noun)} have a partner far closer than "
            f"chance allows, as repeat visits of about {len(np.unique(group_ids)):,} patients would. "
            + ("Partners stay in one fold." if is_tied else "They are treated as unrelated, as asked.")
            + " Naming the patients is safer.",
            "copies",
            is_tied,
        )


def _describe_conflicts(
    conflicting: np.ndarray,
    mixed: np.ndarray,
    dropped: np.ndarray,
    duplicate_ids: np.ndarray,
    patients: np.ndarray,
    samples: np.ndarray,
    noun: str,
    pair_format: str,
) -> Iterator[Finding]:
    # A patient whose two classes were one image, now left out, is reported once.
    mixed = mixed & (~np.isin(patients, patients[conflicting & dropped]) | (dropped & ~conflicting))
    for is_dropped in (True, False):
        outcome = "They are left out." if is_dropped else "They are kept; check these labels."
        if (rows := conflicting & (dropped == is_dropped)).any():
            pairs = np.flatnonzero(rows)[find_equal_pairs(duplicate_ids[rows])]
            lead = f"{format_count(int(rows.sum()), noun)} are duplicates of each other but filed under two classes"
            message = f"{lead}: {_format_examples(pairs, samples, pair_format)}. {outcome}"
            yield Finding("conflicting-labels", message, "conflicts", is_dropped, f"{lead}. {outcome}")
        if (rows := mixed & (dropped == is_dropped)).any():
            patient_ids = pd.unique(patients[rows])
            lead = f"{format_count(len(patient_ids), 'patient')} filed under two classes"
            yield Finding(
                "conflicting-labels",
                f"{lead}: {format_list(patient_ids, 5)}. {outcome}",
                "conflicts",
                is_dropped,
                f"{lead}. {outcome}",
            )
