"""One sample for each patient: a series of frames and views, or a donor's cells."""

import copy
import hashlib
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from dxlab.datasets.finding import Finding
from dxlab.datasets.flow import extend_flow
from dxlab.io.images.image_set import ImageRecord, ImageSchema, ImageSet
from dxlab.io.images.views import is_side_view
from dxlab.modalities.image.frame_order import (
    FRAME_COLUMNS,
    VIEW_COLUMNS,
    Series,
    build_series,
    find_view_words,
    read_views,
)
from dxlab.modalities.image.framing import resize_image
from dxlab.modalities.image.labelling import LabelledImages
from dxlab.utils.errors import InputError, format_count, format_list
from dxlab.utils.value_parsing import normalize_spelling

MAX_VIEWS = 8
_MIN_VIEW_FRACTION = 0.1  # of the series; a rarer view is left out
_MAX_MIXED_FRACTION = 0.25
_FRAME_NAME = re.compile(r"#\d+$|(?<![a-z])(frame|time|t)[-_ ]?\d+\.\w+$", re.IGNORECASE)
_MAX_STEP_RATIO = 0.6  # of the mean squared change between neighbours to that between any two images
_INSPECTED_SERIES = 20


def group_by_patient(images: LabelledImages) -> LabelledImages:
    """Return `images` with one sample for each patient and visit."""
    if len(set(images.patients)) == len(images.samples):
        raise InputError(
            "One sample for each patient needs several images of a patient. Name the patients (--patient on the "
            "command line)."
        )
    paths = images.samples.tolist()
    owners = list(zip(images.patients.tolist(), images.values.codes.tolist(), strict=True))
    if len(set(owners)) > (1 + _MAX_MIXED_FRACTION) * len(set(images.patients)):
        raise InputError(
            "One sample for each patient needs one class for each, and many have images of several classes. Leave "
            "out `sample_unit`."
        )
    views = read_stated_views(images.metadata) or read_views(paths, find_view_words(paths, images.patients))
    all_series, axis = build_series(
        paths, owners, views, read_stated_times(images.metadata, len(paths)), is_owner_known=True
    )
    schema = images.schema
    if schema.is_cells and not _is_sequence(images, all_series):
        schema, all_series = replace(schema, views=("",)), collect_cells(owners)
    else:
        schema = replace(schema, cell_size=0, frame_axis=tuple(axis), views=_choose_views(all_series))
        all_series = list(filter(None, (select_views(series, schema.views) for series in all_series)))
        lengths = [max(series.times) + 1 for series in all_series]
        schema = replace(schema, frame_count=round(float(np.median(lengths))))
    return _merge_rows(images, schema, all_series)


def collect_cells(owners: Sequence[object]) -> list[Series]:
    """Return each owner's images as one unordered set."""
    indices = pd.Series(range(len(owners))).groupby(pd.factorize(pd.Series(owners))[0]).indices
    return [Series(rows.tolist(), [""] * len(rows), [0.0] * len(rows)) for rows in indices.values()]


def select_views(series: Series, views: Sequence[str]) -> Series | None:
    """Return the frames of `views`, in their order; None if there is none."""
    entries = [entry for view in views for entry in zip(*series, strict=True) if entry[1] == view]
    return Series(*map(list, zip(*entries, strict=True))) if entries else None


def _find_column(columns: Mapping[str, np.ndarray], names: Sequence[str]) -> np.ndarray | None:
    by_name = {normalize_spelling(name): values for name, values in columns.items()}
    return next((by_name[name] for name in names if name in by_name), None)


def read_stated_views(columns: Mapping[str, np.ndarray]) -> list[str]:
    values = _find_column(columns, VIEW_COLUMNS)
    return [] if values is None else [normalize_spelling(value) for value in values.tolist()]


def read_stated_times(columns: Mapping[str, np.ndarray], count: int) -> np.ndarray:
    values = _find_column(columns, FRAME_COLUMNS)
    return (
        np.full(count, np.nan) if values is None else pd.to_numeric(pd.Series(values), errors="coerce").to_numpy(float)
    )


