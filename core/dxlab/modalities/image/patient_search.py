"""The patient grouping of images, from DICOM headers, the parts of their paths and the columns of a manifest."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from dxlab.grouping.candidate import Candidate, Hint, drop_equal_partitions
from dxlab.grouping.columns import ColumnCandidates
from dxlab.grouping.paths import PathParts
from dxlab.grouping.resemblance import Profiles
from dxlab.grouping.selection import NO_GROUPING, GroupingSearch, Selection
from dxlab.grouping.tokens import encode_part
from dxlab.io.images.collection import Collection
from dxlab.io.images.manifest import Manifest
from dxlab.modalities.image.directory_layout import extract_patient_ids
from dxlab.utils.errors import InputError, format_list
from dxlab.utils.value_parsing import normalize_spelling

HEADER_PATIENT = "DICOM PatientID"
_SOURCE_FILE = "file"


def list_file_candidates(collection: Collection) -> list[Candidate]:
    """Return the groupings that the files themselves state: their PatientID, and the frames of one file."""
    candidates = []
    codes, values = pd.factorize(np.array([each or None for each in collection.patient_ids], object))
    if len(values) > 1:  # anonymisers often write one placeholder into every file
        candidate = Candidate(HEADER_PATIENT, codes, values, hint=Hint.PERSON)
        candidates.append(replace(candidate, is_declared=candidate.has_repeats and (codes >= 0).mean() > 0.5))
    codes, values = pd.factorize(np.array(collection.file_paths, object))
    if 1 < len(values) < len(codes):
        candidates.append(Candidate(_SOURCE_FILE, codes, values, hint=Hint.PERSON))
    return candidates


class ImageSearch:
    """For the images at `rows` of the collection, which have the class indices `labels`."""

    def __init__(
        self,
        collection: Collection,
        parts: PathParts,
        manifest: Manifest | None,
        target: str,
        rows: np.ndarray,
        labels: np.ndarray,
    ) -> None:
        self._paths = [collection.file_paths[row] for row in rows]
        self._parts, self._manifest, self._rows = parts, manifest, rows
        candidates = [self._take_rows(part) for part in parts.list_candidates()]
        if manifest is not None:
            columns = [column for column in manifest.table.columns.values() if column.name != target]
            self._columns = ColumnCandidates(manifest.table, columns, manifest.get_first_rows()[rows])
            candidates = drop_equal_partitions([*self._columns.list_candidates(), *candidates])
        stated = [self._take_rows(each) for each in list_file_candidates(collection)]
        self._stated = {normalize_spelling(each.key): each for each in stated}
        if stated:
            candidates = drop_equal_partitions([*stated, *candidates])
        features = ((str(index), values) for index, values in enumerate(collection.descriptors[rows].T))
        self.search = GroupingSearch(candidates, Profiles.from_features(features, labels), {})

    def select_grouping(self, patient: str | None, pattern: str | None) -> Selection:
        """`patient` is a manifest's column, a part of the paths, "row order" or "none"; None is automatic."""
        if patient is None and pattern:
            return self.search.select_nothing() if pattern == NO_GROUPING else self._select_pattern(pattern)
        if patient is None:
            return self.search.automatic
        if self._manifest is not None and (column := self._manifest.table.find_column(patient)):
            return self.search.select_candidate(self._columns.encode_column(column))
        if stated := self._stated.get(normalize_spelling(patient)):
            return self.search.select_candidate(stated)
        tested = {each.candidate.key: each.candidate for each in self.search.assessments}
        return self.search.select_keyword(patient) or self.search.select_candidate(
            tested.get(patient) or self._take_rows(self._parts[patient])
        )

    def _select_pattern(self, pattern: str) -> Selection:
        ids = pd.Series(extract_patient_ids(self._paths, pattern), self._paths)
        if len(unmatched := ids.index[ids == ""]):
            raise InputError(
                f"The pattern '{pattern}' does not fit {format_list(unmatched, 2)}. Adjust it, or use a table."
            )
        return self.search.select_candidate(Candidate(pattern, *encode_part(pa.array(ids.tolist(), pa.string()))))

    def _take_rows(self, part: Candidate) -> Candidate:
        return replace(part, codes=part.codes[self._rows])
