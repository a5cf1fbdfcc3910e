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
    titles = [f"{name} {unit}" for unit in ("ms", "MB") for name in ("Basketry", *PEERS)]
    report = Report("Data", "Floor", "Results", *titles[:3], "Speed-up", *titles[3:])
    ratios = []
    for case in cases:
        baskets = load(case.data, folder)
        ours = measure(basketry_statement, baskets, case.min_count)
        peers = [_best(*peer, baskets, case.min_count) for peer in PEERS.values()]
        require_agreement(case.data, ours, *peers)
        ratios.append(min(peer.seconds for peer in peers) / ours.seconds)
        report.row(
            case.data,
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
        other = measure(call, *arguments, algorithm, limit=8 + 4 * best.seconds)
        best = other if other and other.seconds < best.seconds else best
    return best
