"""dxlab publish"""

from argparse import Namespace

from dxlab.cli.commands.shared import print_note
from dxlab.services.publishing import set_published
from dxlab.services.study import open_study


def run(options: Namespace) -> None:
    study = open_study(options.study)
    set_published(study, not options.undo)
    print_note(
        f"'{study.name}' is private." if options.undo else f"Visitors can now read '{study.name}' and its patient data."
    )
