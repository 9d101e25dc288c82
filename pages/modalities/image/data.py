"""The Data page for images: the sources of classes and patients, example images, and each file's use."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np
import pandas as pd
import streamlit as st

from dxlab.datasets.classes import ClassGrouping
from dxlab.datasets.dataset import Dataset
from dxlab.datasets.schema import narrow_type
from dxlab.grouping.candidate import Candidate
from dxlab.io.images.collection import Collection
from dxlab.io.images.image_set import ImageSchema, ImageSet
from dxlab.io.tables.reading import parse_table
from dxlab.io.tables.table import Table
from dxlab.modalities.image.directory_layout import DirectoryLayout
from dxlab.modalities.image.labelling import ImageRoles, LabelledImages
from dxlab.modalities.image.patient_samples import group_by_patient
from dxlab.modalities.image.patient_search import list_file_candidates
from dxlab.plots.images import Tile, plot_gallery, prepare_display
from dxlab.plots.style import shorten_label
from dxlab.services.setups import read_uploads, save_uploads
from dxlab.utils.errors import InputError, format_count, prefix_errors
from pages.compat import Container
from pages.components import cards, remedies, saved_state
from pages.components.classes import choose_grouping
from pages.components.patients import choose_patient, describe_option
from pages.components.sample_filter import choose_samples
from pages.components.text import escape_markdown, show_error
from pages.modalities.image.source import ImageSource

_SHOWN_PER_ROW = 5
_PREVIEW_PAIRS = 3
_label_images = lru_cache(maxsize=2)(LabelledImages)
_group_by_patient = lru_cache(maxsize=2)(group_by_patient)
_build_dataset = lru_cache(maxsize=2)(LabelledImages.to_dataset)


def choose_dataset(source: ImageSource, name_channels: Callable[[ImageSource], tuple[str, ...]]) -> Dataset | None:
    """None while a positive class is still to be chosen."""
    collection, token = source.collection, source.token
    with st.container(border=True):
        left, right = st.columns(2)
        sources = st.empty()
        folders, parts = _split_paths(collection)
        paths_box = st.expander("Say what the paths mean", not any(folders.classes), type="compact")
        labels = _upload_manifest(token, is_needed=not any(folders.classes))
        columns = list(labels.columns) if labels else []
        examples = {key: str(part.values[0]) for key, part in parts.items()}
        stated = [candidate.key for candidate in list_file_candidates(collection)]
        patient = choose_patient(right, [*stated, *columns, *parts], key=f"patient-{token}", examples=examples)
        target, split, pattern = _choose_path_roles(paths_box, columns, examples, token)
        names = name_channels(source)
        roles = ImageRoles(labels, target, patient, pattern, names, remedies.get_duplicate_policy(token), split)
        unit_row = st.container(horizontal=True, vertical_alignment="bottom")
        with prefix_errors(collection.name):
            labelled = _label_images(collection, roles)
            is_by_patient = _choose_sample_unit(unit_row, source)
            if clinical := _choose_clinical_columns(unit_row, labelled, token):
                labelled = _label_images(collection, replace(roles, clinical=clinical))
        labelled = narrow_type(choose_samples(labelled, token), LabelledImages)
        labelled = st.session_state["labelled"] = _group_by_patient(labelled) if is_by_patient else labelled
        sources.caption(escape_markdown(labelled.describe_sources()))
        _preview_roles(paths_box, labelled.ungrouped or labelled)
        classes = list(labelled.class_counts)
        grouping = choose_grouping(
            classes, ClassGrouping(source.positive), {}, key=f"{token}-{saved_state.compute_key(classes)}", slot=left
        )
    return None if grouping is None else _build_dataset(labelled, grouping)


def _choose_sample_unit(box: Container, source: ImageSource) -> bool:
    """Return whether each patient's images form one sample."""
    terms = source.collection.schema.modality.terms
    units = [f"Each {terms.sample}", f"All of a {terms.patient}'s {terms.sample}s"]
    help_text = (
        f"Together, a {terms.patient}'s frames, views or cells give one answer, which can use how they change or "
        f"differ. It needs one class for each {terms.patient}."
    )
    options: dict = {"key": f"unit-{source.token}", "persist_state": "session", "required": True, "help": help_text}
    return box.segmented_control("One sample is", units, default=units[source.is_by_patient], **options) == units[1]


def _choose_clinical_columns(box: Container, labelled: LabelledImages, token: str) -> tuple[str, ...]:
    columns = labelled.manifest.non_key_table.columns if labelled.manifest else {}
    if not (names := [name for name in columns if name in labelled.metadata]):
        return ()
    help_text = "Columns of the table, such as age, that join the images as features. New patients need them too."
    options: dict = {"persist_state": "session", "select_all": False, "placeholder": "None", "help": help_text}
    return tuple(box.multiselect("Clinical features", names, key=f"clinical-{token}", **options))


@lru_cache(maxsize=2)
def _split_paths(collection: Collection) -> tuple[DirectoryLayout, dict[str, Candidate]]:
    folders = DirectoryLayout(collection.file_paths)
    parts = folders.split_paths()
    # Two parts can group the images identically, and an alternative grouping may name either.
    return folders, parts.list_distinct_parts() | {part.key: part for part in parts.list_candidates()}


