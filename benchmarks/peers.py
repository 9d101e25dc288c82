"""Other tools, each in an environment of its own under .peers. PyCaret needs Python 3.11."""

import subprocess
import venv

from benchmarks.timing import ROOT

PACKAGES = {
    "autogluon": ["autogluon.tabular[lightgbm,catboost,xgboost]==1.6.3", "torch==2.13.0"],
    "pycaret": ["pycaret==3.3.2", "xgboost-cpu", "catboost"],
    "flaml": ["flaml[automl]==2.8.*"],
    "libraries": ["scikit-learn", "xgboost-cpu", "lightgbm", "catboost", "hyperopt", "optuna"],
    "timm": ["timm", "transformers", "scikit-learn"],
}


def ensure_peer_python(name):
    """Installs the peer the first time."""
    folder = ROOT / ".peers" / name
    python = folder / "bin" / "python"
    if not (folder / "ready").exists():
        venv.create(folder, with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "-q", *PACKAGES[name]], check=True)
        (folder / "ready").touch()
    return python
