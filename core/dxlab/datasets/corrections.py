"""A user's corrections to single samples: another label, exclusion from training, or a box for the mask."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from dxlab.datasets.dataset import EXCLUDED, Dataset
from dxlab.datasets.finding import Finding
from dxlab.utils.errors import format_count

BOX_COLUMNS = ("mask_top", "mask_bottom", "mask_left", "mask_right")
FILE_NAME = "corrections.csv"


class Correction(NamedTuple):
    label: int  # an index into the classes, or EXCLUDED
    mask_box: tuple[float, ...] = ()  # the values of BOX_COLUMNS, as fractions of the image


Corrections = Mapping[int, Correction]  # by row


def list_corrections(dataset: Dataset) -> dict[int, Correction]:
    if dataset.corrected_labels is None:
        return {}
    boxes = dataset.schema.get_mask_boxes(dataset.inputs)
    rows = sorted({*np.flatnonzero(dataset.corrected_labels != dataset.labels).tolist(), *boxes})
    return {row: Correction(int(dataset.corrected_labels[row]), boxes.get(row, ())) for row in rows}


def apply_corrections(dataset: Dataset, corrections: Corrections, file_name: str = FILE_NAME) -> Dataset:
    """Return `dataset` with `corrections` in place of any earlier ones. Its `labels` and its folds do not change."""
    corrections = drop_unchanged(dataset, corrections)
    if not corrections and dataset.corrected_labels is None:
        return dataset
    labels = dataset.labels.copy()
    labels[list(corrections)] = [correction.label for correction in corrections.values()]
    boxes = {row: correction.mask_box for row, correction in corrections.items() if correction.mask_box}
    findings = [finding for finding in dataset.findings if finding.code != "corrections"]
    if corrections:
        findings.append(_build_finding(dataset, corrections))
    corrected = replace(
        dataset,
        inputs=dataset.schema.replace_mask_boxes(dataset.inputs, boxes),
        corrected_labels=labels if corrections else None,
        findings=tuple(findings),
        origin=dataset.origin and dataset.origin | {"corrections": file_name if corrections else None},
    )
    vars(corrected)["groups"] = dataset.groups
    return corrected


def transfer_corrections(source: Dataset, corrections: Corrections, target: Dataset) -> dict[int, Correction]:
    """Return those `corrections` whose sample `target` also has, with the same class, by its row there."""
    if (source.name, source.classes, source.modality) != (target.name, target.classes, target.modality):
        return {}
    rows = pd.Index(target.samples).get_indexer(source.samples[list(corrections)]).tolist()
    return {
        row: correction
        for row, (source_row, correction) in zip(rows, corrections.items(), strict=True)
        if row >= 0 and target.labels[row] == source.labels[source_row]
    }


def drop_unchanged(dataset: Dataset, corrections: Corrections) -> dict[int, Correction]:
    return {row: each for row, each in sorted(corrections.items()) if each != Correction(dataset.labels[row])}


def describe_corrections(dataset: Dataset, corrections: Corrections) -> str:
    """Return the counts, as in "2 samples relabelled, 1 mask adjusted"."""
    labels = np.array([correction.label for correction in corrections.values()])
    noun = dataset.modality.terms.sample
    counts = [
        (int(((labels != dataset.labels[list(corrections)]) & (labels != EXCLUDED)).sum()), noun, "relabelled"),
        (int((labels == EXCLUDED).sum()), noun, "excluded from training"),
        (sum(bool(correction.mask_box) for correction in corrections.values()), "mask", "adjusted"),
    ]
    return ", ".join(f"{format_count(count, subject)} {action}" for count, subject, action in counts if count)


def tabulate_corrections(dataset: Dataset, corrections: Corrections) -> pd.DataFrame:
    """Return the table that `--corrections` reads."""
    rows, names = list(corrections), np.array([*dataset.classes, ""])
    table = pd.DataFrame(
        {
            "sample": dataset.samples[rows],
            "label": names[[correction.label for correction in corrections.values()]],
            "original_label": names[dataset.labels[rows]],
        }
    )
    if any(correction.mask_box for correction in corrections.values()):
        table[list(BOX_COLUMNS)] = [each.mask_box or (np.nan,) * len(BOX_COLUMNS) for each in corrections.values()]
    return table


def _build_finding(dataset: Dataset, corrections: Corrections) -> Finding:
    message = (
        f"{describe_corrections(dataset, corrections)}, as the study's {FILE_NAME} lists. The models learn from the "
        "corrected data, and every sample is scored against its original label."
    )
    if any(correction.mask_box for correction in corrections.values()):
        message += " The adjusted masks are scored as adjusted, although a new image gets no such adjustment."
    return Finding("corrections", message, is_handled=True)
