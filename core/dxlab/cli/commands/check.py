"""dxlab check"""

import json
import shlex
from argparse import Namespace
from dataclasses import asdict, replace
from typing import Any

import pandas as pd

from dxlab.cli.commands.shared import format_finding, read_data, write_output
from dxlab.datasets.class_names import get_default_title, resolve_class_titles
from dxlab.datasets.classes import group_classes, join_class_names, label_values, merge_classes, require_classes
from dxlab.datasets.feature_labels import apply_feature_labels
from dxlab.grouping.patients import list_alternatives
from dxlab.modalities.adapters.reporting import ReportingAdapter
from dxlab.modalities.labelled import Labelled
from dxlab.services.loading import correct_dataset, parse_grouping
from dxlab.utils.errors import format_count, prefix_errors
from dxlab.utils.spreadsheet import to_csv_bytes


def run(options: Namespace) -> None:
    labelled = read_data(options)
    with prefix_errors(options.data):
        counts, grouping = labelled.class_counts, parse_grouping(options.positive, options.merge, options.drop)
        require_classes(list(counts), labelled.target)
        classes = merge_classes(list(counts), grouping)
        task = group_classes(list(counts), grouping, labelled.target) if grouping.positive else classes
        class_names = _resolve_class_names(options.class_names, task, labelled)
    dataset = labelled.build_dataset(task)
    dataset = replace(dataset, class_titles=tuple(class_names.values()) or dataset.class_titles)
    dataset = correct_dataset(apply_feature_labels(dataset, options.feature_label), options.corrections, labelled)
    findings, kept = dataset.findings, labelled.values.isin([name for each in classes for name in each])
    adapter = ReportingAdapter.get(labelled.schema.modality)
    if options.export:
        write_output(
            options.export,
            to_csv_bytes(adapter.tabulate_reading(labelled)),
            options.data,
            options.labels,
            options.corrections,
        )
    summary, rivals = labelled.patient_grouping, list_alternatives(labelled.search, labelled.selection)
    report: dict[str, Any] = {
        "samples": int(kept.sum()),
        "patients": len(pd.unique(labelled.groups[kept])),
        "grouping": asdict(summary) | {"rivals": [asdict(rival) for rival in rivals]},
        "target": labelled.target,
        "classes": {join_class_names(members): sum(map(counts.__getitem__, members)) for members in classes},
        "features": {feature.name: feature.kind for feature in labelled.schema.features},
        "findings": [finding.to_json() for finding in findings],
    }
    if dataset.corrected_labels is not None:
        labels = dataset.corrected_labels
        corrected = {name: int((labels == label).sum()) for label, name in enumerate(dataset.classes)}
        report["patients"] = len(pd.unique(dataset.patients[labels >= 0]))
        report |= {"samples": sum(corrected.values()), "classes": corrected, "original_classes": report["classes"]}
    if class_names:
        report["class_names"] = class_names
    report |= adapter.serialize_reading(labelled)
    if options.json:
        print(json.dumps(report, indent=1))
        return
    noun = "inferred groups" if summary.method == "inferred" else "patients"
    print(f"{report['samples']:,} samples of {report['patients']:,} {noun}. {summary.evidence}")
    for rival in rivals:
        option = "no --patient" if rival.key is None else shlex.join(["--patient", rival.key])
        print(f"    With {option}: {format_count(rival.group_count, 'group')}. {rival.evidence}")
    print(f"Target '{labelled.target}': " + ", ".join(f"{n:,} of '{c}'" for c, n in report["classes"].items()))
    if "original_classes" in report:
        print("Before the corrections: " + ", ".join(f"{n:,} of '{c}'" for c, n in report["original_classes"].items()))
    if class_names:
        print("Class names: " + ", ".join(f"'{name}' is {title}" for name, title in class_names.items()))
    for line in adapter.describe_reading(labelled):
        print(line)
    print("\n".join(map(format_finding, findings)) or "No findings.")


def _resolve_class_names(class_names: str | None, classes: list[tuple[str, ...]], labelled: Labelled) -> dict[str, str]:
    """Return each class's display name; empty without `--class-names`."""
    if not class_names:
        return {}
    names = [join_class_names(members) for members in classes]
    defaults = [get_default_title(name, labelled.target) for name in names]
    titles = resolve_class_titles(class_names, names, defaults, label_values(labelled.values.categories, classes))
    return dict(zip(names, titles, strict=True))
