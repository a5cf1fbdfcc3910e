import glob
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.support.helpers import require

PASSWORD = "s3cret-w0rd"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def running_postgres():
    found = [*sorted(glob.glob("/usr/lib/postgresql/*/bin/initdb")), shutil.which("initdb")]
    programs, port = Path(require(found[0], "PostgreSQL")).parent, free_port()
    with tempfile.TemporaryDirectory() as folder:
        options = {"check": True, "capture_output": True, "cwd": folder}
        Path(folder, "password").write_text(PASSWORD)
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            shutil.chown(folder, "postgres")
            options["user"] = "postgres"
        initdb = [
            "-U",
            "analyst",
            "--pwfile=password",
            "-A",
            "scram-sha-256",
            "-E",
            "UTF8",
            "--locale=C",
            "--lc-ctype=C.UTF-8",
            "-N",
        ]
        subprocess.run([programs / "initdb", "-D", "data", *initdb], **options)
        control = [programs / "pg_ctl", "-D", "data", "-l", "log", "-w"]
        settings = f"-h 127.0.0.1 -p {port} -k '' -c timezone=UTC"
        subprocess.run([*control, "-o", settings, "start"], **options)
        try:
            yield f"postgresql://analyst:{PASSWORD}@127.0.0.1:{port}/postgres"
        finally:
            subprocess.run([*control, "-m", "immediate", "stop"], **options)
