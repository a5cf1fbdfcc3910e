"""Prints Markdown tables a row at a time, and stops at a wrong answer."""

from benchmarks.measure import Measurement


class Report:
    def __init__(self, *titles: str) -> None:
        self.row(*titles)
        self.row("---", *["---:"] * (len(titles) - 1))

    def row(self, *cells: str) -> None:
        print(f"| {' | '.join(cells)} |", flush=True)


def require_agreement(name: str, *measurements: Measurement) -> None:
    digests = [measurement.digest for measurement in measurements]
    if any(digest != digests[0] for digest in digests):
        raise SystemExit(f"The answers on {name} differ: {digests}")
