"""dxlab predict"""

import json
from argparse import Namespace
from pathlib import Path

import pandas as pd

from dxlab.cli.commands.shared import parse_read_options, print_note, write_output
from dxlab.datasets.sample_filter import SampleFilter
from dxlab.export.bundle import load_model
from dxlab.export.model import Model
from dxlab.inference.external_validation import Validation
from dxlab.inference.ground_truth import propose_target
from dxlab.inference.patient_predictions import aggregate_by_patient
from dxlab.inference.prediction_batch import PredictionBatch
from dxlab.metrics.scores import TITLES, format_estimate
from dxlab.utils.errors import InputError, format_count, prefix_errors
from dxlab.utils.spreadsheet import to_csv_bytes, to_excel_bytes


def run(options: Namespace) -> None:
    model = _open_model(Path(options.model), is_exported=bool(options.recalibrate))
    batch = model.predict_batch(
        options.data,
        labels=options.labels,
        labels_sheet=options.labels_sheet,
        prevalence=options.prevalence,
        **parse_read_options(options).get_overrides(),
    )
    for note in batch.notes:
        print_note(note)
    validation, inputs = _validate_batch(model, batch, options), (options.data, options.model, options.labels)
    recalibration = validation.recalibration if validation and options.recalibrate else None
    patients = aggregate_by_patient(model, batch, options.patient) if options.patient_out else None
    _write_table(options.out, batch.table, *inputs)
    print_note(f"Wrote {format_count(len(batch), 'prediction')} to {options.out}, decided {model.describe_rule()}")
    if patients:
        _write_table(options.patient_out, patients.table, *inputs, options.out)
        count = format_count(len(patients.table), model.schema.modality.terms.patient)
        print_note(f"Wrote {count} to {options.patient_out}. {patients.note}")
    if validation and options.json:
        print(json.dumps(validation.to_json(), indent=1))
    elif validation:
        scores = [f"{title:<12} {format_estimate(name, validation.scores[name])}" for name, title in TITLES.items()]
        findings = [validation.describe_calibration(), validation.describe_shift(), *validation.warnings]
        write = print_note if options.out.startswith("/dev/") else print  # stdout may hold the predictions
        write("\n".join(["", validation.describe_performance(), *scores, *findings, *validation.notes]))
    if validation and Path(options.model).is_dir() and not options.no_save:
        _save_with_study(Path(options.model), validation)
    if recalibration:
        write_output(options.recalibrate, recalibration.model.to_bytes(), *inputs, options.out)
        print_note(f"Wrote the recalibrated model to {options.recalibrate}")
        if recalibration.model.members_with_rows:
            print_note("Like the bundle that it was made from, it holds training rows. Treat it as patient data.")


def _save_with_study(path: Path, validation: Validation) -> None:
    from dxlab.services.study import open_study
    from dxlab.services.validating import save_validation

    try:
        save_validation(open_study(path), validation)
    except InputError as error:  # the predictions are written already
        print_note(f"The validation is not saved with the study. {error}")
    else:
        print_note("Saved the validation with the study, for its report and manuscript; --no-save skips that.")


def _write_table(path: str, table: pd.DataFrame, *protected_paths: str | None) -> None:
    write_output(path, (to_excel_bytes if path.lower().endswith(".xlsx") else to_csv_bytes)(table), *protected_paths)


def _open_model(path: Path, *, is_exported: bool) -> Model:
    if not path.is_dir():
        return load_model(path)
    from dxlab.services.exporting import Export
    from dxlab.services.study import open_study

    return Export(open_study(path)).build_model() if is_exported else open_study(path).model()


def _validate_batch(model: Model, batch: PredictionBatch, options: Namespace) -> Validation | None:
    """Validate `batch` if it has labels. Errors are raised only if `options` request a validation."""
    labels = None if model.schema.takes_side_table else options.labels
    is_requested = any(
        [
            options.target,
            options.positive,
            labels,
            options.json,
            options.recalibrate,
            *options.include,
            *options.exclude,
        ]
    )
    if not is_requested and propose_target(batch.extras, model) is None:
        return None
    positive = (options.positive,) if options.positive else ()
    try:
        with prefix_errors(options.data):
            return Validation.from_batch(
                model,
                batch,
                target=options.target,
                patient=options.patient,
                positive=positive,
                patient_pattern=options.patient_pattern,
                sample_filter=SampleFilter(tuple(options.include), tuple(options.exclude)),
            )
    except InputError as error:
        if is_requested:
            raise
        print_note(f"Not validated. {error}")
        return None
