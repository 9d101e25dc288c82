"""dxlab combine"""

import json
from argparse import Namespace

import pandas as pd

from dxlab.cli.commands.shared import print_note, show_progress_bar
from dxlab.combination.calculator import CAUTION, chain_results
from dxlab.services.combining import Panel, combine
from dxlab.services.study import Study, open_study
from dxlab.utils.errors import InputError, format_list, require_range

_RESULTS = {"positive": True, "negative": False, "none": None}
_format_float = "{:.3f}".format


def run(options: Namespace) -> None:
    studies = [open_study(folder) for folder in options.studies]
    if options.results:
        _print_chained_results(studies, options)
        return
    if obstacle := Panel(studies).cohort.incompatibility:
        raise InputError(f"{obstacle} --results and --prevalence combine one person's results without a score.")
    for value in (*(options.screen or ()), options.prevalence or 0):
        require_range("A threshold or a prevalence", value, 0, 1)
    with show_progress_bar("Training on common folds") as show:
        combination = combine(studies, out=options.out, on_progress=show)
    report = combination.to_json()
    tables = [pd.DataFrame(combination.rows).set_index("test")[["patients", "auc", "auc_low", "auc_high"]]]
    if options.screen:
        tables.append(combination.in_sequence(0, 1, options.screen, options.prevalence or combination.pool.prevalence))
        report["sequence"] = tables[-1].reset_index().to_dict("records")
    for note in combination.notes:
        print_note(note)
    printed = [
        *(table.rename_axis(None).to_string(float_format=_format_float) for table in tables),
        combination.verdict(),
    ]
    print(json.dumps(report, indent=1) if options.json else "\n\n".join(printed))


def _print_chained_results(studies: list[Study], options: Namespace) -> None:
    words = [word.strip().lower() for word in options.results.split(",")]
    if set(words) - _RESULTS.keys() or options.prevalence is None:
        raise InputError(f"--results takes {format_list(_RESULTS)} for each study, and needs --prevalence.")
    table = chain_results(studies, [_RESULTS[word] for word in words], options.prevalence)
    report = json.dumps({"steps": table.to_dict("records"), "caution": CAUTION}, indent=1)
    print(report if options.json else f"{table.to_string(index=False, float_format=_format_float)}\n\n{CAUTION}")
