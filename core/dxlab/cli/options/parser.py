"""The commands, and their own options."""

import argparse

from dxlab.cli.options.data import add_data_options, add_read_options
from dxlab.cli.options.sensors import add_sensors_command
from dxlab.cli.options.training import add_budget_options, add_train_command


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="dxlab", description="Train diagnostic classifiers. With no command, start the dashboard."
    )
    parser.add_argument("--port", type=int, metavar="N", help="the dashboard's port (default: 8501)")
    parser.add_argument("--workspace", metavar="FOLDER", help="where the dashboard keeps its studies")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")

    check = commands.add_parser("check", help="say how the data is understood, and what is wrong with it")
    add_data_options(check)
    check.add_argument("--json", action="store_true", help="print JSON")
    check.add_argument("--export", metavar="CLEAN.csv", help="write the table as it was understood")

    train = add_train_command(commands)
    resume = commands.add_parser("resume", help="finish a study that stopped, or rebuild its damaged files")
    resume.add_argument("study", metavar="STUDY")
    resume.add_argument(
        "--without",
        action="append",
        default=[],
        metavar="MODEL",
        help="leave out a model that the memory cannot hold; repeatable",
    )

    extend = commands.add_parser("extend", help="continue a study's hyperparameter searches, in a new study")
    extend.add_argument("study", metavar="STUDY")
    add_budget_options(extend)
    extend.add_argument("--out", required=True, metavar="STUDY", help="a new folder")

    audit = commands.add_parser("audit", help="test whether a study's score is due to chance or a confounder")
    audit.add_argument("study", metavar="STUDY")
    audit.add_argument("--json", action="store_true", help="print JSON")
    audit.add_argument(
        "--shuffles", type=int, metavar="N", help="runs on permuted labels (default: until it is settled)"
    )
    audit.add_argument(
        "--full", action="store_true", help="train networks and searches again too, which can take hours"
    )

    for job in (train, resume, extend, audit):
        job.add_argument(
            "--scheduler", metavar="ADDRESS", help="run on a Dask cluster: tls://HOST:PORT, or its scheduler file"
        )

    report = commands.add_parser("report", help="write a study's report")
    report.add_argument("study", metavar="STUDY")
    report.add_argument("--with-patients", action="store_true", help="add their ids, predictions and a few images")
    report.add_argument("--out", required=True, metavar="REPORT.html")

    commands.add_parser("examples", help="compute the finished example studies that the dashboard offers")
    _add_paper_commands(commands)
    _add_predict(commands)
    _add_export(commands)
    _add_combine(commands)
    add_sensors_command(commands)
    _add_sharing(commands)
    return parser


def _add_paper_commands(commands: argparse._SubParsersAction) -> None:
    manuscript = commands.add_parser("manuscript", help="write a paper's Word file, figures, tables and checklists")
    manuscript.add_argument("study", metavar="STUDY")
    manuscript.add_argument("--out", required=True, metavar="DIRECTORY", help="a new or empty folder")
    compare = commands.add_parser("compare", help="test the paired difference of two models, or of two studies")
    compare.add_argument("first", metavar="STUDY")
    compare.add_argument("second", nargs="?", metavar="OTHER_STUDY", help="of the same patients")
    compare.add_argument("--models", metavar="A,B", help="default: auto")
    compare.add_argument("--json", action="store_true", help="print JSON")


