"""One way to group samples into patients, with what its form and its name suggest."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property

import numpy as np
import pandas as pd

_CODE_SAMPLE_SIZE = 500


class Hint(IntEnum):
    """What a header or a position in a path suggests. It decides only where the data cannot."""

    SITE = -1
    NONE = 0
    IDENTIFIER = 1
    PERSON = 2


@dataclass(frozen=True, eq=False)
class Candidate:
    key: str  # the value of the `patient` option that selects it
    codes: np.ndarray  # for each sample, an index into `values`; -1 where it is blank
    values: np.ndarray  # the distinct values; in numeric order if `is_ordered`
    is_ordered: bool = False
    hint: Hint = Hint.NONE
    column: str | None = None  # the table column that it comes from
    is_declared: bool = False  # the file format defines it as the patient, so other candidates can only widen it

    @cached_property
    def sizes(self) -> np.ndarray:
        sizes = np.bincount(self.codes[self.codes >= 0])
        return sizes[sizes > 0]

    @property
    def group_count(self) -> int:
        return len(self.sizes)

    @property
    def has_repeats(self) -> bool:
        return bool((self.sizes > 1).any())

    @property
    def effective_group_count(self) -> float:
        """The inverse Simpson index: low where a few values cover most samples, as in a categorical feature."""
        return float(self.sizes.sum() ** 2 / max((self.sizes**2).sum(), 1))

    @cached_property
    def is_contiguous(self) -> bool:
        """Whether nearly every value occupies one run of rows."""
        present = self.codes[self.codes >= 0]
        run_count = int(np.count_nonzero(np.diff(present))) + 1
        return run_count <= self.group_count + 0.05 * (len(present) - self.group_count)

    @cached_property
    def is_numbered(self) -> bool:
        """Whether the values are a few templates filled with numbers, such as `M1` and `M12`, unlike words."""
        sample = [str(value) for value in self.values[:: len(self.values) // _CODE_SAMPLE_SIZE + 1]]
        templates = [re.sub(r"\d+", "0", value) for value in sample]
        return all("0" in template for template in templates) and len(set(templates)) <= max(1, len(sample) / 3)

    def get_ids(self) -> np.ndarray:
        """Each sample's value as text; empty where it is blank."""
        return np.append(self.values.astype(str), "")[self.codes]


def separate_blanks(codes: np.ndarray) -> np.ndarray:
    """Consecutive group indices, in which each blank code is a group of its own."""
    return pd.factorize(np.where(codes < 0, -1 - np.arange(len(codes)), codes))[0]


def drop_equal_partitions(candidates: Iterable[Candidate]) -> list[Candidate]:
    """The first of the candidates that group the samples identically, with the strongest hint among them."""
    kept: dict[bytes, Candidate] = {}
    for candidate in candidates:
        partition = separate_blanks(candidate.codes).tobytes()
        first = kept.setdefault(partition, candidate)
        if candidate.hint > first.hint or (first.is_ordered and not candidate.is_ordered):
            kept[partition] = replace(first, hint=max(first.hint, candidate.hint), is_ordered=candidate.is_ordered)
    return list(kept.values())
