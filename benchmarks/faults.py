"""Inject faults into running jobs, at many points, and check what is left. All data is simulated.

    python -m benchmarks.faults [--points N] [--jobs training,search] [--faults memory,disk]

For Linux. Only processes and folders that it made are harmed: the disk that fills is a small tmpfs in a mount namespace
of its own or, where that is not allowed, a limit on the size of the job's files; and memory is a limit on the job's
address space.
"""

import argparse
import hashlib
import os
import random
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

import dxlab
from dxlab.simulation.cells import encode_files, simulate_cells
from dxlab.utils.workspace import use_workspace
from tests.simulated import make_clinic_table, write_files

TINY = '{"filters": [8], "contrast": false, "top": "gap", "trainings": 1, "epochs": 3}'
JOBS = {
    "training": ["train", "clinic.csv", "--models", "logistic,forest,xgboost,lightgbm,catboost", "--repeats", "2"],
    "search": ["train", "clinic.csv", "--models", "logistic,lightgbm", "--folds", "3", "--tune", "24"],
    "audit": ["audit", "--shuffles", "19"],
    "network": [
        *("train", "cells.zip", "--positive", "tumour cell", "--folds", "3"),
        *("--models", "blocks,logistic_intensity", "--architecture", TINY),
    ],
}
POINTS = {"training": 6, "search": 3, "audit": 3, "network": 3}
RESULTS = ("predictions.csv", "blends.json", "audit.json")
_HANGS_AFTER = 600


def kill_workers(run):
    """At even points one of them, once; at odd points every one that starts, until the job gives up."""
    if run.point % 2 or not run.strikes:
        for worker in run.list_workers()[: None if run.point % 2 else 1]:
            worker.kill()
            run.strikes += 1


def kill_server(run):
    run.process.kill()
    run.strikes = 1


def fill_disk(run):
    if not run.scratch.is_mount():
        for process in (run.process, *run.list_workers()):
            process.rlimit(resource.RLIMIT_FSIZE, (1_000, 1_000))
    else:
        with suppress(OSError), (run.scratch / "ballast").open("ab", buffering=0) as ballast:
            while ballast.write(bytes(2**20)):
                pass
    run.strikes = 1


def limit_memory(run):
    """In turn: the workers may grow no more; new ones must start within a random limit; the job may grow no more."""
    if run.point % 3 == 1 and not run.strikes:
        for worker in run.list_workers():
            worker.kill()
    for process in [run.process] if run.point % 3 == 2 else run.list_workers():
        if process not in run.limited:
            limit = run.random.randrange(150, 1_200) * 2**20 if run.point % 3 == 1 else process.memory_info().vms
            process.rlimit(resource.RLIMIT_AS, (limit, limit))
            run.limited.add(process)
            run.strikes += 1


FAULTS = {"worker": kill_workers, "server": kill_server, "disk": fill_disk, "memory": limit_memory}


