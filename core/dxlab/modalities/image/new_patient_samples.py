"""Preparing new images for a model that takes clinical columns, or all of a patient's images at once."""

from dataclasses import replace

import numpy as np

from dxlab.io.images.image_set import ImageSchema
from dxlab.io.images.manifest import Manifest
from dxlab.io.tables.table import Table
from dxlab.modalities.image.clinical import attach_clinical_values
from dxlab.modalities.image.frame_order import Series, build_series, read_views, split_tokens
from dxlab.modalities.image.frame_times import FrameAxis
from dxlab.modalities.image.new_images import NewImages
from dxlab.modalities.image.patient_samples import (
    collect_cells,
    merge_records,
    name_series,
    read_stated_times,
    read_stated_views,
    select_views,
)
from dxlab.utils.errors import InputError, format_count, format_list


def add_clinical_values(new: NewImages, schema: ImageSchema) -> NewImages:
    """Raises `InputError` unless a table that came with the images holds the model's clinical columns."""
    names = [feature.name for feature in schema.clinical]
    tables = [new.manifest] if new.manifest else list(new.collection.tables.values()) if new.collection else []
    table = max(tables, key=lambda each: sum(each.find_column(name) is not None for name in names), default=None)
    if table is None or new.collection is None:
        raise InputError(
            f"This model also takes the clinical columns {format_list(names)}. Put a table with a row for each "
            "file or patient among the images, or pass it to `predict_table` as `labels` (--labels on the command "
            "line)."
        )
    rows = _match_table_rows(new, table)
    return replace(new, inputs=attach_clinical_values(new.inputs, schema.clinical, table, rows))


def _match_table_rows(new: NewImages, table: Table) -> np.ndarray:
    assert new.collection is not None
    paths = new.collection.paths
    patients = (
        new.file_table["patient"].astype(object).fillna("").tolist()
        if "patient" in new.file_table
        else [""] * len(paths)
    )
    if len(table) == 1 and len(set(patients)) == 1 and (patients[0] or len(paths) == 1 or new.views):
        rows = np.zeros(len(paths), int)
    else:
        rows = Manifest(table, paths, new.collection.file_paths, [patients]).get_first_rows()
    return rows if new.source_indices is None else rows[new.source_indices]


def merge_patient_images(new: NewImages, schema: ImageSchema) -> NewImages:
    """Return a sample for each patient and visit among the files."""
    table = new.sample_table
    columns = {name: values.astype(object).fillna("").astype(str).to_numpy(str) for name, values in table.items()}
    is_owner_known = "patient" in columns
    owners = columns.get("patient", np.full(len(new.names), new.name))
    paths = new.names.tolist()
    if schema.is_cells:
        all_series = collect_cells(owners.tolist())
    else:
        views = read_stated_views(columns) or read_views(
            paths, {word for view in schema.views for word in view.split()}
        )
        if len(schema.views) == 1 and not (schema.views[0] and any(views)):  # only one side names the view
            views = [view if view.startswith("side") else schema.views[0] for view in views]
        if schema.frame_count == 1 and not is_owner_known:  # a number in a name is then no frame
            owners = np.array(_strip_views(paths, views))
        found, _ = build_series(
            paths,
            owners.tolist(),
            views,
            read_stated_times(columns, len(paths)),
            is_owner_known=is_owner_known,
            axis=FrameAxis(*schema.frame_axis),
        )
        all_series = list(filter(None, (select_views(series, schema.views) for series in found)))
        if not all_series:
            raise InputError(
                f"The model takes the views {format_list(schema.views)}, and no file is named as one. Rename them, or "
                "add a table with a column 'view'."
            )
    first_rows = [series.rows[0] for series in all_series]
    patients = columns["patient"][first_rows] if is_owner_known else _name_by_directory(new.names[first_rows], schema)
    if schema.is_cells and not is_owner_known:
        patients = np.array([new.name])
    merged = table.iloc[first_rows].drop(columns=["field", "x", "y", "view", "frame"], errors="ignore")
    return replace(
        new,
        names=name_series(patients),
        inputs=merge_records(new.inputs, all_series),
        notes=[*_describe_series(all_series, patients, len(paths), schema), *new.notes],
        merged_table=merged.assign(patient=patients, image_count=[len(each.rows) for each in all_series]).reset_index(
            drop=True
        ),
        locations=None,
    )


def _name_by_directory(paths: np.ndarray, schema: ImageSchema) -> np.ndarray:
    """Name each series by its first file's directory, apart from any for the view, where that tells them apart."""
    view_words = {word for view in schema.views for word in view.split()}
    directories = [
        [each for each in path.split("/")[:-1] if not view_words & set(split_tokens(each))] for path in paths
    ]
    names = ["".join(each[-1:]) for each in directories]
    return np.array(names) if all(names) and len(set(names)) == len(names) else paths


def _strip_views(paths: list[str], views: list[str]) -> list[str]:
    return [
        " ".join(token for token in split_tokens(path) if token not in view.split())
        for path, view in zip(paths, views, strict=True)
    ]


def _describe_series(
    all_series: list[Series], patients: np.ndarray, image_count: int, schema: ImageSchema
) -> list[str]:
    notes = []
    if unused_count := image_count - sum(len(series.rows) for series in all_series):
        notes.append(f"Left out for showing no view that the model takes: {format_count(unused_count, 'image')}.")
    if len(partial := patients[[len(set(series.views)) < len(schema.views) for series in all_series]]):
        notes.append(f"A view is missing for {format_list(partial, 5)}.")
    return notes
