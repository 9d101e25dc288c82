"""Rows whose patient identifier is blank. None of them silently becomes a new patient."""

from dataclasses import replace

import numpy as np

from dxlab.grouping.candidate import Candidate, Hint
from dxlab.grouping.resemblance import Profiles, get_z_threshold

_MIN_LABEL_AGREEMENT = 0.95
_MAX_SIMILARITIES = 20_000_000


def fill_down(candidate: Candidate, profiles: Profiles) -> Candidate | None:
    """The candidate with each blank given the value above it, if its values are typed on first visits only."""
    codes = candidate.codes
    rows = np.arange(len(codes))
    sources = np.maximum.accumulate(np.where(codes >= 0, rows, -1))
    continued, started = rows[(codes < 0) & (sources >= 0)], rows[1:][codes[1:] >= 0]
    if not len(continued) or (candidate.is_contiguous and candidate.group_count < 0.8 * candidate.sizes.sum()):
        return None
    pairs, controls = (np.column_stack([each - 1, each])[:: len(each) // 3_000 + 1] for each in (continued, started))
    evidence = profiles.compare_pairs(pairs, controls, [candidate.column or ""])
    # In a table that is sorted by class, the labels can only fail to contradict the header.
    agreement = (profiles.labels[continued] == profiles.labels[continued - 1]).mean()
    is_plausible = candidate.hint > Hint.NONE and agreement >= _MIN_LABEL_AGREEMENT
    if evidence.z < get_z_threshold(1) and not is_plausible:
        return None
    return replace(candidate, codes=np.where(sources >= 0, codes[sources], -1))


def assign_blanks(candidate: Candidate, profiles: Profiles) -> tuple[np.ndarray, np.ndarray]:
    """The codes with each blank row assigned to its most probable patient, and pairs of rows that must share a fold."""
    codes, labels = candidate.codes, profiles.labels
    blank, filled = np.flatnonzero(codes < 0), np.flatnonzero(codes >= 0)
    if candidate.is_contiguous:
        # A blank between two patients of its class could belong to either, so both share its fold.
        position = np.searchsorted(filled, blank)
        above, below = filled[np.maximum(position - 1, 0)], filled[np.minimum(position, len(filled) - 1)]
        matches_above, matches_below = labels[above] == labels[blank], labels[below] == labels[blank]
        partners = np.where(matches_below & ~matches_above, below, above)
        ties = np.column_stack([blank, below])[matches_above == matches_below]
    else:
        partners = _find_nearest_rows(profiles, blank, filled)
        ties = np.empty((0, 2), int)
    assigned = codes.copy()
    assigned[blank] = codes[partners]
    return assigned, ties


def _find_nearest_rows(profiles: Profiles, queries: np.ndarray, references: np.ndarray) -> np.ndarray:
    """For each query row, the most similar reference row of its class."""
    nearest = np.empty(len(queries), int)
    for label in np.unique(profiles.labels[queries]):
        is_query = profiles.labels[queries] == label
        own = references[profiles.labels[references] == label]
        own = own if len(own) else references
        points, targets = profiles.get_unit_vectors(queries[is_query]), profiles.get_unit_vectors(own)
        if len(points) * len(targets) <= _MAX_SIMILARITIES:
            indices = (points @ targets.T).argmax(axis=1)
        else:
            from scipy.spatial import KDTree

            axes = np.linalg.svd(targets[:: len(targets) // 1_000 + 1], full_matrices=False)[2][:8].T
            indices = KDTree(targets @ axes).query(points @ axes, eps=1)[1]
        nearest[is_query] = own[indices]
    return nearest
