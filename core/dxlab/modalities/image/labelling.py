"""From a collection of images to a Dataset: classes, patients, duplicates, and each file's use."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from dxlab.checks.coded_values import check_missing_codes
from dxlab.checks.damaged_numbers import check_damaged_numbers, check_mixed_units
from dxlab.checks.identifier_column import is_identifier
from dxlab.checks.predefined_split import describe_split
from dxlab.checks.relations import CONFLICT_REASON, DUPLICATE_REASON, DuplicatePolicy
from dxlab.checks.skipped_samples import check_skipped_files
from dxlab.checks.target_leak import check_target_leaks, find_leaks
from dxlab.datasets.classes import MAX_CLASSES
from dxlab.datasets.finding import Finding
from dxlab.datasets.flow import extend_flow, start_flow
from dxlab.grouping.candidate import Hint
from dxlab.grouping.paths import PathParts
from dxlab.grouping.patients import assign_patients
from dxlab.grouping.selection import NO_GROUPING
from dxlab.io.images.collection import Collection
from dxlab.io.images.files import SYSTEM_FILE
from dxlab.io.images.image_set import ImageSchema, ImageSet
from dxlab.io.images.manifest import Manifest
from dxlab.io.images.views import mark_side_views
from dxlab.io.tables.headings import is_person_header
from dxlab.io.tables.table import Table, to_categorical
from dxlab.modalities.image.clinical import attach_clinical_values, create_clinical_features
from dxlab.modalities.image.directory_layout import DirectoryLayout, extract_patient_ids
from dxlab.modalities.image.frame_order import FRAME_COLUMNS, VIEW_COLUMNS
from dxlab.modalities.image.patient_search import HEADER_PATIENT, ImageSearch
from dxlab.modalities.image.stack_notes import describe_pages, describe_stacks
from dxlab.modalities.labelled import Labelled
from dxlab.modalities.table.roles import find_named_target, propose_target
from dxlab.utils.components import find_equal_pairs, label_components
from dxlab.utils.errors import InputError, format_count, format_list
from dxlab.utils.value_parsing import normalize_spelling, normalize_value

DIRECTORY_CLASS_SOURCE = "the folders"


class ModelTarget(NamedTuple):
    """What a model knows that helps to find the classes of new images."""

    name: str = ""
    class_names: tuple[str, ...] = ()  # every spelling, normalized
    clinical: tuple[str, ...] = ()

    def count_matches(self, values: Iterable[str]) -> int:
        return sum(normalize_value(value) in self.class_names for value in values)


@dataclass(frozen=True)
class ImageRoles:
    labels: Table | None = None  # a manifest; by default one among the files, if there is one
    target: str | None = None  # a column of the manifest, or a part of the paths
    patient: str | None = None  # likewise
    patient_pattern: str | None = None
    channel_names: tuple[str, ...] = ()
    remedies: DuplicatePolicy = field(default_factory=DuplicatePolicy)
    split: str | None = None  # the part of the paths that becomes the metadata field `set`
    clinical: tuple[str, ...] = ()  # the manifest's columns that are features
    new_for: ModelTarget | None = None  # set where the images are new to a model


class LabelledImages(Labelled):
    schema: ImageSchema
    inputs: ImageSet
    visit_note = ""
    ungrouped: "LabelledImages | None" = None  # the single images, if a sample holds all of a patient's

    def __init__(self, collection: Collection, roles: ImageRoles) -> None:
        paths, layout = collection.paths, DirectoryLayout(collection.file_paths)
        self.parts = parts = layout.split_paths()
        self.manifest = manifest = _find_manifest(collection, roles, parts)
        self.name, self.is_by_channel = collection.name, collection.is_by_channel
        self._page_note = describe_pages(collection)
        self.schema = (
            collection.schema.with_channel_names(roles.channel_names) if roles.channel_names else collection.schema
        )
        self.target, classes, self.class_source = _read_classes(layout, parts, manifest, roles)
        reasons = np.array(
            [["no class in " + self.class_source, "", CONFLICT_REASON][min(len(names), 2)] for names in classes], object
        )
        listed_twice = np.array(paths)[reasons == CONFLICT_REASON]
        values, rows = to_categorical([names[0] if names else "" for names in classes]), np.flatnonzero(reasons == "")
        if not len(rows):
            raise InputError(f"Every image has two classes in {self.class_source}. Choose another column.")
        image_search = ImageSearch(collection, parts, manifest, self.target, rows, values.codes[rows].astype(np.intp))
        self.search = image_search.search
        self.selection = image_search.select_grouping(roles.patient, roles.patient_pattern)
        patients = assign_patients(
            self.search,
            self.selection,
            np.array(paths)[rows],
            collection.schema.find_duplicates(collection.images)[rows],
            (collection.perceptual_hashes[rows].astype(np.float32), np.zeros(len(rows))),
            roles.remedies,
            modality=self.schema.modality,
        )
        reasons[rows] = patients.relations.reasons
        kept = patients.relations.reasons == ""
        unread_count = sum(reason != SYSTEM_FILE for reason in collection.skipped.values())
        flow = extend_flow(start_flow("Images and other files", len(paths) + unread_count), "Not readable", len(paths))
        flow = extend_flow(flow, "No outcome, or two", len(rows))
        self.flow = extend_flow(flow, "Duplicates or conflicting labels", kept.sum())
        rows = rows[kept]
        self.patients = patients.ids[kept]
        self.groups = patients.groups[kept]
        self.duplicate_group_ids = _join_frames(patients.fold_groups[kept], collection, rows)
        self.patient_grouping = patients.summary
        self.files = _tabulate_file_uses(
            collection, {path: reason for path, reason in zip(paths, reasons, strict=True) if reason}, manifest
        )
        self.values, self.inputs = values[rows].remove_unused_categories(), collection.images[rows]
        self.samples, self.image_sizes = np.array(paths)[rows], collection.sizes[rows]
        metadata = self._read_metadata(layout, roles, rows) | collection.settings
        self.metadata = {name: column[rows] for name, column in metadata.items()}
        self.inputs = mark_side_views(self.inputs, self.metadata)
        clinical_findings = self._add_clinical_columns(roles.clinical, rows) if roles.clinical else ()
        self.findings = (
            *clinical_findings,
            *check_skipped_files(self.files[~self.files["reason"].isin([CONFLICT_REASON, DUPLICATE_REASON])]),
            *_report_unmatched_rows(manifest),
            *_report_conflicting_labels(listed_twice),
            *patients.findings,
            *_report_stacks(collection),
            *(finding for name, column in self.metadata.items() for finding in describe_split(name, column)),
        )
        self.origin = {
            "labels": None if roles.labels is None else roles.labels.name,
            "target": roles.target,
            "patient": roles.patient,
            "patient_pattern": roles.patient_pattern,
            "split": roles.split,
            "keep": [feature.name for feature in self.schema.clinical],
            "channel_names": ",".join(self.schema.channel_names * (self.schema != collection.schema)),
            **roles.remedies.get_overrides(),
        }

    def _add_clinical_columns(self, names: tuple[str, ...], rows: np.ndarray) -> list[Finding]:
        """Move the manifest's columns `names` from the metadata to the inputs, and return their findings."""
        if self.manifest is None:
            raise InputError(
                f"The clinical column {format_list(names)} needs a table with a row for each image or patient "
                "(--labels on the command line)."
            )
        table, table_rows = self.manifest.table, self.manifest.get_first_rows()[rows]
        columns = [table[name] for name in names]
        if self.target in (column.name for column in columns):
            raise InputError(f"'{self.target}' is the target, so it cannot be a clinical feature.")
        features = create_clinical_features(table, names, table_rows, pd.factorize(self.patients)[0])
        self.schema = replace(self.schema, clinical=features)
        self.inputs = attach_clinical_values(self.inputs, features, table, table_rows)
        self.metadata = {
            name: values for name, values in self.metadata.items() if table.find_column(name) not in columns
        }
        target = table.find_column(self.target)
        leaks = check_target_leaks(find_leaks(table, target), columns, set(columns)) if target else ()
        numbers = [column for column in columns if column.kind == "number"]
        return [*check_damaged_numbers(columns), *check_mixed_units(numbers), *check_missing_codes(columns), *leaks]

    def _read_metadata(self, layout: DirectoryLayout, roles: ImageRoles, rows: np.ndarray) -> dict[str, np.ndarray]:
        metadata = layout.extract_metadata()
        if roles.split:
            metadata["set"] = self.parts[roles.split].get_ids()
        if self.manifest is not None:
            excluded = {self.target, *(candidate.column for candidate in self.selection.used)}
            for column in self.manifest.non_key_table.columns.values():
                if column.name not in excluded and not is_identifier(column, self.manifest.table):
                    values = self.manifest.get_first_values(column.name)
                    if not self._repeats_header_patients(values[rows]):
                        metadata[column.name] = values
        if roles.target and (part := self.parts.find_part(roles.target)):
            metadata = {name: column for name, column in metadata.items() if (column != part.get_ids()).any()}
            if any(layout.classes) and layout.classes != part.get_ids().tolist():
                metadata.setdefault("set", np.array(layout.classes))  # the level that looked like the classes
        known = [pd.factorize(values[rows])[0].tolist() for values in metadata.values()]
        for part in self.parts.list_covariates(self.values.codes, rows):
            if pd.factorize(part.codes[rows])[0].tolist() not in known and part.key != self.patient_grouping.source:
                metadata[part.key] = part.get_ids()
        return metadata

    def _repeats_header_patients(self, values: np.ndarray) -> bool:
        """Return whether `values` group the samples as PatientID does. Metadata can reach a report, and ids may not."""
        is_by_header = any(each.key == HEADER_PATIENT and each.has_repeats for each in self.selection.used)
        return is_by_header and np.array_equal(pd.factorize(values)[0], pd.factorize(self.patients)[0])

    def describe_sources(self) -> str:
        patients = {
            "identifier": f"patients from '{self.patient_grouping.source}'",
            "inferred": f"patients are inferred from {self.patient_grouping.source}",
            "none": "each image counts as one patient",
        }[self.patient_grouping.method]
        channels = ""
        if self.schema.is_cells:
            depth = f"{self.schema.bits}-bit values" if self.schema.is_integer else "decimal values"
            files = ", a file each" if self.is_by_channel else ""
            channels = f" The images are single cells, with {depth} in {format_list(self.schema.channel_names)}{files}."
        if self.schema.views and not self.schema.is_cells:
            views = f", in the views {format_list(self.schema.views, 8)}" * any(self.schema.views)
            frames = format_count(self.schema.frame_count, "frame")
            channels += f" A typical sample has {frames}{views}. {self.visit_note}".rstrip()
        if self.schema.clinical:
            channels += f" The clinical features are {format_list((each.name for each in self.schema.clinical), 10)}."
        return f"Classes come from {self.class_source}, and {patients}.{channels} {self._page_note}".rstrip()

    def tabulate_files(self) -> pd.DataFrame:
        """Return every file's use, and each image's class, patient and metadata."""
        if self.ungrouped:
            return self.ungrouped.tabulate_files()
        metadata = {name: values for name, values in self.metadata.items() if name not in ("file", "use", "reason")}
        images = pd.DataFrame(metadata | {"file": self.samples, "class": self.values, "patient": self.patients})
        files = self.files.copy()
        files.loc[(files["use"] == "image") & ~files["file"].isin(self.samples), ["use", "reason"]] = (
            "skipped",
            "filtered out",
        )
        return files.merge(images[["file", *dict.fromkeys(["class", "patient", *metadata])]], "left", "file")


