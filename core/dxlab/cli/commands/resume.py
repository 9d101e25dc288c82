"""dxlab resume"""

from argparse import Namespace

from dxlab.cli.commands.train import run_study
from dxlab.services.study import open_study


def run(options: Namespace) -> None:
    run_study(open_study(options.study), options.scheduler, options.without)
