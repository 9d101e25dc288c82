"""The entry point for loading data of every modality."""

from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dxlab.checks.relations import DuplicatePolicy
from dxlab.datasets.class_names import ClassNames, apply_class_names
from dxlab.datasets.classes import ClassGrouping
from dxlab.datasets.corrections import FILE_NAME, apply_corrections
from dxlab.datasets.dataset import Dataset
from dxlab.datasets.feature_labels import FeatureLabels, apply_feature_labels
from dxlab.datasets.modality import detect_modality
from dxlab.datasets.sample_filter import SampleFilter
from dxlab.io.corrections import read_corrections
from dxlab.io.tables.read_options import ReadOptions
from dxlab.modalities.adapters.loading import Loader, LoadOptions, Names, Source
from dxlab.modalities.labelled import Labelled
from dxlab.utils.errors import InputError, prefix_errors
from dxlab.utils.value_text import as_names


def load(
    source: Source,
    *,
    target: str | None = None,
    positive: object = None,
    merge: object = None,
    drop: object = None,
    class_names: ClassNames | None = None,
    patient: str | None = None,
    features: Names = (),
    feature_labels: FeatureLabels | None = None,
    ignore: Names = (),
    keep: Names = (),
    include: Names = (),
    exclude: Names = (),
    sample_unit: str = "image",
    corrections: Source | None = None,
    labels: Source | None = None,
    labels_sheet: str | None = None,
    patient_pattern: str | None = None,
    split: str | None = None,
    channel_names: Names = (),
    copies: str = "together",
    conflicts: str | None = None,
    progress: Callable[[int, int], None] | None = None,
    sheet: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header_row: int | None = None,
    samples_in: str | None = None,
    reshape: bool | None = None,
    pivot: str | None = None,
    missing: object = (),
    as_number: Names = (),
    as_category: Names = (),
) -> Dataset:
    """Read labelled samples, group them by patient and run the data checks.

    An option that is left out is inferred from the data. For images, `target` and `patient` name a column of `labels`
    or a part of the paths, such as "directory 2" or "token 1".

    Args:
        source: A table (a path or a data frame), or the path of images (a zip, a directory or a NumPy file).
        target: The column that holds the classes.
        positive: The class, or list of classes, to detect against all others.
        merge: Groups of classes that each become one class, as in [["fad", "mas"], ["con", "adi"]].
        drop: The classes whose samples are left out.
        class_names: Display names, as in {1: "healthy", 2: "cancer"} or "1=healthy,2=cancer".
        patient: The column that identifies patients, or "row order", or "none" for one patient a sample.
        features: The only columns to use as features.
        feature_labels: Display names and units, as in {"Glucose": "Fasting glucose [mg/dL]"}.
        ignore: Columns to exclude from the features.
        keep: Columns to use as features although they would be excluded, such as a suspected identifier. For
            images, the columns of `labels` that join the model as clinical features.
        include: Keep only the samples that match, as in "year=2014,2015". Several conditions may be given.
        exclude: Drop the samples that match, likewise.
        sample_unit: For images, "patient" makes one sample of each patient's frames, views or cells.
        corrections: A table of `sample` and `label`, which relabels those samples for training, or with an empty
            label excludes them from it. Scores still use the original labels.
        labels: A second table, matched to the samples by id or by file name.
        labels_sheet: The sheet of `labels`; for a table without `labels`, a sheet of `source`.
        patient_pattern: For images, the position of the patient's id in the file names, as in "PAC_{patient}_*".
        split: For images, the part of the paths that holds a predefined split.
        channel_names: For images, one name for each channel.
        copies: "together" keeps duplicates in one fold, "drop" keeps only the first, and "apart" treats them as
            unrelated samples.
        conflicts: "keep" or "drop" the samples with conflicting labels.
        progress: Called with the number of files read and the total, while images are read.
        sheet: The sheet of a workbook, or the name of a table in a zip.
        separator: "comma", "semicolon", "tab", "bar" or "space".
        decimal: "point" or "comma".
        encoding: The text encoding, such as "cp1251".
        header_row: The header's row, counted from 1, or 0 for no header.
        samples_in: "rows" or "columns".
        reshape: False reads each row as a sample and each cell as one value, whatever the layout.
        pivot: The column that names the analytes of a table in the long format.
        missing: Further spellings of a missing value: "-999" in every column, or "Insulin=0" in one.
        as_number: Columns to read as numbers.
        as_category: Columns to read as categories.

    Returns:
        The dataset, with the results of the checks in `findings`.

    Raises:
        InputError: If `source` cannot be read, an option is invalid, or the classes or patients are ambiguous.
    """
    labelled = read_labelled(
        source,
        target=target,
        patient=patient,
        features=features,
        ignore=ignore,
        keep=keep,
        include=include,
        exclude=exclude,
        sample_unit=sample_unit,
        labels=labels,
        labels_sheet=labels_sheet,
        patient_pattern=patient_pattern,
        split=split,
        channel_names=channel_names,
        copies=copies,
        conflicts=conflicts,
        progress=progress,
        sheet=sheet,
        separator=separator,
        decimal=decimal,
        encoding=encoding,
        header_row=header_row,
        samples_in=samples_in,
        reshape=reshape,
        pivot=pivot,
        missing=missing,
        as_number=as_number,
        as_category=as_category,
    )
    with prefix_errors(source):
        dataset = labelled.to_dataset(parse_grouping(positive, merge, drop))
        dataset = apply_class_names(dataset, class_names)
        dataset = apply_feature_labels(dataset, feature_labels)
    return correct_dataset(dataset, corrections, labelled)


def correct_dataset(dataset: Dataset, source: Source | None, labelled: Labelled) -> Dataset:
    """Return `dataset` with the corrections in the table `source`, if one is given."""
    if source is None:
        return dataset
    with prefix_errors(source):
        name = FILE_NAME if isinstance(source, pd.DataFrame) else Path(source).name
        return apply_corrections(
            dataset, read_corrections(source, dataset, [*labelled.samples, *labelled.filtered_out]), name
        )


def parse_grouping(positive: object, merge: Any, drop: object) -> ClassGrouping:
    groups = [merge] if isinstance(merge, str) else list(merge or ())
    if all(np.ndim(name) == 0 and "," not in str(name) for name in groups):  # one group, not nested
        groups = [groups] if groups else []
    return ClassGrouping(tuple(as_names(positive)), tuple(tuple(as_names(g)) for g in groups), tuple(as_names(drop)))


def read_labelled(
    source: Source,
    *,
    copies: str = "together",
    conflicts: str | None = None,
    include: Names = (),
    exclude: Names = (),
    sample_unit: str = "image",
    **options: Any,
) -> Labelled:
    """Read `source` without choosing the classes. `options` are the other arguments of `load`."""
    if sample_unit not in ("image", "patient"):
        raise InputError(f"`sample_unit` must be 'image' or 'patient'; received '{sample_unit}'.")
    remedies = DuplicatePolicy(copies, conflicts)
    reading = ReadOptions(
        **{field.name: options.pop(field.name) for field in fields(ReadOptions) if field.name in options}
    )
    with prefix_errors(source):
        modality = detect_modality(source)
    labelled = Loader.get(modality).read_source(source, LoadOptions(remedies=remedies, reading=reading, **options))
    with prefix_errors(source):
        labelled = labelled.apply_filter(SampleFilter(tuple(as_names(include)), tuple(as_names(exclude))))
        return Loader.get(modality).group_by_patient(labelled) if sample_unit == "patient" else labelled