def _choose_path_roles(
    box: Container, columns: list[str], examples: dict[str, str], token: str
) -> tuple[str | None, str | None, str | None]:
    """The parts that hold the class and the split, and a pattern for the patient."""
    options: dict = {"persist_state": "session", "format_func": partial(describe_option, examples=examples)}
    left, middle, right = box.columns(3)
    target = left.selectbox("Class", ["", *columns, *examples], key=f"class-{token}", **options)
    split = middle.selectbox(
        "Split", ["", *examples], key=f"split-part-{token}", help="The part that says train or test.", **options
    )
    pattern = right.text_input(
        "Patient pattern",
        placeholder="PAC_{patient}_*",
        help="For a patient that no part gives: a file name with {patient} for the id, and * for any other text.",
        key=f"pattern-{token}",
        persist_state="session",
    )
    return target or None, split or None, pattern.strip() or None


def _preview_roles(box: Container, labelled: LabelledImages) -> None:
    """Pairs of consecutive files, so that it shows which ones share a patient."""
    starts = np.linspace(0, max(len(labelled.samples) - 2, 0), _PREVIEW_PAIRS).astype(int)
    rows = np.unique(np.r_[starts, starts + 1].clip(max=len(labelled.samples) - 1))
    patients = np.where(labelled.patients[rows] == labelled.samples[rows], "its own", labelled.patients[rows])
    preview = {"File": labelled.samples[rows], "Class": labelled.values[rows], "Patient": patients}
    if "set" in labelled.metadata:
        preview["Split"] = labelled.metadata["set"][rows]
    box.dataframe(pd.DataFrame(preview), hide_index=True)


def _upload_manifest(token: str, is_needed: bool) -> Table | None:
    key = f"manifest-{token}"
    error_key = f"error-{key}"

    def store_upload() -> None:
        upload = st.session_state[f"upload-{key}"]
        was_refused = st.session_state.pop(error_key, None) is not None
        if upload is None:
            if not was_refused:  # clearing a refused file leaves the earlier labels
                saved_state.set_value(key, None)
            return
        try:
            with prefix_errors(upload.name):
                parse_table(upload.getvalue(), upload.name)
            saved_state.set_value(key, save_uploads([(upload.name, upload.getvalue())]))
        except InputError as error:
            st.session_state[error_key] = str(error)

    error = st.session_state.get(error_key)
    if (upload_key := saved_state.get_value(key)) and st.session_state.get("manifest", [None])[0] != upload_key:
        ((name, content),) = read_uploads(upload_key)
        st.session_state["manifest"] = upload_key, parse_table(content, name)
    manifest = st.session_state["manifest"][1] if upload_key else None
    with st.expander("Take classes or patients from a table", is_needed or bool(error), type="compact"):
        upload = st.file_uploader(
            "A CSV or Excel file with a row per image", key=f"upload-{key}", on_change=store_upload
        )
        if error and upload is not None:
            show_error(error)
        if manifest is not None and (error or upload is None):
            st.caption(escape_markdown(f"{manifest.name} is still in use."))
        st.caption("Its columns then appear among the choices of class and patient.")
    return manifest


def select_class_examples(dataset: Dataset, count: int) -> list[int]:
    """Return `count` evenly spaced rows of each of the first four classes, so that their patients differ."""
    members = [np.flatnonzero(dataset.labels == label) for label in range(min(len(dataset.classes), 4))]
    return [int(rows[int(fraction * len(rows))]) for rows in members for fraction in (np.arange(count) + 0.5) / count]


def get_short_name(dataset: Dataset, row: int) -> str:
    patient, sample = dataset.patients[row], dataset.samples[row]
    return sample.rpartition("/")[2] if patient == sample else patient


def show_examples(dataset: Dataset) -> None:
    rows = select_class_examples(dataset, _SHOWN_PER_ROW)
    tiles = [
        Tile(
            f"{dataset.class_titles[dataset.labels[row]]}\n{shorten_label(get_short_name(dataset, row), 22)}",
            prepare_display(image, narrow_type(dataset.schema, ImageSchema).units),
            mask,
        )
        for row, (image, mask) in zip(rows, narrow_type(dataset.inputs, ImageSet)[rows], strict=True)
    ]
    figure = plot_gallery(tiles, narrow_type(dataset.schema, ImageSchema).units, columns=_SHOWN_PER_ROW, row_height=185)
    cards.show_chart("A few of each class", figure, pd.DataFrame({"file": dataset.samples[rows]}), key="examples")


def show_files() -> None:
    if labelled := st.session_state.get("labelled"):
        listing = labelled.tabulate_files().sort_values("use", key=lambda use: use != "skipped", kind="stable")
        uses = listing["use"].value_counts()
        caption = f"{format_count(uses.get('image', 0), 'image')}, {format_count(uses.get('mask', 0), 'mask')} and "
        caption += f"{uses.get('skipped', 0):,} skipped."
        cards.show_table(
            "Every file",
            listing,
            key="files",
            caption=caption,
            placeholder="",
            column_config={"reason": st.column_config.Column(width="medium")},
        )
