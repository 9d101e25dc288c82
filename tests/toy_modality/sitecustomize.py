"""Registers the package `signals` in every process that has this directory on its path, including workers."""

from pathlib import Path

import dxlab.modalities

dxlab.modalities.__path__.append(str(Path(__file__).parent))