class Run:
    """One job on the command line, in a workspace that already holds a finished study."""

    def __init__(self, bench, job, point=0):
        self.inputs, self.scratch, self.job, self.point = bench.inputs, bench.scratch, job, point
        self.workspace = Path(tempfile.mkdtemp(dir=bench.scratch))
        self.study = self.workspace / "study"
        self.bystander = shutil.copytree(bench.finished, self.workspace / "finished")
        if job == "audit":
            shutil.copytree(bench.finished, self.study)
        self.random, self.strikes, self.limited, self.seen = random.Random(f"{job} {point}"), 0, set(), set()
        self.before = self.count_written_files()

    def count_written_files(self):
        """The points are counted in files, which a busy machine does not shift."""
        return sum(len(names) for _, _, names in os.walk(self.study))

    def list_workers(self):
        return [child for child in self.process.children() if "dxlab.execution.worker" in " ".join(child.cmdline())]

    def run_with_fault(self, fault=None, files=0):
        place = [str(self.study)] if self.job == "audit" else ["--out", str(self.study)]
        command = [sys.executable, "-m", "dxlab", *JOBS[self.job], *place]
        environment = os.environ | {"DXLAB_WORKSPACE": str(self.workspace)}
        options = {"cwd": self.inputs, "env": environment, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
        self.process, deadline, is_due = psutil.Popen(command, **options), time.monotonic() + _HANGS_AFTER, False
        os.set_blocking(self.process.stderr.fileno(), False)
        said = b""
        while self.process.poll() is None:
            said += self.process.stderr.read() or b""
            with suppress(psutil.NoSuchProcess):
                self.seen.update(self.process.children(recursive=True))
                if time.monotonic() > deadline:
                    self.process.kill()
                    said += b"It hung."
                if fault and (is_due := is_due or self.count_written_files() - self.before >= files):
                    fault(self)
            time.sleep(0.01 if fault and not is_due else 0.05)
        with self.process.stderr:
            self.said = (said + (self.process.stderr.read() or b"")).decode(errors="replace")
        (self.scratch / "ballast").unlink(missing_ok=True)
        return self

    def find_orphan_processes(self):
        deadline = time.monotonic() + 30
        while (alive := [each for each in self.seen if is_alive(each)]) and time.monotonic() < deadline:
            time.sleep(0.05)
        for process in alive:
            process.kill()
        return alive

    def finish_job(self):
        """As its user would."""
        if not (self.study / "study.json").exists():
            self.run_with_fault()
            return
        study = dxlab.open_study(self.study)
        with use_workspace(self.workspace):
            if self.job == "audit":
                dxlab.audit(study, shuffles=19)
            elif study.status.state != "done" or not (self.study / "report.html").exists():
                dxlab.resume(study)

    def read_outcome(self):
        study = dxlab.open_study(self.study)
        trials = {model: study.trials(model).to_csv() for model in study.settings.spaces}
        scores = (
            study.model().predictor.predict_probabilities(study.dataset.inputs[:20]) if self.job != "network" else None
        )
        files = {name: digest for name, digest in hash_files(self.study).items() if name in RESULTS}
        return files, trials, study.summary["failures"], repr(scores), (self.study / "report.html").exists()


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def hash_files(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock")
    return {str(path.relative_to(folder)): hashlib.sha256(path.read_bytes()).hexdigest() for path in files}


class Bench:
    def __init__(self, inputs, scratch):
        self.inputs, self.scratch, self.undisturbed = inputs, scratch, {}
        make_clinic_table().to_csv(inputs / "clinic.csv", index=False)
        self.finished = dxlab.train(
            dxlab.load(make_clinic_table()), models="logistic", repeats=1, out=inputs / "finished"
        ).folder

    def get_reference_outcome(self, job):
        """What an undisturbed run gives, and how many files it writes."""
        if job not in self.undisturbed:
            if job == "network":
                write_files(self.inputs / "cells.zip", encode_files(simulate_cells(6, 8)))
            run = Run(self, job).run_with_fault()
            if run.process.returncode:
                raise SystemExit(run.said)
            self.undisturbed[job] = run.read_outcome(), run.count_written_files() - run.before
            shutil.rmtree(run.workspace)
        return self.undisturbed[job]

    def inject_fault(self, job, fault, point, points):
        """Whether the fault was survived, stopped the job or came too late; and all that was wrong."""
        expected, files = self.get_reference_outcome(job)
        run = Run(self, job, point)
        share = ((point + run.random.random()) / points) ** (0.25 if job == "network" else 1)  # most are its images
        run.run_with_fault(FAULTS[fault], max(1, int(share * files)))
        has_stopped, last_line = run.process.returncode != 0, run.said.strip().rpartition("\n")[2]
        problems = {
            "a process was left behind": run.find_orphan_processes(),
            "a finished study changed": hash_files(run.bystander) != hash_files(self.finished),
            "it hung": "It hung." in run.said,
            f"it ended with {run.process.returncode}: {last_line}": fault != "server"
            and has_stopped
            and not (run.process.returncode == 2 and CAUSES[fault] in run.said),
            "it warned of a leak": "leaked" in run.said,
        }
        if (run.study / "study.json").exists():
            study = dxlab.open_study(run.study)
            status = study.audit_status if job == "audit" else study.status
            if status and status.state != "done":
                says_why = status.state == "interrupted" if fault == "server" else CAUSES[fault] in status.error
                is_unstarted = status == type(status)()
                problems[f"its status is {status.state}: {status.error}"] = not (says_why or is_unstarted)
        try:
            run.finish_job()
            problems["it ended with another result"] = run.read_outcome() != expected
        except Exception as error:
            problems[f"it could not be finished: {error!r}"] = True
        shutil.rmtree(run.workspace)
        effect = "too late" if not run.strikes else "stopped" if has_stopped else "survived"
        return effect, [problem for problem, holds in problems.items() if holds]


CAUSES = {"worker": "crashed or was killed", "disk": "disk is full", "memory": "memory"}


def with_own_mounts():
    """Start again in a mount namespace, if this system allows one."""
    unshare = ["unshare", "--user", "--map-root-user", "--mount"]
    if shutil.which("unshare") and not subprocess.run([*unshare, "true"], capture_output=True).returncode:
        os.execvp("unshare", [*unshare, sys.executable, "-m", "benchmarks.faults", *sys.argv[1:], "--mount"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, help=f"for each job and fault (default: {POINTS})")
    parser.add_argument("--jobs", default=",".join(JOBS))
    parser.add_argument("--faults", default=",".join(FAULTS))
    parser.add_argument("--mount", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not options.mount:
        with_own_mounts()
    effects, failed = Counter(), 0
    with tempfile.TemporaryDirectory() as inputs, tempfile.TemporaryDirectory() as scratch:
        os.environ["DXLAB_WORKSPACE"] = str(Path(inputs, "workspace"))
        mount = ["mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", scratch]
        is_mounted = options.mount and not subprocess.run(mount).returncode
        print("The disk is", "a tmpfs of 64 MB." if is_mounted else "a limit on the size of files.")
        try:
            bench = Bench(Path(inputs), Path(scratch))
            for job in options.jobs.split(","):
                for fault in options.faults.split(","):
                    for point in range(points := options.points or POINTS[job]):
                        effect, problems = bench.inject_fault(job, fault, point, points)
                        effects[effect] += 1
                        failed += bool(problems)
                        print(f"{job:9} {fault:7} {point:2}  {effect:9} {'; '.join(problems) or 'ok'}", flush=True)
        finally:
            if is_mounted:
                subprocess.run(["umount", "--lazy", scratch])
    print(
        f"{effects['stopped'] + effects['survived']} faults injected: {effects['stopped']} stopped the job and "
        f"{effects['survived']} did not. {effects['too late']} more came too late. {failed} broke a promise."
    )
    raise SystemExit(bool(failed))


if __name__ == "__main__":
    main()
