"""New images, with the classes and the patients that their paths or a manifest give."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from dxlab.checks.predefined_split import is_split
from dxlab.checks.relations import DuplicatePolicy
from dxlab.datasets.classes import HEALTHY_PATTERN, MAX_CLASSES, infer_positive_class
from dxlab.io.images.collection import Collection
from dxlab.io.images.directories import CONTAINER, count_shared_levels
from dxlab.io.images.image_set import ImageSet
from dxlab.io.images.manifest import Manifest
from dxlab.io.tables.headings import is_person_header
from dxlab.io.tables.reading import convert_frame
from dxlab.io.tables.table import Table
from dxlab.modalities.adapters.inference import DIRECTORY_COLUMN, NewSamples
from dxlab.modalities.image.directory_layout import DirectoryLayout
from dxlab.modalities.image.frame_order import split_tokens
from dxlab.modalities.image.labelling import DIRECTORY_CLASS_SOURCE, ImageRoles, LabelledImages, ModelTarget
from dxlab.utils.errors import InputError
from dxlab.utils.value_parsing import PATH_DATE, normalize_value

FIELD_COLUMNS = ("field", "x", "y")
_PERSON_ID = re.compile(r"(?<![a-z])(?:patient|subject|donor|subj?|pat|pac)[-_ ]?\d+", re.IGNORECASE)
_LEADING_ID = re.compile(r"[A-Za-z]{0,2}\d{2,}")  # as in T0312.1.1.S, or C100P61ThinF


@dataclass(frozen=True, eq=False)
class NewImages(NewSamples[ImageSet]):
    collection: Collection | None = None  # None for arrays
    manifest: Table | None = None
    # If fields were cut into cells: each sample's index among the images that were read, and its `FIELD_COLUMNS`.
    source_indices: np.ndarray | None = None
    locations: pd.DataFrame | None = None
    target: ModelTarget = field(default_factory=ModelTarget)  # directories are classes only if they are named like its
    views: tuple[str, ...] = ()  # the model's
    merged_table: pd.DataFrame | None = None  # replaces `sample_table` once a sample holds several images

    @cached_property
    def file_table(self) -> pd.DataFrame:
        """The class, the patient and the metadata of each image that was read, as far as they are known."""
        if self.collection is None:
            return pd.DataFrame()
        return _describe_files(self.collection, self.manifest, self.target, self.views)

    @property
    def sample_table(self) -> pd.DataFrame:
        if self.merged_table is not None:
            return self.merged_table
        if self.locations is None:
            return self.file_table
        files = self.file_table.drop(columns=list(FIELD_COLUMNS), errors="ignore")
        table = self.locations.join(files.reindex(self.source_indices).reset_index(drop=True))
        return table if "patient" in table else table.assign(patient=self.name)

    def build_table(self) -> tuple[Table | None, list[str]]:
        """Return a row for each sample, and the patients whose fields hold no cell."""
        table, empty_patients = self.sample_table, []
        if self.source_indices is not None and "patient" in self.file_table:
            empty_patients = sorted(set(self.file_table["patient"].dropna()) - set(table["patient"]))
        return convert_frame(table, self.name) if len(table.columns) else None, empty_patients


def _describe_files(
    collection: Collection, manifest: Table | None, target: ModelTarget, views: tuple[str, ...]
) -> pd.DataFrame:
    view_words = {word for view in views for word in view.split()}
    levels = [
        level
        for level in _list_directory_levels(collection.file_paths)
        if not all(view_words & set(split_tokens(name)) for name in set(level))
    ]
    frame = _read_labelled_files(
        collection, ImageRoles(manifest, remedies=DuplicatePolicy("apart", "keep"), new_for=target)
    )
    if frame is None:
        frame = _read_unlabelled_manifest(collection, manifest, levels)
    elif (is_unlabelled := frame["class"].isna()).any():
        frame = frame.astype(object)
        others = _read_unlabelled_manifest(collection, manifest, levels).drop(columns="class", errors="ignore")
        if "patient" in frame and "patient" not in others:
            others["patient"] = _find_patient_ids(collection, levels) or [
                each.rpartition("/")[0] or each for each in collection.file_paths
            ]
        frame.update(others[is_unlabelled])
    if "class" in frame:
        classes = {normalize_value(name) for name in frame["class"].dropna()}
        levels = [level for level in levels if not classes & set(map(normalize_value, level))]
    else:
        for name, level in zip((DIRECTORY_COLUMN, f"sub{DIRECTORY_COLUMN}"), levels, strict=False):
            frame[name] = level
    # Among labelled images, a few directories are as likely a split, sites or magnifications.
    if "class" in frame and not collection.schema.is_cells:
        levels = []
    levels = [level for level in levels if not is_split(set(level))]
    if "patient" not in frame and (patients := _find_patient_ids(collection, levels)):
        frame["patient"] = patients
    return frame


def _read_labelled_files(collection: Collection, roles: ImageRoles) -> pd.DataFrame | None:
    """Return None unless a table, the directories or a part of the names gives classes."""
    assert roles.new_for is not None
    for part in (None, *_list_class_parts(collection, roles.new_for)):
        with suppress(InputError):
            labelled = LabelledImages(collection, replace(roles, target=part))
            if labelled.class_source != DIRECTORY_CLASS_SOURCE or _are_classes(
                list(labelled.values.categories), roles.new_for
            ):
                listing = labelled.tabulate_files().set_index("file").reindex(collection.paths)
                listing["patient"] = listing["patient"].mask(listing["patient"] == listing.index)
                return listing.drop(columns=["use", "reason"]).dropna(axis=1, how="all").reset_index(drop=True)
    return None


def _list_class_parts(collection: Collection, target: ModelTarget) -> list[str]:
    """Return the parts of the paths whose values are all names of the model's classes."""
    parts = DirectoryLayout(collection.file_paths).split_paths().list_distinct_parts()
    return [
        key
        for key, part in parts.items()
        if 1 < part.group_count <= MAX_CLASSES
        and target.count_matches(value for value in map(str, part.values) if not value.isdecimal()) == part.group_count
    ]


