"""dxlab sensors"""

import json
from argparse import Namespace
from typing import Any

from plotly.io import templates

from dxlab.cli.commands.shared import show_progress_bar, write_output
from dxlab.sensors.curve import Curve
from dxlab.sensors.detection import Detection
from dxlab.sensors.readings import Device, sensor_table
from dxlab.services.study import open_study
from dxlab.utils.errors import InputError
from dxlab.utils.spreadsheet import to_csv_bytes

_SIMULATION = ("specificity", "patients", "seed")


def run(options: Namespace) -> None:
    def get_given_options(*names: str) -> dict[str, Any]:
        return {name: getattr(options, name) for name in names if getattr(options, name) is not None}

    for name in get_given_options("counts", "export") if options.simulate else get_given_options(*_SIMULATION):
        raise InputError(f"--{name} goes with {'a study' if options.simulate else '--simulate'}. Leave it out.")
    device = Device(**get_given_options("sensors", "noise"))
    sweep: Curve | Detection
    if options.simulate:
        sweep = Detection(device, **get_given_options(*_SIMULATION, "models"))
    else:
        study = open_study(options.study)
        sweep = Curve(study, device, **get_given_options("counts", "models"))
        if options.export:
            table = sensor_table(study.dataset, **vars(device), seed=study.settings.seed)
            write_output(options.export, to_csv_bytes(table), options.study)
    with show_progress_bar("Scoring") as show:
        sweep.run(show)
    if options.out:
        write_output(options.out, to_csv_bytes(sweep.to_frame()), options.study)
    if options.plot:
        figure = sweep.plot_results().update_layout(template=templates["plotly_white"])
        write_output(options.plot, figure.to_html().encode(), options.study)
    if options.json:
        scores = json.loads(sweep.to_frame().to_json(orient="records"))
        print(json.dumps({"verdict": sweep.describe_result(), **vars(device), "scores": scores}, indent=1))
    else:
        print(f"{sweep.format_table().to_string(index=False)}\n\n{sweep.describe_result()}")
