"""The machine's NVIDIA GPUs, as `nvidia-smi` reports them. Nothing here imports Keras."""

import os
import subprocess
from dataclasses import dataclass

VISIBLE_GPUS_VARIABLE = "CUDA_VISIBLE_DEVICES"
_FIELDS = "index,uuid,memory.used,memory.total,utilization.gpu,compute_cap,name"
_MIN_BFLOAT16_CAPABILITY = 8.0


@dataclass(frozen=True)
class Gpu:
    """A value that the driver withholds is None."""

    index: str
    uuid: str
    name: str
    used_bytes: float | None
    total_bytes: float | None
    utilisation_percent: float | None
    has_bfloat16: bool


def list_gpus() -> list[Gpu]:
    """Return the GPUs that `CUDA_VISIBLE_DEVICES` allows; empty without a working `nvidia-smi`."""
    command = ["nvidia-smi", f"--query-gpu={_FIELDS}", "--format=csv,noheader,nounits"]
    try:
        lines = subprocess.check_output(command, text=True, timeout=5, stderr=subprocess.DEVNULL).splitlines()
    except (OSError, subprocess.SubprocessError):
        return []
    rows = [[value.strip() for value in line.split(",", 6)] for line in lines]
    gpus = [_parse_gpu(*row) for row in rows if len(row) == 7]
    if (visible := os.environ.get(VISIBLE_GPUS_VARIABLE)) is None:
        return gpus
    keys = [key for key in map(str.strip, visible.split(",")) if key]
    return [gpu for key in keys for gpu in gpus if key == gpu.index or gpu.uuid.startswith(key)]


def _parse_gpu(index: str, uuid: str, used: str, total: str, utilisation: str, capability: str, name: str) -> Gpu:
    def parse_number(text: str, unit: float = 1) -> float | None:
        return float(text) * unit if text.replace(".", "", 1).isdecimal() else None

    has_bfloat16 = (parse_number(capability) or 0) >= _MIN_BFLOAT16_CAPABILITY
    memory = (parse_number(used, 2**20), parse_number(total, 2**20))
    return Gpu(index, uuid, name, *memory, parse_number(utilisation), has_bfloat16)
