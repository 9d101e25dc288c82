"""A study's copy of its data."""

from functools import lru_cache
from pathlib import Path
from typing import Any

from dxlab.datasets.classes import infer_value_labels
from dxlab.datasets.confounder import Confounder
from dxlab.datasets.corrections import list_corrections, tabulate_corrections
from dxlab.datasets.dataset import EXCLUDED, Dataset
from dxlab.datasets.finding import Finding
from dxlab.datasets.flow import FlowStep
from dxlab.datasets.patient_grouping import PatientGrouping
from dxlab.datasets.schema import parse_schema
from dxlab.storage.store import DatasetStore
from dxlab.utils.files import read_json, read_npz, to_npz_bytes, write_atomically, write_json
from dxlab.utils.serialization import from_record, to_record
from dxlab.utils.spreadsheet import to_csv_bytes

_ARRAYS = ("labels", "samples", "patients")
_OPTIONAL_ARRAYS = ("image_sizes", "matching_strata", "corrected_labels")


def save_dataset(dataset: Dataset, folder: Path) -> None:
    store = DatasetStore(folder)
    arrays = {name: getattr(dataset, name) for name in (*_ARRAYS, "groups")}
    metadata = {f"side_{index}": values for index, values in enumerate(dataset.metadata.values())}
    arrays |= {name: getattr(dataset, name) for name in _OPTIONAL_ARRAYS if getattr(dataset, name) is not None}
    arrays |= {f"strata_{index}": each.strata.codes for index, each in enumerate(dataset.confounders)}
    dataset.schema.save_inputs(dataset.inputs, folder)
    write_atomically(store.arrays_path, to_npz_bytes(arrays | metadata))
    description = {
        "name": dataset.name,
        "target": dataset.target,
        "classes": dataset.classes,
        "class_titles": dataset.class_titles,
        "value_labels": list(dataset.value_labels.items()),
        "schema": dataset.schema.to_json(),
        "side": list(dataset.metadata),
        "filtered": dataset.filtered,
        "origin": dataset.origin,
        "flow": dataset.flow,
        "patient_grouping": dataset.patient_grouping and to_record(dataset.patient_grouping),
        "confounders": [confounder.to_json() for confounder in dataset.confounders],
        "findings": [to_record(finding) for finding in dataset.findings],
    }
    if corrections := list_corrections(dataset):
        write_atomically(store.corrections_path, to_csv_bytes(tabulate_corrections(dataset, corrections)))
    write_json(store.description_path, description)


def _read_value_labels(saved: dict[str, Any]) -> dict[str, int]:
    if "value_labels" in saved:  # since format 7
        return dict(saved["value_labels"])
    dropped = [name for each in saved.get("origin", {}).get("drop", ()) for name in (each, *each.split(","))]
    return dict.fromkeys(dropped, EXCLUDED) | infer_value_labels(saved["classes"])


@lru_cache(maxsize=2)
def load_dataset(folder: Path, study_id: str) -> Dataset:
    """Cached, so that a worker reads it once. `study_id` distinguishes studies that reuse a directory."""
    store = DatasetStore(folder)
    saved, arrays = read_json(store.description_path), read_npz(store.arrays_path)
    schema = parse_schema(saved["schema"])
    dataset = Dataset(
        name=saved["name"],
        target=saved["target"],
        classes=tuple(saved["classes"]),
        class_titles=tuple(saved["class_titles"]),
        value_labels=_read_value_labels(saved),
        schema=schema,
        inputs=schema.load_inputs(folder),
        metadata={name: arrays[f"side_{index}"] for index, name in enumerate(saved["side"])},
        findings=tuple(from_record(Finding, finding) for finding in saved["findings"]),
        filtered=saved.get("filtered", {}),  # format 1 has neither
        flow=tuple(FlowStep(*step) for step in saved.get("flow", ())),
        origin=saved.get("origin", {}),
        patient_grouping=from_record(PatientGrouping, grouping)
        if (grouping := saved.get("patient_grouping"))
        else None,
        duplicate_group_ids=arrays["groups"],
        confounders=tuple(
            Confounder.from_json(each, arrays[f"strata_{index}"])
            for index, each in enumerate(saved.get("confounders", ()))
        ),
        **{name: arrays[name] for name in (*_ARRAYS, *_OPTIONAL_ARRAYS) if name in arrays},
    )
    vars(dataset)["groups"] = arrays["groups"]  # the groups that the folds were assigned from
    return dataset
