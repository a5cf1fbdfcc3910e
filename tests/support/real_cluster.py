"""A real Dask scheduler and worker processes on loopback, started as the docs say."""

import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager

from distributed import Client

from tests.support.real_postgres import free_port

_NO_PROFILING = {"DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False"}


class Cluster:
    def __init__(self, folder, cleanup, scheme, options):
        self.folder, self._cleanup, self._options = folder, cleanup, options
        self.address, self.processes = f"{scheme}://127.0.0.1:{(port := free_port())}", {}
        self.scheduler = self._start(
            "scheduler",
            "--port",
            port,
            "--protocol",
            scheme,
            "--dashboard-address",
            "127.0.0.1:0",
            "--no-dashboard",
        )
        self.client = cleanup.enter_context(Client(self.address, timeout=60, set_as_default=False))

    def add_workers(self, count, *options):
        wanted = len(self.client.nthreads()) + count
        for _ in range(count):
            process = self._start(
                "worker",
                self.address,
                "--nthreads",
                1,
                "--no-nanny",
                "--no-dashboard",
                "--dashboard-address",
                "127.0.0.1:0",
                "--local-directory",
                self.folder,
                *options,
            )
            self.processes[process.pid] = process
        self.client.wait_for_workers(wanted)

    def _start(self, *arguments):
        command = [sys.executable, "-m", "dask", *map(str, arguments), "--host", "127.0.0.1"]
        options = self._options | {"env": self._options.get("env", os.environ) | _NO_PROFILING}
        process = self._cleanup.enter_context(
            subprocess.Popen(command, cwd=self.folder, stderr=subprocess.DEVNULL, **options)
        )
        self._cleanup.callback(process.kill)
        return process


@contextmanager
def running_cluster(workers, scheme="tcp", **options):
    with tempfile.TemporaryDirectory() as folder, ExitStack() as cleanup:
        cluster = Cluster(folder, cleanup, scheme, options)
        cluster.add_workers(workers) if workers else None
        yield cluster
