"""Starting the dashboard and getting about in it. The benchmarks use this too."""

import os
import socket
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import psutil

from tests.waiting import wait_until

# Records each look-up and connection that leaves this machine, and stops it before it does.
_GUARD = """
import sys

def guard(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        address = arguments[0] if event == "socket.getaddrinfo" else arguments[1]
        host = address[0] if isinstance(address, tuple) else address
        if host not in (None, "127.0.0.1", "localhost", "::1") and not str(host).startswith("/"):
            print("FOREIGN HOST", host, flush=True)
            raise OSError("blocked")

# In a worker, a hook on every event would slow TensorFlow down.
if "-m" in sys.orig_argv:
    sys.addaudithook(guard)
"""
APP = Path(__file__).parents[2] / "app.py"


class Server:
    """`streamlit run app.py` or, with a login's variables, `dxlab serve`; from a folder that is not the project's."""

    def __init__(self, folder, app=APP, **login):
        self.app, self.login = app, login
        with closing(socket.create_server(("127.0.0.1", 0))) as probe:
            self.port = probe.getsockname()[1]
        self.folder, self.url, self.log = folder, f"http://127.0.0.1:{self.port}", folder / "server.log"

    def __enter__(self):
        command = ["streamlit", "run", self.app, f"--server.port={self.port}", "--server.headless=true"]
        command += ["--server.address=127.0.0.1", "--browser.gatherUsageStats=false"] * (self.app != APP)
        if self.login:
            command = ["dxlab", "serve", "--address=127.0.0.1", f"--port={self.port}"]
        (guard := self.folder / "guard").mkdir(exist_ok=True)
        (guard / "sitecustomize.py").write_text(_GUARD)
        paths = os.pathsep.join(filter(None, [str(guard), os.environ.get("PYTHONPATH")]))
        with self.log.open("a") as log:
            options = {
                "cwd": self.folder,
                "env": {"DXLAB_EXAMPLES": "off", "DXLAB_AUTO_AUDIT": "off"}
                | os.environ
                | self.login
                | {"PYTHONPATH": paths},
            }
            self.process = subprocess.Popen([sys.executable, "-m", *command], stdout=log, stderr=log, **options)
        wait_until(self._is_listening)
        return self

    def __exit__(self, *error):
        self.process.terminate()
        self.process.wait(60)
        printed = self.log.read_text()
        assert "FOREIGN HOST" not in printed and "Traceback" not in printed, printed

    def restart(self):
        self.__exit__()
        self.__enter__()

    def wait_until_idle(self):
        def get_cpu_seconds():
            server = psutil.Process(self.process.pid)
            return sum(sum(each.cpu_times()[:2]) for each in (server, *server.children(recursive=True)))

        before = -1
        while (now := get_cpu_seconds()) > before + 0.05:
            before = now
            time.sleep(0.5)

    def _is_listening(self):
        assert self.process.poll() is None, self.log.read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


def wait_for_script_run(page):
    page.wait_for_timeout(300)
    page.locator("[data-test-script-state=notRunning]").wait_for()


def open_page(page, title):
    page.get_by_test_id("stSidebar").get_by_role("link", name=title).click()
    page.get_by_role("heading", name=title, exact=True).wait_for()
    wait_for_script_run(page)


def upload_file(page, path):
    page.locator("input[type=file]").first.set_input_files(path)


def download_file(page, button, path):
    with page.expect_download() as started:
        page.get_by_role("button", name=button).click()
    started.value.save_as(path)
    return path
