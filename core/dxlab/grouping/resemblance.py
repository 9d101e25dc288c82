"""The statistical test behind every grouping: do paired samples resemble each other more than control pairs do?"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

_MAX_PAIRS, _CONTROLS_PER_PAIR, _MIN_PAIRS = 3_000, 3, 5
_MAX_SORTED_ROWS = 20_000
_QUANTILE_ROWS = 2_000
_FALSE_POSITIVE_RATE = 0.002  # of a whole search over candidates


@dataclass(frozen=True)
class Excess:
    """The mean similarity of tested pairs against that of control pairs. The maximum similarity is 1."""

    observed: float = 0.0
    expected: float = 0.0
    z: float = 0.0

    @property
    def correlation(self) -> float:
        """The intraclass correlation: 0 at the control's level, and 1 for identical samples."""
        return (self.observed - self.expected) / max(1 - self.expected, 0.02)


@dataclass(frozen=True)
class Evidence:
    features: Excess = Excess()
    labels: Excess = Excess()

    @property
    def z(self) -> float:
        return max(self.features.z, self.labels.z, (self.features.z + self.labels.z) / 2**0.5)

    @property
    def is_tested(self) -> bool:
        return self != Evidence()

    @property
    def strength(self) -> float:
        return self.features.correlation + self.labels.correlation

    def describe_similarity(self) -> str:
        return (
            f"same class in {self.labels.observed:.0%} of pairs ({self.labels.expected:.0%} by chance), "
            f"feature correlation {self.features.observed:.2f} ({round(self.features.expected, 2) + 0:.2f} by chance)"
        )


@dataclass(frozen=True, eq=False)
class Profiles:
    """Features as ranks, centred within each class so that they are evidence apart from the labels."""

    ranks: np.ndarray  # shape (samples, features); 0 where a value is missing
    names: np.ndarray  # each feature's source column
    labels: np.ndarray

    @classmethod
    def from_features(cls, features: Iterable[tuple[str, np.ndarray]], labels: np.ndarray) -> "Profiles":
        named = list(features)
        ranks = np.zeros((len(labels), len(named)), np.float32)
        for index, (_, values) in enumerate(named):
            ranks[:, index] = _compute_centred_ranks(values, labels)
        return cls(ranks, np.array([name for name, _ in named], object), labels)

    def __len__(self) -> int:
        return len(self.labels)

    def select_rows(self, rows: np.ndarray) -> "Profiles":
        return Profiles(self.ranks[rows], self.names, self.labels[rows])

    def get_unit_vectors(self, rows: np.ndarray | slice, excluded: Iterable[str] = ()) -> np.ndarray:
        vectors = self.ranks[rows] * ~np.isin(self.names, list(excluded))
        return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)

    def compare_pairs(self, pairs: np.ndarray, controls: np.ndarray, excluded: Iterable[str] = ()) -> Evidence:
        """`pairs` and `controls` have shape (count, 2). The `excluded` columns do not count as features."""
        if min(len(pairs), len(controls)) < _MIN_PAIRS:
            return Evidence()
        rows = np.r_[pairs, controls]
        cosines = np.einsum("ij,ij->i", *(self.get_unit_vectors(side, excluded) for side in rows.T))
        agreements = (self.labels[rows[:, 0]] == self.labels[rows[:, 1]]).astype(float)
        return Evidence(_measure_excess(cosines, len(pairs)), _measure_excess(agreements, len(pairs)))

    def test_partition(self, codes: np.ndarray, *, is_ordered: bool, excluded: Iterable[str] = ()) -> Evidence:
        """Compare samples that share a code with samples that do not. A code of -1 is missing.

        With `is_ordered`, they must also exceed samples with adjacent codes. A measurement then shows no excess,
        since samples with adjacent values are as alike as those with equal values; an identifier does.
        """
        pairs, random_controls, adjacent_controls = draw_pairs(codes)
        nominal = self.compare_pairs(pairs, random_controls, excluded)
        if not is_ordered:
            return nominal
        ordered = self.compare_pairs(pairs, adjacent_controls, excluded)
        return Evidence(
            min(nominal.features, ordered.features, key=lambda excess: excess.z),
            min(nominal.labels, ordered.labels, key=lambda excess: excess.z),
        )


def get_z_threshold(candidate_count: int) -> float:
    """The Bonferroni threshold, from the Gaussian tail bound."""
    return float(np.sqrt(2 * np.log(max(candidate_count, 1) / _FALSE_POSITIVE_RATE)))


