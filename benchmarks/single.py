"""One query at a time: the whole statement against each peer's bare mining call."""

from pathlib import Path
from statistics import geometric_mean

from benchmarks.contenders import basketry_statement, pyfim_call, rusket_call
from benchmarks.data import Case, load
from benchmarks.measure import Measurement, measure
from benchmarks.report import Report, require_agreement

PEERS = {
    "pyfim": (pyfim_call, ["fpgrowth", "eclat"]),
    "rusket": (rusket_call, ["fpgrowth", "eclat"]),
}


def run(cases: list[Case], folder: Path | None) -> None:
    """rusket has no closed or maximal sets, and makes rules from a data frame, not from baskets."""
    for are_itemsets, peers in ((True, PEERS), (False, {"pyfim": PEERS["pyfim"]})):
        if own := [case for case in cases if (case.target == "ITEMSETS") == are_itemsets]:
            _compare(own, folder, peers)


def _compare(cases: list[Case], folder: Path | None, rivals: dict) -> None:
    times, memory = ([f"{name} {unit}" for name in ("Basketry", *rivals)] for unit in ("ms", "MB"))
    report = Report("Data", "Floor", "Results", *times, "Speed-up", *memory)
    ratios = []
    for case in cases:
        baskets = load(case.data, folder)
        ours = measure(basketry_statement, baskets, case)
        peers = [_best(*peer, baskets, case) for peer in rivals.values()]
        require_agreement(case.data, ours, *peers)
        ratios.append(min(peer.seconds for peer in peers) / ours.seconds)
        report.row(
            case.data
            if case.target == "ITEMSETS"
            else f"{case.data}, {case.target.split()[0].lower()}",
            f"{case.min_count:,}",
            f"{ours.digest[0]:,}",
            *(f"{each.seconds * 1000:,.1f}" for each in (ours, *peers)),
            f"{ratios[-1]:.1f}×",
            *(f"{each.megabytes:,.0f}" for each in (ours, *peers)),
        )
    print(f"\nGeometric mean of the speed-ups: {geometric_mean(ratios):.1f}×. All answers agree.\n")


def _best(call, algorithms: list[str], *arguments) -> Measurement:
    """The peer's fastest algorithm. Later ones are stopped once they cannot win."""
    best = measure(call, *arguments, algorithms[0])
    for algorithm in algorithms[1:]:
        other = measure(call, *arguments, algorithm, limit=3 + 4 * best.seconds)
        best = other if other and other.seconds < best.seconds else best
    return best