def merge_records(images: ImageSet, all_series: Sequence[Series]) -> ImageSet:
    """Return a record for each series. It stands for the last frame of its first view, and holds all as `members`."""
    records: list[ImageRecord] = []
    for series in all_series:
        members = tuple(
            replace(
                images.records[row],
                view=view,
                time=time,
                is_side_view=images.records[row].is_side_view or is_side_view(view),
                clinical=(),
            )
            for row, view, time in zip(*series, strict=True)
        )
        identity = repr([(each.content_digest, each.view, each.time) for each in members])
        clinical = pd.DataFrame([images.records[row].clinical for row in series.rows]).mean()
        last = members[series.views.count(series.views[0]) - 1]
        records.append(
            replace(
                last,
                members=members,
                digest=hashlib.sha256(identity.encode()).hexdigest()[:32],
                clinical=tuple(clinical),
            )
        )
    return replace(images, records=tuple(records))


def name_series(patients: np.ndarray) -> np.ndarray:
    """Return each series' patient, with a number where a patient has several."""
    groups = pd.Series(patients).groupby(patients)
    return np.where(
        groups.transform("size") > 1,
        [f"{name} ({index + 1})" for name, index in zip(patients, groups.cumcount(), strict=True)],
        patients,
    )


def _choose_views(all_series: Sequence[Series]) -> tuple[str, ...]:
    counts = Counter(view for series in all_series for view in set(series.views))
    views = sorted(
        (view for view, count in counts.items() if count >= _MIN_VIEW_FRACTION * len(all_series)),
        key=lambda view: (is_side_view(view), -counts[view], view),
    )
    if not 1 <= len(views) <= MAX_VIEWS:
        raise InputError(
            f"The images have the views {format_list(sorted(counts))}, and a sample takes 1 to {MAX_VIEWS} that many "
            "patients share. "
            "Give each image's view in a column 'view' of the labels table."
        )
    return tuple(views)


def _is_sequence(images: LabelledImages, all_series: Sequence[Series]) -> bool:
    """Tell small frames from a donor's cells: they are named as frames, or each resembles the one before it."""
    if (
        all(map(_FRAME_NAME.search, images.samples))
        or _find_column(images.metadata, (*FRAME_COLUMNS, *VIEW_COLUMNS)) is not None
    ):
        return True
    ratios = []
    for series in [each for each in all_series if len(each.rows) > 2][:_INSPECTED_SERIES]:
        frames = np.stack([resize_image(values, 8, 8) for values, _ in images.inputs[series.rows[:64]]])
        ratios.append(np.square(np.diff(frames, axis=0)).mean() / max(2 * frames.var(axis=0, ddof=1).mean(), 1e-12))
    return bool(ratios) and np.median(ratios) < _MAX_STEP_RATIO


def _merge_rows(images: LabelledImages, schema: ImageSchema, all_series: Sequence[Series]) -> LabelledImages:
    merged, first_rows = copy.copy(images), np.array([series.rows[0] for series in all_series])
    for name in ("values", "patients", "groups", "duplicate_group_ids", "image_sizes"):
        setattr(merged, name, getattr(images, name)[first_rows])
    merged.schema, merged.inputs = schema, merge_records(images.inputs, all_series)
    merged.samples, merged.ungrouped = name_series(merged.patients), images
    ordering = {*FRAME_COLUMNS, *VIEW_COLUMNS}
    merged.metadata = {
        name: values[first_rows] for name, values in images.metadata.items() if normalize_spelling(name) not in ordering
    }
    merged.origin = images.origin | {"sample_unit": "patient"}
    if (visit_counts := pd.Series(merged.patients).value_counts()).max() > 1:
        merged.visit_note = (
            f"The names of {format_count(int((visit_counts > 1).sum()), 'patient')} fall into several series, which "
            "count as visits. If they are one, give the order in a column 'frame' of the labels table."
        )
    used_count = sum(len(series.rows) for series in all_series)
    flow = extend_flow(images.flow, "A rare view, or a static image", used_count)
    merged.flow = extend_flow(flow, "Samples, one for each patient and visit", len(all_series), is_exclusion=False)
    if unused_count := len(images.samples) - used_count:
        message = (
            f"{format_count(unused_count, 'image')} left out: a view that few patients have, or a static image beside "
            "a cooling test."
        )
        merged.findings = (*images.findings, Finding("skipped-samples", message, brief=message))
    return merged