def _read_classes(
    layout: DirectoryLayout, parts: PathParts, manifest: Manifest | None, roles: ImageRoles
) -> tuple[str, list[list[str]], str]:
    """Return the target's name, each image's classes, and a description of their source."""
    if roles.target and not (manifest and manifest.table.find_column(roles.target)):
        part = parts[roles.target]
        if part.group_count > MAX_CLASSES:
            raise InputError(
                f"'{part.key}' has {part.group_count:,} different values, such as {format_list(part.values, 3)}. "
                f"Choose a part of the paths with 2 to {MAX_CLASSES} classes."
            )
        return "class", [[name] if name else [] for name in part.get_ids().tolist()], f"'{part.key}'"
    if manifest and (target := _choose_class_column(manifest, roles, has_class_directories=any(layout.classes))):
        if any(classes := manifest.list_values(target)):
            return target, classes, f"'{target}' in {manifest.table.name}"
    elif any(layout.classes):
        if not roles.split:
            layout.require_unambiguous_classes()
        elif parts[roles.split].get_ids().tolist() == layout.classes:
            return _read_classes(
                DirectoryLayout(layout.paths, set(layout.classes)), parts, manifest, replace(roles, split=None)
            )
        return "class", [[name] if name else [] for name in layout.classes], DIRECTORY_CLASS_SOURCE
    raise InputError(
        "The images have no classes. Put each class in a folder of its own, name the part of the file names that "
        "holds the class (--target on the command line), or add a table with each file's name and class (--labels)."
    )


