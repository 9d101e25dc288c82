"""dxlab audit"""

import json
from argparse import Namespace

from dxlab.cli.commands.shared import format_finding, print_note, show_progress_bar
from dxlab.datasets.finding import Finding
from dxlab.services.auditing import audit
from dxlab.services.study import open_study


def run(options: Namespace) -> None:
    study = open_study(options.study)
    with show_progress_bar("Auditing") as show:
        results = audit(
            study,
            shuffles=options.shuffles,
            full=options.full,
            scheduler=options.scheduler,
            on_progress=show,
        )
    for name, reason in results["failures"].items():
        print_note(f"The test '{name}' could not be run. {reason}")
    if options.json:
        print(json.dumps(results, indent=1))
        return
    for finding in results["findings"]:
        print(format_finding(Finding.from_json(finding)))
    print(f"\n{results['verdict']}\nEvery test is in {study.store.report_path}")
