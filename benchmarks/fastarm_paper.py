"""The experiments of the FastARM paper: four densities, and two click streams."""

from pathlib import Path

import numpy as np
import pyarrow as pa

import basketry
from basketry.synthetic import Independent, generate
from benchmarks.contenders import basketry_statement, pyfim_call
from benchmarks.data import Case, load
from benchmarks.measure import Measurement, measure
from benchmarks.report import Report, require_agreement

_BASKETS, _ITEMS = 2_000_000, 500
_PAPER_MEGABYTES = {0.005: 6.8, 0.01: 11.3, 0.05: 47.6, 0.1: 88.7}
_PEER_SECONDS = 40
_TITLES = ("`fastarm` s", "`auto` s", "pyfim Apriori s", "pyfim FP-growth s")


def run(folder: Path | None) -> None:
    report = Report(
        "Density",
        "Floor",
        "Results",
        *_TITLES,
        "Non-zero words, MB",
        "The paper's MB",
        "`fastarm` MB",
        "`auto` MB",
    )
    for density, paper in _PAPER_MEGABYTES.items():
        model = Independent(_ITEMS, density)
        baskets = pa.concat_arrays([batch["items"] for batch in generate(model, _BASKETS)])
        expected = _BASKETS * density**2
        floor = round(expected + 3 * expected**0.5)  # all pairs are counted, and a few pass
        found = _compare(baskets, floor)
        memory = (f"{each.megabytes:,.0f}" for each in found[:2])
        report.row(
            f"{density}",
            f"{floor:,}",
            *_cells(found),
            f"{_word_megabytes(baskets):.1f}",
            f"{paper}",
            *memory,
        )
    print()
    report = Report("Data", "Support", "Results", *_TITLES)
    for name in ("BMS-WebView-1", "BMS-WebView-2") if folder else ():
        baskets = load(name, folder)
        for ten_thousandths in (10, 8, 6, 4, 2):
            floor, support = (
                -(-len(baskets) * ten_thousandths // 10_000),
                f"{ten_thousandths / 100}%",
            )
            try:
                report.row(name, support, *_cells(_compare(baskets, floor)))
            except basketry.LimitExceeded:
                report.row(name, support, "over 20 million", *[""] * len(_TITLES))
                break
    print()


def _compare(baskets: pa.ListArray, floor: int) -> list[Measurement | None]:
    case = Case("", floor)
    auto = measure(basketry_statement, baskets, case)
    fastarm = measure(basketry_statement, baskets, case, "SET mine_kernel = fastarm", least_runs=1)
    peers = [
        measure(pyfim_call, baskets, case, name, limit=_PEER_SECONDS, least_runs=1)
        for name in ("apriori", "fpgrowth")
    ]
    require_agreement(f"the floor {floor}", *filter(None, [fastarm, auto, *peers]))
    return [fastarm, auto, *peers]


def _cells(found: list[Measurement | None]) -> list[str]:
    times = (f"{each.seconds:.3f}" if each else "stopped" for each in found)
    return [f"{found[1].digest[0]:,}", *times]


def _word_megabytes(baskets: pa.ListArray) -> float:
    """Of the paper's hash tables, without their keys: four bytes for an item in 32 baskets."""
    is_set = np.zeros((_BASKETS // 32, _ITEMS), np.bool_)
    is_set[
        np.repeat(np.arange(_BASKETS, dtype=np.int32) // 32, np.diff(baskets.offsets)),
        baskets.values,
    ] = True
    return 4 * np.count_nonzero(is_set) / 1e6