def _read_unlabelled_manifest(collection: Collection, table: Table | None, levels: list[list[str]]) -> pd.DataFrame:
    """Read a table that gives no class, but perhaps the files' patients, views or frames."""
    patients = _find_patient_ids(collection, levels)
    default = pd.DataFrame(index=range(len(collection.paths)))
    for candidate in [table] if table else collection.tables.values():
        try:
            manifest = Manifest(candidate, collection.paths, collection.file_paths, [patients] if patients else [])
        except InputError:
            if table is not None and len(table) > 1:
                raise
            continue
        columns = {name: manifest.get_first_values(name) for name in manifest.non_key_table.columns}
        person = max(filter(is_person_header, columns), key=lambda name: len(set(columns[name])), default=None)
        if person and "patient" not in columns and not (patients and len(set(patients)) > len(set(columns[person]))):
            columns["patient"] = columns[person]
        return default.assign(**columns)
    return default


def _are_classes(names: Sequence[str], target: ModelTarget) -> bool:
    match_count = target.count_matches(names)
    is_named = any(HEALTHY_PATTERN.fullmatch(name) for name in names if not name.isdecimal())
    return match_count >= min(2, len(names)) or is_named or infer_positive_class(names) is not None


def _list_directory_levels(paths: Sequence[str]) -> list[list[str]]:
    """Return each file's directory at each level below those that all files share."""
    directories = [[part for part in path.split("/")[:-1] if not CONTAINER.fullmatch(part)] for path in paths]
    depths = range(count_shared_levels(directories), max(map(len, directories)))
    return [["".join(parts[depth : depth + 1]) for parts in directories] for depth in depths]


def _find_patient_ids(collection: Collection, directory_levels: list[list[str]]) -> list[str] | None:
    """Return the first of these that every file has. One patient's files alone give no evidence to test."""
    paths = collection.file_paths
    names = [path.rpartition("/")[2] for path in paths]
    leading_ids = [
        match[0] if (match := _LEADING_ID.match(name)) and not PATH_DATE.match(name) else "" for name in names
    ]
    header_ids = collection.patient_ids
    candidates = [
        header_ids if len(set(header_ids)) > 1 else [],  # anonymisers write one placeholder into every file
        _extract_person_ids(paths),
        *directory_levels[:1],
        header_ids,
        leading_ids if len(set(leading_ids)) < len(paths) else [],
    ]
    return next((ids for ids in candidates if ids and all(ids)), None)


def _extract_person_ids(paths: Sequence[str]) -> list[str]:
    """An id that recurs under several directories, such as sites, is prefixed by them."""
    matches = [_PERSON_ID.search(path) for path in paths]
    ids = [match[0] if match else "" for match in matches]
    parents = [
        path[: match.start()].rpartition("/")[0] if match else "" for path, match in zip(paths, matches, strict=True)
    ]
    if len(set(zip(parents, ids, strict=True))) == len(set(ids)):
        return ids
    return [each and f"{parent}/{each}" for parent, each in zip(parents, ids, strict=True)]
