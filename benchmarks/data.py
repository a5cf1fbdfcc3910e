"""The data sets: public files from a folder, or generated ones."""

import gzip
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from basketry.synthetic import Independent, Quest, generate


@dataclass(frozen=True)
class Case:
    data: str
    min_count: int
    target: str = "ITEMSETS"  # or CLOSED ITEMSETS, MAXIMAL ITEMSETS, or RULES at confidence 0.5


PUBLIC = [
    Case("retail", 9),
    Case("BMS-WebView-1", 36),
    Case("BMS-WebView-2", 16),
    Case("T10I4D100K", 20),
    Case("online_retail", 60),
    Case("mushroom", 406),
    Case("chess", 1598),
    Case("connect", 47290),
    Case("covtype", 2000),
    Case("retail", 9, "CLOSED ITEMSETS"),
    Case("BMS-WebView-1", 30, "CLOSED ITEMSETS"),
    Case("connect", 27023, "CLOSED ITEMSETS"),
    Case("chess", 1279, "CLOSED ITEMSETS"),
    Case("BMS-WebView-2", 8, "MAXIMAL ITEMSETS"),
    Case("chess", 959, "MAXIMAL ITEMSETS"),
    Case("connect", 13512, "MAXIMAL ITEMSETS"),
    Case("retail", 18, "RULES"),
    Case("online_retail", 104, "RULES"),
]

MODELS = {
    "quest-1k": (Quest(items=200, patterns=200), 1_000),
    "quest-100k": (Quest(), 100_000),
    "quest-1m": (Quest(items=10_000), 1_000_000),
    "quest-long": (Quest(basket_size=40, pattern_size=10), 100_000),
    "independent-sparse": (Independent(500, 0.02), 500_000),
    "independent-dense": (Independent(40, 0.5), 100_000),
}
GENERATED = [
    Case("quest-1k", 10),
    Case("quest-100k", 25),
    Case("quest-1m", 500),
    Case("quest-long", 700),
    Case("independent-sparse", 200),
    Case("independent-dense", 3000),
    Case("quest-100k", 10, "CLOSED ITEMSETS"),
    Case("quest-long", 500, "MAXIMAL ITEMSETS"),
    Case("quest-100k", 25, "RULES"),
]


def find_file(name: str, folder: Path) -> Path | None:
    return next((path for end in ("dat", "dat.gz") for path in folder.rglob(f"{name}.{end}")), None)


def load(name: str, folder: Path | None) -> pa.ListArray:
    """One list for each basket, with items renumbered from 0, as rusket needs."""
    if name in MODELS:
        baskets = pa.concat_arrays([batch["items"] for batch in generate(*MODELS[name])])
    else:
        path = find_file(name, folder)
        with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as lines:
            baskets = pa.array([sorted(set(map(int, line.split()))) for line in lines])
    codes = np.unique(baskets.values.to_numpy(), return_inverse=True)[1]
    return pa.ListArray.from_arrays(baskets.offsets, codes.astype(np.int32))
