"""Against a real scheduler and two real workers, over TLS on 127.0.0.1."""

import re
import shutil
import socket
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import dask.config
import psutil
import pytest

import dxlab
from benchmarks.loopback_cluster import LoopbackCluster
from dxlab.cli import main
from dxlab.execution.cluster import choice, client, replica
from dxlab.execution.task import Resources, Task
from dxlab.services.training.job import TrainingJob
from dxlab.storage.epochs import log_epoch, read_all_epochs
from dxlab.storage.store import StudyStore
from dxlab.utils.serialization import Key
from dxlab.utils.workspace import use_workspace
from tests.services.test_jobs import InProcess, create_study
from tests.simulated import make_clinic_table
from tests.waiting import wait_until

pytestmark = pytest.mark.slow

GPU = Resources(gpu=True)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    if not shutil.which("openssl"):
        pytest.skip("openssl is not here")
    folder = tmp_path_factory.mktemp("cluster")
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=dxlab -days 1"
    subprocess.run([*make.split(), "-keyout", "key.pem", "-out", "ca.pem"], cwd=folder, check=True, capture_output=True)
    (folder / "node.pem").write_text((folder / "key.pem").read_text() + (folder / "ca.pem").read_text())
    files = {"ca-file": "ca.pem", "client.cert": "node.pem"}
    with (
        dask.config.set({f"distributed.comm.tls.{key}": str(folder / name) for key, name in files.items()}),
        LoopbackCluster(folder, tls=folder) as running,
    ):
        running.plain, running.gpu = running.add_worker("plain"), running.add_worker("gpu", "--resources", "GPU=1")
        running.wait_for(2)
        yield running


def is_clean(cluster):
    alive = [each for each in (cluster.plain, cluster.gpu) if each.poll() is None]
    return not cluster.list_replicas() and not any(worker.children() for worker in alive)


def test_network_task_runs_on_gpu_reports_epochs_and_is_killed_on_cancel(cluster, tmp_path):
    @dataclass
    class Epoch:
        epoch: Annotated[int, Key("epoch")]

    def run_until_killed(folder):
        log_epoch(folder, "0-0", (folder / "marker").read_text(), 0, Epoch(1))
        time.sleep(600)

    (tmp_path / "source").write_text("sent")
    with choice.connect_cluster(cluster.address) as executor:
        files = {replica.SHARED_DIRECTORY / "marker": tmp_path / "source"}
        executor.replicate_files(
            tmp_path, files, has_live_logs=True, log_pattern=StudyStore(tmp_path).get_epochs_pattern()
        )
        places = [executor.submit_task(Task(Path.resolve, (tmp_path,), GPU)) for _ in range(6)]
        assert all(place.result(120).is_relative_to(cluster.folder / "gpu") for place in places)
        task = executor.submit_task(Task(run_until_killed, (tmp_path,), GPU))
        assert wait_until(lambda: read_all_epochs(tmp_path))[0]["model"] == "sent" and not task.done()
        executor.abort_tasks([task])
    assert is_clean(cluster)


def test_worker_files_are_deleted_after_job_heartbeat_timeout(cluster, tmp_path):
    with dask.config.set({"dxlab.lease": 0.5}), choice.connect_cluster(cluster.address) as executor:
        executor._client.run(replica.send_heartbeat, executor._job)
        assert len(cluster.list_replicas()) == 2
        wait_until(lambda: is_clean(cluster))


