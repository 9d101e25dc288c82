"""The command line: command dispatch and exit codes."""

import io
import sys
from collections.abc import Sequence
from importlib import import_module

from dxlab.cli.options.parser import build_parser
from dxlab.utils.errors import InputError, describe_failure
from dxlab.utils.faults import translate_faults


def main(arguments: Sequence[str] | None = None) -> int:
    options = build_parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a column's name may be outside the console's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with translate_faults():
            import_module(f"dxlab.cli.commands.{options.command or 'dashboard'}").run(options)
    except (InputError, OSError) as error:
        print(f"dxlab: {error}", file=sys.stderr)
        return 2
    except ModuleNotFoundError as error:
        print(f"dxlab: {describe_failure(error)}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("dxlab: cancelled.", file=sys.stderr)
        return 130
    return 0
