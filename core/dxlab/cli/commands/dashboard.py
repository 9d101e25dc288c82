"""dxlab, with no command: the same as `streamlit run app.py`."""

import os
import subprocess
import sys
from argparse import Namespace
from pathlib import Path

from dxlab.utils.errors import require_range


def get_app_path() -> Path:
    package = Path(__file__).resolve().parents[2]
    in_wheel = package / "dashboard" / "app.py"
    return in_wheel if in_wheel.exists() else package.parents[1] / "app.py"


def run(options: Namespace, *streamlit_options: str) -> None:
    # -P keeps the working directory off the import path, where a file named app.py or numpy.py would be run.
    command = [sys.executable, "-P", "-m", "streamlit", "run", str(get_app_path()), *streamlit_options]
    if options.port is not None:
        require_range("--port", options.port, 1, 65535)
        command += ["--server.port", str(options.port)]
    if options.workspace:
        os.environ["DXLAB_WORKSPACE"] = str(Path(options.workspace).expanduser().resolve())
    if os.name == "nt":  # Windows cannot replace a process
        raise SystemExit(subprocess.call(command))
    os.execv(sys.executable, command)