def _choose_class_column(manifest: Manifest, roles: ImageRoles, *, has_class_directories: bool) -> str | None:
    if roles.target:
        return manifest.table[roles.target].name
    model, table = roles.new_for, manifest.non_key_table
    clinical = [table.find_column(name) for name in (model.clinical if model else roles.clinical)]
    others = {
        name: column
        for name, column in table.columns.items()
        if column not in clinical and normalize_spelling(name) not in (*VIEW_COLUMNS, *FRAME_COLUMNS)
    }
    table = Table(table.name, others)
    if named := (model and table.find_column(model.name)) or find_named_target(table):
        return named.name
    # A table that has another purpose, or that lies among class directories, may describe something else.
    if not others or (has_class_directories and (clinical or not roles.labels)):
        return None
    if model and (clinical or len(others) > 1):
        words = {name: [v for v in each.categories.categories if not v.isdecimal()] for name, each in others.items()}
        return next((name for name in others if model.count_matches(words[name])), None)
    if is_person_header(target := propose_target(table).name):
        raise InputError(f"{table.name} names the patients but no class. Add a column of classes.")
    return target


def _find_manifest(collection: Collection, roles: ImageRoles, parts: PathParts) -> Manifest | None:
    tables = [roles.labels] if roles.labels is not None else list(collection.tables.values())
    if not tables:
        return None
    # A table may list patients and not files.
    named = [each for each in parts.list_candidates() if each.hint > Hint.NONE]
    if roles.patient and (part := parts.find_part(roles.patient)):
        named = [part]
    patient_ids = [parts.get_spellings(each) for each in named]
    if roles.patient_pattern not in (None, "", NO_GROUPING):
        patient_ids = [extract_patient_ids(collection.file_paths, str(roles.patient_pattern))]
    if any(collection.patient_ids):
        patient_ids.insert(0, collection.patient_ids)
    if roles.labels is not None:
        return Manifest(roles.labels, collection.paths, collection.file_paths, patient_ids)
    for table in tables:
        with suppress(InputError):
            manifest = Manifest(table, collection.paths, collection.file_paths, patient_ids)
            if manifest.matched_fraction > 0.5 and manifest.non_key_table.columns:
                return manifest
    return None


