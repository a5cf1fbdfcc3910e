"""Runs Basketry beside pyfim and rusket, checks that they agree, and prints time and memory."""

import argparse
import os
import platform
from importlib.metadata import version
from pathlib import Path

from benchmarks import (
    analyst,
    batches,
    cliffs,
    cluster,
    fastarm_paper,
    frames,
    interfaces,
    outages,
    pmm_paper,
    pruning,
    reuse,
    scale,
    server,
    single,
    stress,
    survey,
    values,
)
from benchmarks.data import GENERATED, PUBLIC, find_file

WITH_DATA = {
    "analyst": analyst.run,
    "batches": batches.run,
    "pruning": pruning.run,
    "values": values.run,
    "pmm": pmm_paper.run,
    "fastarm": fastarm_paper.run,
}
SELF_MADE = {
    "survey": survey.run,
    "threads": survey.run_threads,
    "scale": scale.run,
    "cliffs": cliffs.run,
    "frames": frames.run,
    "interfaces": interfaces.run,
    "server": server.run,
    "stress": stress.run,
    "outages": outages.run,
    "cluster": cluster.run,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "--data",
        type=Path,
        metavar="FOLDER",
        help="holds FIMI files such as retail.dat or retail.dat.gz (default: generated data)",
    )
    parser.add_argument(
        "suite",
        nargs="?",
        choices=["single", "reuse", *WITH_DATA, *SELF_MADE],
        default="single",
    )
    parser.add_argument("--only", nargs="+", metavar="NAME", help="just these data sets")
    parser.add_argument(
        "--baseline", type=Path, metavar="FOLDER", help="holds another version's package, for reuse"
    )
    arguments = parser.parse_args()

    cases = PUBLIC if arguments.data else GENERATED
    cases = [case for case in cases if case.data in (arguments.only or [case.data])]
    if arguments.data:
        missing = {case.data for case in cases if not find_file(case.data, arguments.data)}
        if missing:
            print(f"Not in {arguments.data}, so left out: {', '.join(sorted(missing))}")
        cases = [case for case in cases if case.data not in missing]
    if not cases:
        parser.error("no data set is left to run")
    packages = ", ".join(
        f"{name} {version(name)}" for name in ("duckdb", "numba", "pyfim", "rusket")
    )
    print(f"{os.cpu_count()} cores, Python {platform.python_version()}, {packages}")
    print("Only reuse and stress use the cache; all else runs with mine_cache = '0'.\n")
    if arguments.suite in WITH_DATA:
        WITH_DATA[arguments.suite](arguments.data)
    elif arguments.suite == "reuse":
        reuse.run(arguments.baseline)
    elif arguments.suite in SELF_MADE:
        SELF_MADE[arguments.suite]()
    else:
        single.run(cases, arguments.data)


if __name__ == "__main__":
    main()
