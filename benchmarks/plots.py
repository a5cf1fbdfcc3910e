"""Draws docs/speed.png from the tables in docs/performance.md."""

import re
from pathlib import Path

from matplotlib.figure import Figure

_DOCS = Path(__file__).parent.parent / "docs"
# For each panel, a column that only its table has, and how many cells name a row.
_PANELS = {
    "Itemsets, against the faster of pyfim and rusket": ("rusket ms", 1),
    "Closed, maximal and rules, against pyfim": ("pyfim ms | Speed-up | Basketry MB", 1),
    "Order lines to a data frame, against list() and pyfim": ("list() and pyfim ms", 2),
    "Batches, against pyfim once a query": ("Batch | Basketry ms", 1),
}


def speed_ups(page: str, mark: str, naming_cells: int) -> dict[str, float]:
    table = next(each for each in re.findall(r"(?m)(?:^\|.*\n)+", page) if mark in each)
    titles, _, *rows = (
        [cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()
    )
    at = titles.index("Speed-up")
    return {", ".join(filter(None, row[:naming_cells])): float(row[at].rstrip("×")) for row in rows}


def main() -> None:
    page = (_DOCS / "performance.md").read_text("utf-8")
    figure = Figure(figsize=(12, 6.5), layout="constrained")
    for axes, (title, table) in zip(figure.subplots(2, 2).flat, _PANELS.items(), strict=True):
        ratios = speed_ups(page, *table)
        axes.bar_label(
            axes.barh(list(ratios), list(ratios.values()), color="#2a6f97"), fmt=" %.1f×"
        )
        axes.axvline(1, color="#b23a48", linewidth=1)
        axes.set_title(title, fontsize=10, loc="right")
        axes.set_xlabel("times as fast; the red line is the peer", fontsize=8)
        axes.margins(x=0.12)
        axes.invert_yaxis()
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(_DOCS / "speed.png", dpi=90)


if __name__ == "__main__":
    main()
