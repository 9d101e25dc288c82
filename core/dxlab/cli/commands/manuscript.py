"""dxlab manuscript"""

from argparse import Namespace

from dxlab.cli.commands.shared import print_note
from dxlab.services.study import open_study


def run(options: Namespace) -> None:
    document, *others = open_study(options.study).write_manuscript(options.out)
    print_note(f"Wrote {document}, and {len(others)} files in figures/ and tables/")
