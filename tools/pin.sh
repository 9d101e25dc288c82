#!/bin/sh
# Regenerates the pinned requirements from pyproject.toml. Needs uv; pass --upgrade to move the pins.
set -eu
cd "$(dirname "$0")/.."
compile() { uv pip compile --quiet --universal --python-version 3.11 --no-annotate --override tools/overrides.txt --custom-compile-command tools/pin.sh "$@"; }
compile pyproject.toml --output-file requirements.txt "$@"
compile pyproject.toml --extra dev --constraint requirements.txt --output-file requirements-dev.txt "$@"
echo "-e ." >> requirements.txt
