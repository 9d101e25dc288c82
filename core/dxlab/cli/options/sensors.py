"""The options of dxlab sensors."""

import argparse


def add_sensors_command(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser("sensors", help="score a device with a few temperature sensors in place of a camera")
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("study", nargs="?", metavar="STUDY", help="of thermograms: the score by number of sensors")
    source.add_argument("--simulate", action="store_true", help="detection by a simulated tumour's size and depth")
    parser.add_argument("--sensors", type=int, metavar="N", help="the device's, an even number (default: 24)")
    parser.add_argument("--noise", type=float, metavar="°C", help="a reading's standard deviation (default: 0.1)")
    parser.add_argument("--models", metavar="A,B", help="table models (default: all but mlp)")
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument("--out", metavar="SCORES.csv", help="write the scores")
    parser.add_argument("--plot", metavar="PLOT.html", help="write the chart, in a file that opens offline")
    study = parser.add_argument_group("with a study")
    study.add_argument("--counts", type=_parse_counts, metavar="N,N", help="others to compare (default: 2 to 192)")
    study.add_argument("--export", metavar="READINGS.csv", help="write the device's readings, with patient ids")
    simulation = parser.add_argument_group("with --simulate")
    simulation.add_argument("--specificity", type=float, metavar="SHARE", help="default: 0.9")
    simulation.add_argument("--patients", type=int, metavar="N", help="default: 200")
    simulation.add_argument("--seed", type=int, metavar="S", help="default: 0")


def _parse_counts(text: str) -> list[int]:
    try:
        return [int(part) for part in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"'{text}' is no list of numbers; write it as in 8,24,96") from None
