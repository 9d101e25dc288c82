"""The parts of image paths, as grouping candidates and as roles that a user can assign."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from dxlab.checks.site_names import is_site_name
from dxlab.grouping.assessment import MIN_GROUPS
from dxlab.grouping.candidate import Candidate, Hint, drop_equal_partitions
from dxlab.grouping.tokens import encode_part, split_names
from dxlab.utils.errors import InputError, format_list
from dxlab.utils.value_parsing import PATH_DATE, normalize_spelling

PATIENT_DIRECTORY = "directory below the class"
_EXTENSION = re.compile(r"(\.ome)?\.[A-Za-z]{2,4}$")
_PERSON = re.compile(r"(?<![a-z])(patient|subject|donor|pat|pac|subj?|p)[-_ ]?\d+$", re.IGNORECASE)
_MIN_NUMBERED_DIRECTORIES = 5  # fewer are as likely magnifications or days
_MAX_DIRECTORY_LEVELS = 8


class PathParts:
    """`paths` have no common parent directory. `patient_directories` holds each image's directory below its class."""

    def __init__(self, paths: Sequence[str], patient_directories: Sequence[str]) -> None:
        self.parts: dict[str, Candidate] = {}
        self._texts: dict[str, pa.Array] = {}
        directories = [path.split("/")[:-1] for path in paths]
        depth = min(max(map(len, directories)), _MAX_DIRECTORY_LEVELS)
        for level in range(depth):
            self._add_part(f"directory {level + 1}", ["".join(each[level : level + 1]) for each in directories])
        if len(set(map(len, directories))) > 1:
            self._add_part("parent directory", ["".join(each[-1:]) for each in directories])
        self._add_part(PATIENT_DIRECTORY, patient_directories)
        if len(set(patient_directories)) >= MIN_GROUPS:  # a directory may hold one study or one view of a patient
            for title, texts in split_names(pa.array(patient_directories, pa.string())):
                if _is_prefix(title):
                    self._add_part(f"{PATIENT_DIRECTORY}: {title}", texts)
        # A date is a possible confounder and never a patient, so it is replaced before a name is split.
        stems = [PATH_DATE.sub("date", _EXTENSION.sub("", path.rpartition("/")[2])) for path in paths]
        self._add_part("file name", stems)
        for title, texts in split_names(pa.array(stems, pa.string())):
            self._add_part(title, texts)
        # These hold the class directory, so their labels are no evidence. They are for numbering that restarts.
        self._qualified = [f"directories 1-{level}" for level in range(2, depth + 1)]
        for level, title in enumerate(self._qualified, 2):
            self._add_part(title, ["/".join(each[:level]) for each in directories])

    def __getitem__(self, title: str) -> Candidate:
        if (part := self.find_part(title)) is None:
            raise InputError(
                f"There is no table column or part of the paths named {format_list([title])}. "
                f"Choose among {self.describe_parts()}."
            )
        return part

    def find_part(self, title: str) -> Candidate | None:
        return self.parts.get(normalize_spelling(title))

    def get_spellings(self, part: Candidate) -> list[str]:
        """Return `part` as each path spells it. Its own values do not tell `07` from `7`."""
        return self._texts[part.key].fill_null("").to_pylist()

    def list_distinct_parts(self) -> dict[str, Candidate]:
        return {part.key: part for part in drop_equal_partitions(self.parts.values())}

    def describe_parts(self) -> str:
        return ", ".join(f"'{key}' ({part.values[0]})" for key, part in self.list_distinct_parts().items())

    def list_candidates(self) -> list[Candidate]:
        hinted = (replace(part, hint=self._get_hint(part)) for part in self.parts.values())
        return drop_equal_partitions(each for each in hinted if self._is_candidate(each))

    def list_covariates(self, labels: np.ndarray, rows: np.ndarray) -> Iterator[Candidate]:
        """The directories and tokens with a few values that cut across the classes, as a site or a scanner does."""
        for part in self.list_distinct_parts().values():
            codes = part.codes[rows]
            if re.fullmatch(r"(directory|token) \d+", part.key) and part.group_count <= min(12, len(rows) / 10):
                is_mixed = pd.Series(labels).groupby(codes).transform("nunique") > 1
                if codes.min() >= 0 and len(set(codes[is_mixed])) > 1 and is_mixed.mean() >= 0.5:
                    yield part

    def list_directories(self) -> Iterator[Candidate]:
        return (part for title, part in self.parts.items() if re.fullmatch(r"directory \d", title))

    def _add_part(self, title: str, texts: Sequence[str] | pa.Array) -> None:
        array = texts if isinstance(texts, pa.Array) else pa.array([text or None for text in texts], pa.string())
        if len(array.drop_null().unique()) > 1:
            self.parts[title] = Candidate(title, *encode_part(array))
            self._texts[title] = array

    def _is_candidate(self, part: Candidate) -> bool:
        if part.key in self._qualified or _measure_match_fraction(part, PATH_DATE) > 0.5:
            return False
        if part.hint == Hint.PERSON or ("directory" in part.key and ":" not in part.key):
            return part.group_count > 2
        # In `benign_40`, the class is combined with one of a few magnifications.
        endings = {re.split(r"[\W_]+", value)[-1] for value in part.values.tolist()}
        return len(endings) >= _MIN_NUMBERED_DIRECTORIES

    def _get_hint(self, part: Candidate) -> Hint:
        if _measure_match_fraction(part, _PERSON) > 0.5:
            return Hint.PERSON
        if is_site_name(re.sub(r"[\W\d_]+", " ", part.values[0])):
            return Hint.SITE
        if part.key == PATIENT_DIRECTORY:
            min_count = _MIN_NUMBERED_DIRECTORIES if part.is_numbered else MIN_GROUPS
            return Hint.PERSON if part.group_count >= min_count else Hint.NONE
        # Names run from the general to the particular, so a numbered prefix is the likeliest identifier.
        is_prefix = _is_prefix(part.key.rpartition(": ")[2])
        return Hint.IDENTIFIER if is_prefix and part.is_numbered and part.group_count >= MIN_GROUPS else Hint.NONE


def _is_prefix(title: str) -> bool:
    return title == "token 1" or title.startswith(("up to", "tokens", "without"))


def _measure_match_fraction(part: Candidate, pattern: re.Pattern[str]) -> float:
    sample = part.values[:: len(part.values) // 200 + 1]
    return float(np.mean([pattern.search(value) is not None for value in sample]))
