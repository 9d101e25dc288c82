from collections import Counter
from pathlib import Path

import pytest

import dxlab
from dxlab.auditing.context import AuditOptions
from dxlab.execution.executor import LocalPool, as_job, get_shared_pool
from dxlab.execution.fair_queue import IDLE, INTERACTIVE, JOB, FairQueue
from dxlab.models.neural.weights import get_weights_path
from dxlab.services.auditing import AuditJob
from dxlab.services.study_list import is_own
from dxlab.services.training.job import TrainingJob
from dxlab.utils.workspace import get_owner_workspace, get_workspace, use_workspace
from tests.services.test_jobs import InProcess, create_study
from tests.waiting import wait_until

ANN, BOB = Path("ann"), Path("bob")


class OneWorker:
    """On a clock of its own. A task is its workspace, its seconds and a number."""

    def __init__(self):
        self.now, self.queue = 0.0, FairQueue(lambda: self.now)

    def add_tasks(self, whose, seconds, count, priority=JOB):
        for number in range(count):
            self.queue.add_task((whose, seconds, number), whose, priority)

    def run_tasks(self, seconds):
        used, end = Counter(), self.now + seconds
        while self.now < end and (task := self.queue.take_task()):
            self.now += task[1]
            used[task[0]] += task[1]
            self.queue.finish_task(task)
        return used


def test_queue_shares_time_equally_regardless_of_task_length_and_arrival():
    worker = OneWorker()
    worker.add_tasks(ANN, 10, 1000)
    assert worker.run_tasks(500) == {ANN: 500}
    worker.add_tasks(BOB, 1, 1000)
    assert worker.run_tasks(200) == {ANN: 100, BOB: 100}


def test_simultaneously_idle_workers_are_distributed_among_users():
    worker = OneWorker()
    worker.add_tasks(ANN, 10, 9)
    worker.add_tasks(BOB, 10, 9)
    assert Counter(worker.queue.take_task()[0] for _ in range(4)) == {ANN: 2, BOB: 2}


def test_interactive_task_has_priority_over_queued_fits():
    worker = OneWorker()
    worker.add_tasks(ANN, 10, 9)
    worker.add_tasks(BOB, 10, 9)
    worker.run_tasks(10)
    worker.add_tasks(ANN, 1, 1, INTERACTIVE)
    assert worker.run_tasks(1) == {ANN: 1}


def test_interactive_task_runs_while_fits_occupy_every_worker():
    pool = LocalPool(1, has_spare=True)
    with as_job():
        endless, queued = pool.submit(exec, "import time; time.sleep(600)"), pool.submit(abs, -1)
    wait_until(endless.running)
    assert pool.submit(abs, -2).result(timeout=120) == 2
    assert not endless.done() and not queued.running() and not queued.done()
    pool.close()


def test_worker_uses_user_workspace_and_owner_weights_directory(tmp_path):
    with use_workspace(tmp_path / "visitor"):
        tasks = [
            get_shared_pool().submit(*call)
            for call in ((get_workspace,), (get_owner_workspace,), (get_weights_path, "dinov2"))
        ]
    own, owners, weights = (task.result() for task in tasks)
    assert (own, owners, weights.parents[1]) == (tmp_path / "visitor", get_workspace(), get_workspace())


@pytest.mark.parametrize("is_audit", [False, True])
def test_job_is_attributed_to_user_who_created_it(tmp_path, is_audit):
    seen = set()

    class Watched(InProcess):
        def submit_task(self, task):
            seen.add(get_workspace())
            raise KeyboardInterrupt

    study = create_study(tmp_path / "visitor" / "study", models="logistic")
    if is_audit:
        TrainingJob(study, InProcess()).run_to_completion()
    with use_workspace(tmp_path / "visitor"):
        job = AuditJob(study, AuditOptions()) if is_audit else TrainingJob(study)
        assert is_own(study)
    job.executor = Watched()
    with pytest.raises(KeyboardInterrupt):
        job.run()
    assert seen == {tmp_path / "visitor"}
    with use_workspace(tmp_path / "another"):
        assert not is_own(dxlab.open_study(study.folder))


def test_idle_task_waits_for_later_job():
    queue = FairQueue()
    queue.add_task("audit", Path("a"), IDLE)
    queue.add_task("fit", Path("a"), JOB)
    assert [queue.take_task(), queue.take_task()] == ["fit", "audit"]
