"""A Dask cluster of real processes on loopback."""

import json
import os
import subprocess
import sys
import time

from distributed import Client

# Workers that opened a project or an image file would fail.
WORKER = """
import sys
from distributed.cli.dask_worker import main

def refuse(event, arguments):
    if event == "sqlite3.connect" or (event == "open" and str(arguments[0]).endswith((".gmmex", ".jpg", ".png"))):
        raise PermissionError(f"a worker opened {arguments[0]}")

sys.addaudithook(refuse)
main()
"""


class LoopbackCluster:
    def __init__(self, folder, workers=2):
        self._folder, self.workers, found = folder, [], folder / "scheduler.json"
        loopback = "--host", "127.0.0.1", "--port", "0", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
        self.scheduler = self._start("-m", "distributed.cli.dask_scheduler", *loopback, "--scheduler-file", found)
        while not (found.exists() and found.read_text().endswith("}")):
            assert self.scheduler.poll() is None
            time.sleep(0.05)
        self.address = json.loads(found.read_text())["address"]
        self.client = Client(self.address, set_as_default=False)
        if workers:
            self.add_workers(workers)

    def _start(self, *arguments, **variables):
        with (self._folder / "log").open("ab") as log:
            command = [sys.executable, *map(str, arguments)]
            return subprocess.Popen(command, cwd=self._folder, env=os.environ | variables, stderr=log)

    def add_workers(self, count):
        for _ in range(count):
            options = "--host", "127.0.0.1", "--nthreads", 1, "--no-nanny", "--no-dashboard", "--memory-limit", 0
            cache = str(self._folder / f"cache {len(self.workers)}")
            self.workers.append(self._start("-c", WORKER, self.address, *options, GMMEX_CACHE_DIR=cache))
        self.client.wait_for_workers(sum(each.poll() is None for each in self.workers), timeout=60)

    def busy_worker(self):
        """The process of one that is running a task of gmmex's, once there is one."""
        pids, deadline = self.client.run(os.getpid), time.monotonic() + 60
        while time.monotonic() < deadline:
            for address, keys in self.client.processing().items():
                if any(key.startswith("run") for key in keys):
                    time.sleep(0.05)
                    return next(each for each in self.workers if each.pid == pids[address])
            time.sleep(0.005)
        raise TimeoutError("no task reached the cluster")

    def kill_a_busy_worker(self):
        (victim := self.busy_worker()).kill()
        return victim.wait()

    def close(self):
        self.client.close(timeout=2)
        for process in (*self.workers, self.scheduler):
            process.kill()
            process.wait()