def draw_pairs(codes: np.ndarray, partner_count: int = 1) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Pairs of rows with equal codes, with any different codes, and with adjacent codes; each of shape (count, 2).

    A row is paired with up to `partner_count` earlier rows of its group. With one, the pairs are independent.
    """
    rng = np.random.default_rng(0)
    rows = np.flatnonzero(codes >= 0)
    sizes = np.bincount(codes[rows])
    if len(rows) > _MAX_SORTED_ROWS:  # whole groups from the middle of the range keep their pairs and their neighbours
        half_width = max(len(sizes) * _MAX_SORTED_ROWS // len(rows) // 2, 100)
        rows = rows[np.abs(codes[rows] - len(sizes) // 2) <= half_width]
    rows = rng.permutation(rows)
    rows = rows[np.argsort(codes[rows], kind="stable")]
    starts = np.flatnonzero(np.diff(codes[rows], prepend=-1))
    if len(starts) < 2:
        return np.empty((0, 2), int), np.empty((0, 2), int), np.empty((0, 2), int)
    sizes = np.diff(starts, append=len(rows))
    groups = np.repeat(np.arange(len(starts)), sizes)
    # One large group, such as a code for "not measured", must not outweigh the others.
    offsets = np.arange(len(rows)) - starts[groups]
    paired = np.flatnonzero((offsets > 0) & (offsets <= max(4, 400 // len(starts))))
    paired, lags = np.tile(paired, partner_count), np.arange(1, partner_count + 1).repeat(len(paired))
    chosen = rng.permutation(np.flatnonzero(offsets[paired] >= lags))[:_MAX_PAIRS]
    paired, lags = paired[chosen], lags[chosen]
    anchors = np.tile(paired, _CONTROLS_PER_PAIR)
    own = groups[anchors]
    random_partners = (starts[own] + rng.integers(sizes[own], len(rows))) % len(rows)
    adjacent = len(starts) - 1 - np.abs(len(starts) - 1 - np.abs(own + rng.choice([-1, 1], len(own))))  # reflected
    adjacent_partners = starts[adjacent] + rng.integers(sizes[adjacent])
    return (
        rows[np.column_stack([paired, paired - lags])],
        rows[np.column_stack([anchors, random_partners])],
        rows[np.column_stack([anchors, adjacent_partners])],
    )


def find_splitting_column(
    profiles: Profiles, codes: np.ndarray, columns: Mapping[str, np.ndarray], excluded: Iterable[str]
) -> str | None:
    """The column that separates unrelated samples within the groups of `codes`, as a site does for subject numbers.

    Pairs that share a code and differ in that column must look unrelated, and the other pairs must not.
    """
    pairs, controls, _ = draw_pairs(codes, partner_count=4)  # few of them may be one patient's
    threshold = get_z_threshold(len(columns))
    best_name, best_z = None, threshold
    for name, values in columns.items():
        left, right = values[pairs.T]
        is_split = (left != right) & ~np.isnan(left) & ~np.isnan(right)
        if min(is_split.sum(), (left == right).sum()) < 20:
            continue
        ignored = [*excluded, name]
        kept = profiles.compare_pairs(pairs[left == right], pairs[is_split], ignored)
        if kept.z > best_z:
            split = profiles.compare_pairs(pairs[is_split], controls, ignored)
            is_unrelated = all(e.z < 2.5 and e.correlation < 0.2 for e in (split.features, split.labels))
            # A column that changes with the class, such as before and after treatment, leaves the label unshared.
            if is_unrelated and split.labels.z > -threshold:
                best_name, best_z = name, kept.z
    return best_name


def _compute_centred_ranks(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    is_present = ~np.isnan(values)
    present = values[is_present]
    ranks = np.zeros(len(values))
    if len(present):
        levels, counts = np.unique(present[:: len(present) // _QUANTILE_ROWS + 1], return_counts=True)
        mid_ranks = (counts.cumsum() - counts / 2) / counts.sum()
        step = len(levels) // 64 + 1  # interpolation among few knots is several times as fast
        uniform = np.interp(present, levels[::step], mid_ranks[::step])
        classes = labels[is_present]
        ranks[is_present] = uniform - (np.bincount(classes, uniform) / np.maximum(np.bincount(classes), 1))[classes]
    return ranks.round(6)  # a feature that is constant within each class must be exactly 0


def _measure_excess(similarities: np.ndarray, pair_count: int) -> Excess:
    observed, controls = similarities[:pair_count], similarities[pair_count:]
    variance = max(controls.var(), observed.var() / 2, 1 / len(controls) / 100)
    error = np.sqrt(variance * (1 / len(observed) + 1 / len(controls)))
    return Excess(float(observed.mean()), float(controls.mean()), float((observed.mean() - controls.mean()) / error))