def _join_frames(fold_groups: np.ndarray, collection: Collection, rows: np.ndarray) -> np.ndarray:
    """Return `fold_groups`, merged so that the images of one file share a fold under every patient grouping."""
    if collection.paths == collection.file_paths:
        return fold_groups
    file_codes = pd.factorize(np.array(collection.file_paths)[rows])[0]
    return label_components(len(rows), np.r_[find_equal_pairs(fold_groups), find_equal_pairs(file_codes)])


def _report_stacks(collection: Collection) -> list[Finding]:
    sentences = describe_stacks(collection)
    if collection.paths != collection.file_paths:
        sentences.append("The images of one file stay in one fold.")
    return [Finding("image-stacks", " ".join(sentences), is_handled=True)] if sentences else []


def _report_unmatched_rows(manifest: Manifest | None) -> list[Finding]:
    if manifest is None or not manifest.unused_rows:
        return []
    message = f"{format_count(manifest.unused_rows, 'row')} of {manifest.table.name} matched no readable image."
    return [Finding("skipped-samples", message, brief=message)]


def _report_conflicting_labels(paths: np.ndarray) -> list[Finding]:
    if not len(paths):
        return []
    lead = f"The table gives two classes to {format_count(len(paths), 'image')}"
    message = f"{lead}: {format_list(paths, 4)}. They are left out."
    return [Finding("conflicting-labels", message, is_handled=True, brief=f"{lead}. They are left out.")]


def _tabulate_file_uses(collection: Collection, excluded: dict[str, str], manifest: Manifest | None) -> pd.DataFrame:
    """Every file's use: "image", "mask", "labels" or "skipped", the last with a reason."""
    uses = dict.fromkeys(collection.paths, ("image", ""))
    used_files = {
        file for path, file in zip(collection.paths, collection.file_paths, strict=True) if path not in excluded
    }
    uses |= {
        mask: ("mask", "") if image in used_files else ("skipped", "the mask of a skipped image")
        for mask, image in collection.masks.items()
    }
    uses |= {path: ("skipped", reason) for path, reason in (collection.skipped | excluded).items()}
    uses |= dict.fromkeys(collection.label_files, ("labels", ""))
    if manifest is not None and manifest.table.name in collection.tables:
        uses[manifest.table.name] = ("labels", "")
    return pd.DataFrame([(path, *use) for path, use in sorted(uses.items())], columns=["file", "use", "reason"])
