import os
import time
from concurrent.futures import CancelledError, Future

import pytest
from threadpoolctl import threadpool_info

import dxlab
from dxlab.execution.executor import LocalExecutor, LocalPool, get_max_concurrency
from dxlab.execution.status import Status
from dxlab.execution.task import Resources, Task
from dxlab.model_selection.settings import design_study
from dxlab.services.training.runner import FitStage
from tests.services.test_jobs import InProcess
from tests.waiting import wait_until


def test_local_executor_routes_and_aborts_by_gpu_resource():
    cpu_pool = LocalPool(2)
    gpu_pool = LocalPool(1)
    executor = LocalExecutor(cpu_pool, lambda: gpu_pool)
    gpu = Resources(gpu=True)
    gpu_pid = gpu_pool.submit(os.getpid).result(60)
    assert executor.submit_task(Task(os.getpid, (), gpu)).result(60) == gpu_pid
    assert executor.submit(os.getpid).result(60) != gpu_pid
    assert [executor.count_workers(each) for each in (Resources(), gpu)] == [2, 1]

    futures = [executor.submit_task(Task(time.sleep, (600,), each)) for each in (Resources(), gpu)]
    wait_until(lambda: all(future.running() for future in futures))
    executor.abort_tasks(futures)
    assert all(isinstance(future.exception(60), CancelledError) for future in futures)
    cpu_pool.close()
    gpu_pool.close()


def test_local_executor_detects_no_gpu_for_cpu_tasks():
    executor = LocalExecutor(InProcess(), lambda: pytest.fail("get_gpu_pool was called"))
    future = executor.submit(abs, -1)
    executor.abort_tasks([future])
    assert future.result() == 1


@pytest.mark.parametrize(
    ("resources", "expected"), [(Resources(), 16), (Resources(threads=4), 2), (Resources(memory=2.5e11), 3)]
)
def test_max_concurrency_follows_threads_and_memory(resources, expected):
    executor = InProcess()
    executor.workers = 8
    assert get_max_concurrency(resources, executor) == expected


def test_task_raises_thread_limit_in_worker():
    def get_blas_thread_count():
        return max(each["num_threads"] for each in threadpool_info())

    pool = LocalPool(1)
    pool.submit(exec, "import numpy").result(60)
    tasks = [Task(get_blas_thread_count, (), Resources(threads=count)) for count in (2, 1)]
    assert [pool.submit_task(task).result(60) for task in tasks] == [2, 1]
    pool.close()


@pytest.mark.parametrize(
    ("has_gpu", "expected"),
    [(False, ["dinov2_frozen", "logistic", "cnn"]), (True, ["dinov2_frozen", "cnn", "logistic"])],
)
def test_backbone_is_scheduled_first_and_gpu_tasks_do_not_block_the_cpu_workers(
    thermogram_zip, tmp_path, has_gpu, expected
):
    submitted = []

    class Recorder(InProcess):
        def submit_task(self, task):
            submitted.append((task.arguments[3][0].name, task.resources.gpu))
            return Future()

    cpu_pool = Recorder()
    gpu_pool = Recorder() if has_gpu else cpu_pool
    design = design_study(dxlab.load(thermogram_zip), models="cnn,logistic,dinov2_frozen")
    study = dxlab.Study.from_design(design, tmp_path / "study")
    stage = FitStage(study, LocalExecutor(cpu_pool, lambda: gpu_pool), Status(), (0, 1))
    assert list(dict.fromkeys(batch[0].name for _, batch in stage.pending)) == expected
    stage._fill_queue()
    assert submitted.count(("logistic", False)) == (2 * cpu_pool.workers if has_gpu else 0)
    assert stage.get_status().embedded_fraction == 0
