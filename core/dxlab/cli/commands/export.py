"""dxlab export"""

from argparse import Namespace
from pathlib import Path

from dxlab.cli.commands.shared import print_note, write_output
from dxlab.services.exporting import Export
from dxlab.services.study import open_study
from dxlab.utils.errors import InputError


def run(options: Namespace) -> None:
    study = open_study(options.study)
    export = Export(study, options.model, without_rows=options.without_rows, with_rows=options.with_rows)
    if Path(options.out).resolve() == study.store.report_path:  # the one study file that an output may replace
        raise InputError(f"'{options.out}' is the study's report. Choose another name for the output.")
    format = options.format or ("onnx" if options.out.lower().endswith(".onnx") else "bundle")
    write_output(options.out, export.to_bytes(format), options.study)
    if format == "onnx":
        print_note(export.check_onnx().describe_result())
    if format == "native":
        print_note(
            "Native files lack the preprocessing and the calibration; README.txt in the zip says how to get both."
        )
    elif warning := export.describe_privacy_risk():
        print_note(f"{warning} --without-rows leaves those models out.")
    for note in filter(None, [export.describe_substitution(), export.describe_withheld()]):
        print_note(note)
    print_note(f"Wrote {options.out}")
