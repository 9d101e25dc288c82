"""dxlab report"""

from argparse import Namespace

from dxlab.cli.commands.shared import print_note, write_output
from dxlab.services.study import open_study


def run(options: Namespace) -> None:
    report = open_study(options.study).report(with_patients=options.with_patients)
    write_output(options.out, report.encode(), options.study)
    print_note(f"Wrote {options.out}")