def test_worker_with_mismatched_versions_is_rejected(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr(replica, "read_versions", lambda names: dict.fromkeys(names, "0.0"))
    study = create_study(tmp_path)
    assert main(["resume", str(study.folder), "--scheduler", cluster.address]) == 2
    assert re.search(r"numpy [\d.]+, not 0\.0", study.status.error)
    wait_until(lambda: is_clean(cluster))


def test_only_owner_selects_cluster_and_only_dashboard_jobs_use_it(cluster, tmp_path, monkeypatch):
    choice.select_cluster(str(cluster.file))
    assert choice.get_selected_cluster().workers == 2
    used = []
    monkeypatch.setattr(TrainingJob, "_compute_on", lambda job, executor, _: used.append(type(executor).__name__))
    monkeypatch.setattr(TrainingJob, "_run_post_processing", lambda job: None)
    monkeypatch.setattr(client.Cluster, "replicate_files", lambda *arguments, **options: None)
    TrainingJob(create_study(tmp_path / "python")).run_to_completion()
    TrainingJob(study := create_study(tmp_path / "dashboard")).start()
    wait_until(lambda: study.status.state == "done")
    assert used == ["LocalExecutor", "Cluster"]
    with use_workspace(tmp_path / "visitor"):
        assert choice.get_selected_cluster() is None
        with pytest.raises(dxlab.InputError, match="owner"):
            choice.select_cluster(cluster.address)


def test_tls_requires_certificates(cluster):
    with dask.config.set({"distributed.comm.tls.ca-file": None}), pytest.raises(dxlab.InputError, match="certificates"):
        dxlab.train(dxlab.load(make_clinic_table()), scheduler=cluster.address)


def test_cluster_search_matches_local_result_after_worker_is_killed(cluster, tmp_path, monkeypatch):
    options, sendings, send = {"folds": 3, "tune": 6}, [], client.Cluster._send_files
    monkeypatch.setattr(client.Cluster, "_send_files", lambda self, to: sendings.append(to) or send(self, to))
    study, notes = create_study(tmp_path / "cluster", **options), set()

    def kill_midway(status):
        notes.add(status.note)
        if status.progress > 0.3 and cluster.plain.poll() is None:
            cluster.plain.kill()

    TrainingJob(study, scheduler=cluster.file).run_to_completion(kill_midway)
    local = TrainingJob(create_study(tmp_path / "local", **options), InProcess()).run_to_completion()
    assert study.predictions.equals(local.predictions) and study.trials("tree").equals(local.trials("tree"))
    assert cluster.plain.wait(60) is not None and len(sendings) == len(set(sendings)) == 2
    assert f"On 2 cores and 1 GPU of the cluster at {cluster.address}." in notes
    wait_until(lambda: is_clean(cluster))
    listening = [c for c in cluster.gpu.net_connections() if c.status == psutil.CONN_LISTEN]
    assert [each.laddr.ip for each in listening] == ["127.0.0.1"]


def test_network_tasks_move_to_the_cpu_when_the_last_gpu_worker_leaves(tmp_path):
    def block_on_gpu(directory, started_path):
        if "gpu" in directory.relative_to(started_path.parent).parts:
            started_path.touch()
            time.sleep(600)
        return directory

    started_path = tmp_path / "started"
    with LoopbackCluster(tmp_path) as cluster:
        cluster.add_worker("plain")
        gpu_worker = cluster.add_worker("gpu", "--resources", "GPU=1")
        cluster.wait_for(2)
        with choice.connect_cluster(cluster.address) as executor:
            executor.replicate_files(tmp_path, {}, has_live_logs=False)
            tasks = [executor.submit_task(Task(block_on_gpu, (tmp_path, started_path), GPU)) for _ in range(2)]
            wait_until(started_path.exists)
            gpu_worker.kill()
            assert all(task.result(120).is_relative_to(tmp_path / "plain") for task in tasks)
            assert "GPU" not in executor.describe_capacity()


def test_unreachable_scheduler_is_reported_before_study_creation(tmp_path, monkeypatch):
    monkeypatch.setattr(client, "_CONNECT_TIMEOUT_SECONDS", 0.2)
    with socket.socket() as deaf, pytest.raises(dxlab.InputError, match="No Dask scheduler answers at tcp://127"):
        deaf.bind(("127.0.0.1", 0))
        dxlab.train(
            dxlab.load(make_clinic_table()), scheduler=f"127.0.0.1:{deaf.getsockname()[1]}", out=tmp_path / "study"
        )
    assert not (tmp_path / "study").exists()


def test_remote_connection_uses_tls_unless_address_specifies_protocol():
    given = ["head:8786", "127.0.0.1.example:1", " localhost:1 ", "tcp://head:8786"]
    assert [choice.resolve_address(each)[:3] for each in given] == ["tls", "tls", "tcp", "tcp"]
    for text in ("", "head", "http://head:8786", "missing.json"):
        with pytest.raises(dxlab.InputError, match="neither an address"):
            choice.resolve_address(text)


@pytest.mark.parametrize("size", [1, 5, 7, 100])
def test_file_transfer_is_lossless_for_any_chunk_size(tmp_path, monkeypatch, size):
    monkeypatch.setattr(client, "_BATCH_BYTES", size)
    files, arrived = {"empty": b"", "five": b"12345", "long": bytes(range(23))}, {}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    for pieces, _ in client._batch_file_chunks({Path(name): tmp_path / name for name in files}):
        assert sum(len(content) for _, content, _ in pieces) <= size
        for name, content, is_start in pieces:
            arrived[name] = content if is_start else arrived[name] + content
    assert arrived == files


def test_dask_is_imported_only_when_scheduler_is_configured():
    script = "import dxlab.services.auditing, sys; sys.exit('dask' in sys.modules or 'distributed' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
