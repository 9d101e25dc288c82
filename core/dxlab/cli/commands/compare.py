"""dxlab compare"""

import json
from argparse import Namespace

from dxlab.models.registry import AUTO
from dxlab.reporting.exhibits.comparison import build_comparison_exhibits
from dxlab.results.model_comparison import compare
from dxlab.services.study import open_study
from dxlab.utils.errors import InputError


def run(options: Namespace) -> None:
    models = [name.strip().lower() for name in options.models.split(",")] if options.models else [AUTO]
    if len(models) > 2:
        raise InputError(f"--models takes one name or two; received {len(models)}.")
    second = open_study(options.second) if options.second else None
    if len(models) == 1:
        models = models * 2 if second else [AUTO, *models]
    comparison = compare(open_study(options.first), second, models=(models[0], models[1]))
    if options.json:
        print(json.dumps(comparison.to_json(), indent=1))
        return
    exhibit = build_comparison_exhibits(comparison, "", "")[0]
    assert exhibit.table is not None
    print(f"{exhibit.table.to_string(index=False)}\n\n{comparison.describe_result()} {comparison.note}".strip())