def _add_predict(commands: argparse._SubParsersAction) -> None:
    predict = commands.add_parser("predict", help="score new samples with a saved model, and validate it on labels")
    predict.add_argument("model", metavar="MODEL.zip", help="or a study, which also knows its patients' ids")
    predict.add_argument("data", metavar="DATA")
    add_read_options(predict)
    predict.add_argument("--out", required=True, metavar="PREDICTIONS.csv", help="or .xlsx")
    predict.add_argument("--patient-out", metavar="PATIENTS.csv", help="also write one row for each patient or donor")
    about = "add `risk`, the probability where this fraction is positive, as 0.02"
    predict.add_argument("--prevalence", type=float, metavar="P", help=about)
    labels = predict.add_argument_group("external validation")
    labels.add_argument("--target", metavar="COLUMN", help="the true classes (default: the column of training's name)")
    labels.add_argument("--positive", metavar="CLASS[,CLASS]", help="where the file spells its classes otherwise")
    labels.add_argument("--patient", metavar="COLUMN", help="default: proposed")
    labels.add_argument("--labels", metavar="LABELS.csv", help="a second table, of ids or file names and classes")
    labels.add_argument("--labels-sheet", metavar="NAME", help="its sheet; with no --labels, a sheet of DATA")
    labels.add_argument("--patient-pattern", metavar="PATTERN", help="where names hold the patient: PAC_{patient}_*")
    for name, effect in {"include": "validate only on", "exclude": "leave out"}.items():
        about = f"{effect} the samples with these values; repeatable"
        labels.add_argument(f"--{name}", metavar="COLUMN=V1,V2", action="append", default=[], help=about)
    labels.add_argument("--no-save", action="store_true", help="with a study as the model, do not save it there")
    labels.add_argument("--json", action="store_true", help="print the validation as JSON")
    labels.add_argument("--recalibrate", metavar="NEW.zip", help="also write the model, recalibrated for this site")


def _add_combine(commands: argparse._SubParsersAction) -> None:
    combine = commands.add_parser("combine", help="score several tests together")
    combine.add_argument("studies", nargs="+", metavar="STUDY")
    combine.add_argument("--out", metavar="FOLDER", help="for the studies on common folds (default: the workspace)")
    about = "screen with the first study and confirm with the second, at these thresholds"
    combine.add_argument("--screen", type=float, nargs=2, metavar=("FIRST", "SECOND"), help=about)
    combine.add_argument("--prevalence", type=float, metavar="P", help="from 0 to 1")
    about = "one person's results, as in positive,negative,none: for studies that share no patients"
    combine.add_argument("--results", metavar="A,B", help=about)
    combine.add_argument("--json", action="store_true", help="print JSON")


def _add_sharing(commands: argparse._SubParsersAction) -> None:
    serve = commands.add_parser("serve", help="serve the dashboard to partners, behind a login")
    serve.add_argument("--address", default="0.0.0.0", help="where to listen (default: every interface)")
    serve.add_argument("--port", type=int, default=argparse.SUPPRESS, metavar="N", help="default: 8501")
    serve.add_argument("--workspace", default=argparse.SUPPRESS, metavar="FOLDER", help="where studies are kept")
    serve.add_argument("--tls", nargs=2, metavar=("CERTIFICATE", "KEY"), help="serve HTTPS with these PEM files")
    serve.add_argument(
        "--trusted-proxy",
        action="append",
        default=[],
        metavar="ADDRESS",
        help="accept X-Forwarded-For from this IP address or network; repeatable (default: 127.0.0.1)",
    )
    publish = commands.add_parser("publish", help="let a shared server's visitors read a study")
    publish.add_argument("study", metavar="STUDY", help="a folder in the workspace")
    publish.add_argument("--undo", action="store_true", help="make it private again")


def _add_export(commands: argparse._SubParsersAction) -> None:
    export = commands.add_parser("export", help="write a study's model as a bundle, as ONNX or as native files")
    export.add_argument("study", metavar="STUDY")
    export.add_argument("--model", default="auto", metavar="M", help="default: auto")
    export.add_argument(
        "--format", choices=("bundle", "onnx", "native"), help="default: onnx for a name in .onnx, and else bundle"
    )
    export.add_argument(
        "--with-rows", action="store_true", help="keep the members of auto or best that embed training rows"
    )
    export.add_argument(
        "--without-rows", action="store_true", help="export auto in place of a named model that embeds training rows"
    )
    export.add_argument("--out", required=True, metavar="FILE")
