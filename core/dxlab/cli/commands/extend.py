"""dxlab extend"""

from argparse import Namespace

from dxlab.cli.commands.train import print_cost_estimate, run_study
from dxlab.services.study import open_study


def run(options: Namespace) -> None:
    study, budget = open_study(options.study), (options.tune, options.tune_minutes)
    print_cost_estimate(study.dataset, study.design_extension(*budget).settings, options.scheduler)
    run_study(study.create_extension(options.out, *budget), options.scheduler)
