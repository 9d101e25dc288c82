"""The options that say how to read the data."""

import argparse

from dxlab.io.tables.read_options import DECIMALS, SAMPLES_IN, SEPARATORS


def add_data_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help="a table, which may be zipped; or a folder or zip of images")
    roles = parser.add_argument_group("roles")
    roles.add_argument(
        "--target", metavar="COLUMN", help="the column, or the part of image paths, to predict (default: proposed)"
    )
    roles.add_argument("--positive", metavar="CLASS[,CLASS]", help="the classes to detect")
    roles.add_argument("--merge", metavar="CLASS,CLASS", action="append", help="make them one class; repeatable")
    roles.add_argument("--drop", metavar="CLASS[,CLASS]", action="append", help="leave their samples out; repeatable")
    roles.add_argument("--class-names", metavar="CLASS=NAME[,...]", help="display names, such as 1=healthy,2=cancer")
    roles.add_argument(
        "--patient",
        metavar="COLUMN",
        help="the column, or the part of image paths, that says whose sample it is; or 'row order' or 'none' "
        "(default: found from the data)",
    )
    roles.add_argument("--ignore", metavar="COLUMN", action="append", default=[], help="not a feature; repeatable")
    roles.add_argument("--features", metavar="A,B", action="append", default=[], help="use these columns alone")
    roles.add_argument(
        "--feature-label",
        metavar="'COLUMN=LABEL [UNIT]'",
        action="append",
        help="a feature's display name and unit; repeatable",
    )
    roles.add_argument(
        "--keep",
        metavar="COLUMN",
        action="append",
        default=[],
        help="a feature, though it looks like an id or a leak; for images, a clinical column of --labels",
    )
    for name, effect in {"include": "keep only", "exclude": "drop"}.items():
        about = f"{effect} the samples with these values; repeatable"
        roles.add_argument(f"--{name}", metavar="COLUMN=V1,V2", action="append", default=[], help=about)
    roles.add_argument(
        "--labels", metavar="LABELS.csv", help="a second table, of the samples' ids or file names and their classes"
    )
    roles.add_argument(
        "--sample-unit",
        choices=("image", "patient"),
        default="image",
        help="patient: a patient's frames, views or cells form one sample",
    )
    roles.add_argument(
        "--corrections", metavar="FILE", help="a table of sample and label, for training; an empty label excludes"
    )
    roles.add_argument("--labels-sheet", metavar="NAME", help="its sheet; with no --labels, a sheet of DATA")
    roles.add_argument("--patient-pattern", metavar="PATTERN", help="where names hold the patient: PAC_{patient}_*")
    roles.add_argument("--split", metavar="PART", help="the part of image paths that says train or test: 'directory 1'")
    roles.add_argument(
        "--copies",
        choices=("together", "drop", "apart"),
        default="together",
        help="keep duplicates in one fold (default), keep the first only, or treat them as unrelated",
    )
    roles.add_argument("--conflicts", choices=("keep", "drop"), help="samples and patients filed under two classes")
    roles.add_argument("--channel-names", metavar="A,B,C", help="a name for each of the images' channels, in order")
    add_read_options(parser)


def add_read_options(parser: argparse.ArgumentParser) -> None:
    reading = parser.add_argument_group("reading a table", "Each is found from the file, unless it is given.")
    reading.add_argument("--sheet", metavar="NAME", help="the workbook's sheet, or the table's name in a zip")
    reading.add_argument("--separator", choices=SEPARATORS, help="between the cells")
    reading.add_argument("--decimal", choices=DECIMALS, help="the decimal mark")
    reading.add_argument("--encoding", metavar="NAME", help="such as cp1251 or shift_jis")
    reading.add_argument("--header-row", type=int, metavar="N", help="counted from 1; 0 is no header")
    reading.add_argument("--samples-in", choices=SAMPLES_IN, help="omics tables often have them in columns")
    reading.add_argument(
        "--no-reshape", dest="reshape", action="store_const", const=False, help="a row is a sample, and a cell a value"
    )
    reading.add_argument("--pivot", metavar="COLUMN", help="names the analytes, in a table with a row for each")
    reading.add_argument(
        "--missing", metavar="[COLUMN=]VALUE", action="append", help="marks a missing value, as -999 may; repeatable"
    )
    reading.add_argument(
        "--as-number", metavar="COLUMN", action="append", help="its words are missing values; repeatable"
    )
    reading.add_argument("--as-category", metavar="COLUMN", action="append", help="its numbers are codes; repeatable")
