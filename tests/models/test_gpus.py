"""Finding GPUs and assigning workers to them, with a mock of `nvidia-smi`."""

import os
import subprocess
import threading

import pytest

from dxlab.execution.executor import LocalPool
from dxlab.models.neural.backend import Device
from dxlab.models.neural.devices import describe_unusable_gpu, plan_gpu_workers
from dxlab.models.neural.gpus import VISIBLE_GPUS_VARIABLE, list_gpus
from dxlab.utils.faults import WorkerLost, classify_fault

TWO_GPUS = "0, GPU-aaa, 1, 81559, 37, 9.0, NVIDIA H100, PCIe\n1, GPU-bbb, 2, 8192, 0, 7.5, Tesla T4\n"


@pytest.fixture
def read_gpus(monkeypatch):
    def read_output(output, visible=None):
        monkeypatch.setattr(subprocess, "check_output", lambda *arguments, **options: output)
        monkeypatch.delenv(VISIBLE_GPUS_VARIABLE, raising=False)
        if visible is not None:
            monkeypatch.setenv(VISIBLE_GPUS_VARIABLE, visible)
        return list_gpus()

    return read_output


def test_gpu_fields_are_parsed(read_gpus):
    first, second = read_gpus(TWO_GPUS)
    assert (first.name, first.used_bytes, first.utilisation_percent) == ("NVIDIA H100, PCIe", 2**20, 37)
    assert first.has_bfloat16 and not second.has_bfloat16


def test_withheld_values_are_none(read_gpus):
    (gpu,) = read_gpus("0, GPU-aaa, [N/A], [Insufficient Permissions], N/A, 8.0, A100")
    assert (gpu.used_bytes, gpu.total_bytes, gpu.utilisation_percent) == (None, None, None)
    assert len(plan_gpu_workers([gpu], 64, 1e12)) == 1
    assert read_gpus("No devices were found") == read_gpus("") == []


@pytest.mark.parametrize(("visible", "expected"), [("1", ["1"]), ("GPU-bb,0", ["1", "0"]), ("", []), ("-1", [])])
def test_hidden_gpus_are_not_listed(read_gpus, visible, expected):
    assert [gpu.index for gpu in read_gpus(TWO_GPUS, visible)] == expected


@pytest.mark.parametrize(("cores", "memory", "expected"), [(32, 1e12, "abaaa"), (8, 1e12, "aba"), (32, 8e9, "ab")])
def test_every_gpu_gets_workers_within_its_memory_and_the_hosts(read_gpus, cores, memory, expected):
    environments = plan_gpu_workers(read_gpus(TWO_GPUS), cores, memory)
    assert "".join(each[VISIBLE_GPUS_VARIABLE][-1] for each in environments) == expected


def test_each_worker_sees_only_its_gpu(tmp_path):
    def wait_for_both_workers():
        (tmp_path / os.environ[VISIBLE_GPUS_VARIABLE]).touch()
        for _ in range(600):
            if len(list(tmp_path.glob("GPU-*"))) == 2:
                return os.environ[VISIBLE_GPUS_VARIABLE]
            threading.Event().wait(0.05)

    pool = LocalPool(2, environments=[{VISIBLE_GPUS_VARIABLE: name} for name in ("GPU-a", "GPU-b")])
    futures = [pool.submit(wait_for_both_workers) for _ in range(2)]
    assert {future.result(60) for future in futures} == {"GPU-a", "GPU-b"}
    pool.close()


def test_unusable_gpu_names_what_to_install(read_gpus, monkeypatch):
    monkeypatch.setattr("sys.platform", "linux")
    gpus = read_gpus(TWO_GPUS)
    assert 'pip install "jax[cuda]"' in describe_unusable_gpu(Device("CPU", "JAX", False), gpus)
    assert ".[gpu]" in describe_unusable_gpu(Device("CPU", "TensorFlow", False), gpus)
    assert (
        describe_unusable_gpu(Device("H100", "JAX", True), gpus)
        == describe_unusable_gpu(Device("CPU", "JAX", False), [])
        == ""
    )


@pytest.mark.parametrize("message", ["RESOURCE_EXHAUSTED: failed", "ResourceExhaustedError: OOM", "CUDA out of memory"])
def test_gpu_memory_error_lowers_the_concurrency(message):
    assert isinstance(classify_fault(message), WorkerLost)
