"""A real Dask scheduler and two workers on 127.0.0.1: the overhead of a task, and what it predicts for 64 workers.

    python -m benchmarks.cluster [--agree]

`--agree` instead runs a recipe grid, a search, networks and audits there and locally, and compares the results. A
worker is killed during the networks. All data is simulated.
"""

import argparse
import os
import shutil
import statistics
import tempfile
import time
from concurrent.futures import FIRST_COMPLETED, wait
from pathlib import Path

import psutil

import dxlab
from benchmarks.loopback_cluster import LoopbackCluster
from benchmarks.timing import prepare_benchmark, time_call
from dxlab.execution.cluster.choice import connect_cluster
from dxlab.execution.executor import get_shared_pool
from dxlab.simulation.cells import encode_files, simulate_cells
from dxlab.storage.epochs import read_all_epochs
from tests.simulated import make_clinic_table, write_files

WORKERS, TASKS, TASK_BYTES = 64, 500, 20_000  # a fit on a thousand patients sends and returns less


def echo_content(content):
    return content


def estimate_efficiency(task, overhead, serial, start, job):
    """A worker loses `overhead` on each task, and `start` once. One process spends `serial` on every task of all."""
    rate = min(WORKERS / (task + overhead), 1 / serial)
    return job / WORKERS / (start + job / task / rate)


def measure_task_seconds(executor):
    """As a job keeps it: two tasks for each worker. Returns the seconds that a worker takes for one."""
    running, start = set(), time.perf_counter()
    for _ in range(TASKS):
        if len(running) >= 2 * executor.workers:
            running = wait(running, return_when=FIRST_COMPLETED).not_done
        running.add(executor.submit(echo_content, os.urandom(TASK_BYTES)))
    for task in running:
        task.result()
    return (time.perf_counter() - start) * executor.workers / TASKS


def get_cpu_seconds(processes):
    return [sum(process.cpu_times()[:2]) for process in processes]


def measure_overhead(cluster):
    began = time.perf_counter()
    with connect_cluster(cluster.address) as executor:
        executor.replicate_files(cluster.folder, {}, has_live_logs=False)
        for task in [executor.submit(time.sleep, 0.01) for _ in range(2 * executor.workers)]:
            task.result()
        start, central = time.perf_counter() - began, (psutil.Process(), cluster.scheduler)
        measure_task_seconds(executor)
        trip = statistics.median(
            time_call(lambda: executor.submit(echo_content, bytes(TASK_BYTES)).result())[0] for _ in range(50)
        )
        before, overhead = get_cpu_seconds(central), measure_task_seconds(executor)
        own, scheduler = ((b - a) / TASKS for a, b in zip(before, get_cpu_seconds(central), strict=True))
    measure_task_seconds(get_shared_pool())
    print(f"Starting a job: {start:.1f} s. One task, there and back: {trip * 1e3:.1f} ms.")
    print(
        "Overhead of a task on a busy worker: "
        f"{overhead * 1e3:.1f} ms ({measure_task_seconds(get_shared_pool()) * 1e3:.2f} ms locally)."
    )
    print(f"Processor time for a task: {own * 1e3:.1f} ms in dxlab, {scheduler * 1e3:.1f} ms in the scheduler.")
    print(f"Predicted efficiency at {WORKERS} workers, for a job of 1 and of 10 hours on one core:")
    for task in (0.1, 1, 10):
        shares = (estimate_efficiency(task, overhead, max(own, scheduler), start, 3600 * hours) for hours in (1, 10))
        print(f"  tasks of {task:g} s: " + " and ".join(f"{share:.0%}" for share in shares))


def check_agreement(cluster, victim, folder):
    cells = dxlab.load(write_files(folder / "cells.zip", encode_files(simulate_cells(6, 12))), positive="tumour cell")
    shape = dxlab.Architecture(filters=(8,), contrast=False, top="gap", trainings=1, epochs=4)
    cases = {
        "grid and search": (dxlab.load(make_clinic_table()), {"models": "logistic,lightgbm", "grid": True, "tune": 20}),
        "networks": (cells, {"models": "blocks,logistic_intensity", "architecture": shape}),
    }
    verdicts = []
    for name, (dataset, settings) in cases.items():
        out = folder / name

        def kill_in_training(status, out=out):
            if victim.poll() is None and read_all_epochs(out):
                victim.kill()

        there = dxlab.train(
            dataset, folds=3, scheduler=cluster.address, out=out, on_progress=kill_in_training, **settings
        )
        here = dxlab.train(dataset, folds=3, **settings)
        losses = [sorted((e["fit"], e["epoch"], e["loss"]) for e in read_all_epochs(s.folder)) for s in (here, there)]
        copy = dxlab.open_study(shutil.copytree(there.folder, folder / f"{name}, copy"))
        audits = dxlab.audit(there, shuffles=19, scheduler=cluster.address), dxlab.audit(copy, shuffles=19)
        checks = {
            "predictions": there.predictions.equals(here.predictions),
            f"{len(losses[0])} epochs": losses[0] == losses[1],
            "audit": audits[0] == audits[1] and not audits[0]["failures"],
        }
        print(f"{name}: " + ", ".join(f"{part} {'equal' if holds else 'DIFFER'}" for part, holds in checks.items()))
        verdicts += checks.values()
    print(f"A worker was killed: {victim.poll() is not None}. Copies of the data left: {len(cluster.list_replicas())}.")
    raise SystemExit(not all(verdicts) or victim.poll() is None or bool(cluster.list_replicas()))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--agree", action="store_true")
    options = parser.parse_args()
    prepare_benchmark()
    with tempfile.TemporaryDirectory() as name, LoopbackCluster(folder := Path(name)) as cluster:
        os.environ["DXLAB_WORKSPACE"] = str(folder / "workspace")
        victim, _ = cluster.add_worker("first"), cluster.add_worker("second")
        cluster.wait_for(2)
        check_agreement(cluster, victim, folder) if options.agree else measure_overhead(cluster)


if __name__ == "__main__":
    main()
