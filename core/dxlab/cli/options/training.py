"""The options of dxlab train, and the budget of a search."""

import argparse
import re

from dxlab.cli.options.data import add_data_options
from dxlab.cli.options.recipe import add_recipe_options


def add_train_command(commands: argparse._SubParsersAction) -> argparse.ArgumentParser:
    train = commands.add_parser("train", help="cross-validate models and save a study")
    add_data_options(train)
    add_recipe_options(train)
    validation = train.add_argument_group("validation")
    validation.add_argument("--folds", type=int, metavar="K", help="default: 5")
    validation.add_argument("--repeats", type=int, metavar="R", help="default: 1 to 5, more for small data")
    validation.add_argument("--seed", type=int, default=0, metavar="S", help="default: 0")
    validation.add_argument("--split-by", metavar="COLUMN", help="one fold per value, such as a site or a year")
    validation.add_argument(
        "--adjust-for", metavar="COLUMN", help="train and score within the strata of a confounder, such as a site"
    )
    validation.add_argument(
        "--test-set", metavar="COLUMN=VALUE", help="set these samples aside and score them once; values by commas"
    )
    validation.add_argument("--holdout", action="store_true", help="for images: one 80/10/10 split")
    train.add_argument(
        "--models", metavar="A,B", help="default: all but mlp for a table; a network and three baselines for images"
    )
    train.add_argument("--weights", metavar="download|FOLDER", help="where to get pretrained models' weights")
    train.add_argument("--architecture", metavar="JSON", help='for the model blocks, as in {"filters": [8, 16]}')
    train.add_argument("--epochs", type=int, metavar="N", help="the maximum for each network")
    train.add_argument(
        "--baseline", metavar="A,B", action="append", help="also fit these features alone, and test what the rest add"
    )
    train.add_argument("--grid", action="store_true", help="each model with the preprocessing steps on and off")
    train.add_argument("--select-curve", action="store_true", help="score against the number of features kept")
    tuning = add_budget_options(train)
    tuning.add_argument("--search", choices=("tpe", "random", "grid"), help="default: tpe")
    tuning.add_argument(
        "--range",
        type=_parse_range,
        action="append",
        default=[],
        metavar="MODEL.SETTING=LOW:HIGH",
        help="such as xgboost.max_depth=2:4; repeatable",
    )
    train.add_argument("--out", required=True, metavar="STUDY", help="a new folder")

    return train


def add_budget_options(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    tuning = parser.add_argument_group("tuning")
    tuning.add_argument("--tune", type=int, metavar="TRIALS", help="search each model's hyperparameters, in every fold")
    tuning.add_argument("--tune-minutes", type=float, metavar="M", help="search for this long in all")
    return tuning


def _parse_range(text: str) -> tuple[str, str, list[str]]:
    if match := re.fullmatch(r"(\w+)\.(\w+)\s*=(.+)", text.strip().lower()):
        return match[1], match[2], match[3].split(":")
    raise argparse.ArgumentTypeError(f"'{text}' is no range; write it as in xgboost.max_depth=2:4")
