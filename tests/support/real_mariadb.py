import getpass
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress

import pymysql

from tests.support.helpers import require
from tests.support.real_postgres import free_port


@contextmanager
def running_mariadb():
    """The port of a server on loopback, which lets anyone in."""
    program = require(shutil.which("mariadbd") or shutil.which("/usr/sbin/mariadbd"), "MariaDB")
    with tempfile.TemporaryDirectory() as folder:
        port = free_port()
        options = f"--no-defaults --datadir={folder} --user={getpass.getuser()} --skip-grant-tables"
        network = f"--bind-address=127.0.0.1 --port={port} --socket={folder}/socket"
        command = [program, *options.split(), *network.split(), "--innodb-log-file-size=4M"]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server:
            try:
                while server.poll() is None:
                    with suppress(pymysql.Error), pymysql.connect(host="127.0.0.1", port=port):
                        break
                    time.sleep(0.1)
                yield port
            finally:
                server.kill()
