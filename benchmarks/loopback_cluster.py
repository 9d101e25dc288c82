"""A real `dask scheduler` and `dask worker` processes that listen on 127.0.0.1 only, for the tests and benchmarks."""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress

import psutil
from distributed import Client

# Dask opens a port for HTTP even with --no-dashboard.
_NO_HTTP = "def dask_setup(server):\n    server.http_server.stop()\n"


class LoopbackCluster:
    """`tls` is a folder with ca.pem and node.pem, which holds a certificate and its key."""

    def __init__(self, folder, tls=None):
        self.folder, self.file, self.processes = folder, folder / "scheduler.json", []
        (folder / "no_http.py").write_text(_NO_HTTP)
        self._options = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        self._options += ["--preload", folder / "no_http.py", "--scheduler-file", self.file]
        if tls:
            self._options += ["--protocol", "tls", "--tls-ca-file", tls / "ca.pem", "--tls-cert", tls / "node.pem"]

    def __enter__(self):
        self.scheduler = self._start_process("scheduler", "--port", "0")
        while not (self.file.exists() and self.file.read_text().endswith("}")):
            if self.scheduler.poll() is not None:
                raise RuntimeError(self.read_log())
            time.sleep(0.05)
        self.address = json.loads(self.file.read_text())["address"]
        return self

    def add_worker(self, name, *options):
        """Its files lie in a folder of that name. It has no nanny, so it stays dead once it is killed."""
        own = ["--nthreads", "1", "--no-nanny", "--name", name, "--local-directory", self.folder / name]
        return self._start_process("worker", *own, *options)

    def wait_for(self, workers):
        with Client(self.address, set_as_default=False) as client:
            client.wait_for_workers(workers, timeout=300)

    def list_replicas(self, name="*"):
        return list(self.folder.glob(f"{name}/**/dxlab-*"))

    def read_log(self):
        return (self.folder / "log.txt").read_text()

    def _start_process(self, *arguments):
        # Its own workspace is one that does not exist, since nothing may be read from this machine's.
        environment = os.environ | {"DXLAB_WORKSPACE": str(self.folder / "nowhere"), "TMPDIR": str(self.folder)}
        environment["PYTHONPATH"] = os.pathsep.join(sys.path)
        command = [sys.executable, "-m", "dask", *arguments, *self._options]
        with (self.folder / "log.txt").open("a") as log:
            self.processes.append(
                psutil.Popen(command, cwd=self.folder, env=environment, stdout=log, stderr=subprocess.STDOUT)
            )
        return self.processes[-1]

    def __exit__(self, *_):
        for process in reversed(self.processes):
            with suppress(psutil.NoSuchProcess):
                for each in (process, *process.children(recursive=True)):
                    each.kill()
            process.wait()
