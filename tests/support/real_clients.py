"""Runs real PostgreSQL clients. One that is not installed skips its tests, except in CI."""

import importlib
import os
import shutil
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

from tests.support.helpers import require

JDBC_DRIVER = Path("/usr/share/java/postgresql.jar")


def module(name):
    try:
        return importlib.import_module(name)
    except ImportError:
        return require(None, name)


def psql_command(url, *arguments):
    return [require(shutil.which("psql"), "psql"), "-X", url, *arguments]


def psql(url, *commands, stdin="", **options):
    arguments = [word for each in commands for word in ("-c", each)]
    done = subprocess.run(
        psql_command(url, *arguments),
        input=stdin,
        capture_output=True,
        text=True,
        env={**os.environ, "LC_ALL": "C.UTF-8"},
        **options,
    )
    assert done.stderr == ""
    return done


def jdbc(url, mode, stdin=""):
    require(shutil.which("javac") and JDBC_DRIVER.exists(), "A JDK with PostgreSQL's JDBC driver")
    place = urlsplit(url)
    address = f"jdbc:postgresql://127.0.0.1:{place.port}{place.path}?user={place.username}&password={place.password}"
    program = Path(__file__).parent / "Probe.java"
    done = subprocess.run(
        [
            "java",
            "-Duser.timezone=Asia/Kolkata",
            "-Dfile.encoding=UTF-8",
            "-cp",
            JDBC_DRIVER,
            program,
            address,
            mode,
        ],
        input=stdin,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def odbc(url, **options):
    pyodbc, place = module("pyodbc"), urlsplit(url)
    require("PostgreSQL Unicode" in pyodbc.drivers(), "PostgreSQL's ODBC driver")
    pyodbc.pooling = False
    return pyodbc.connect(
        driver="{PostgreSQL Unicode}",
        server="127.0.0.1",
        port=place.port,
        database=place.path[1:],
        uid=place.username,
        pwd=place.password,
        **options,
    )
