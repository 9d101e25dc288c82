#!/bin/sh
# Fails unless requirements.txt resolves, to wheels alone, on each supported Python and platform. Needs uv.
# flyr has no wheel, and is pure Python.
set -eu
cd "$(dirname "$0")/.."
for platform in x86_64-manylinux_2_28 aarch64-manylinux_2_28 aarch64-apple-darwin x86_64-pc-windows-msvc; do
    for version in 3.11 3.12 3.13 3.14; do
        grep -v '^-e' requirements.txt | MACOSX_DEPLOYMENT_TARGET=15.0 uv pip compile - --quiet --only-binary :all: \
            --no-binary flyr \
            --python-version $version --python-platform $platform >/dev/null ||
            { echo "The pins do not resolve for Python $version on $platform." >&2; failed=1; }
    done
done
exit "${failed:-0}"
