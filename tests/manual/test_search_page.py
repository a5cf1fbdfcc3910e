"""The walk-throughs in docs/search.md are what the search does on one thread."""

import re
from pathlib import Path

import numpy as np

from basketry.mining.baskets import Baskets, Block
from basketry.mining.miner import mine
from basketry.mining.root import build_root
from basketry.mining.rows import offsets_of
from basketry.mining.search import Search
from basketry.mining.shared_search import UNSHARED
from basketry.mining.spec import ALL, CLOSED, MAXIMAL, SearchSpec, Sizes
from basketry.runtime.threads import Threads

PAGE = (Path(__file__).parents[2] / "docs" / "search.md").read_text("utf-8")
ITEMS = "abcde"


def example_baskets():
    baskets = re.findall(r"'(\w+)'", re.search(r"unnest\(\[(.*?)\]\)", PAGE)[1])
    codes = np.array([ITEMS.index(item) for basket in baskets for item in basket], np.uint32)
    return Baskets((Block(offsets_of(list(map(len, baskets))), codes),), len(ITEMS))


def spec_for(kind):
    return SearchSpec(min_count=2, sizes=Sizes(1, len(ITEMS)), max_results=100, kind=kind)


def visits(heading):
    """The rows of the last table under the heading, each by column name."""
    section = PAGE.partition(f"### {heading}\n")[2].partition("\n#")[0]
    table = re.findall(r"(?:^\|.*\n)+", section, re.MULTILINE)[-1]
    names, _, *rows = ([cell.strip() for cell in row.split("|")] for row in table.splitlines())
    return [dict(zip(names, row, strict=True)) for row in rows]


def mined(kind):
    """Each itemset as a word, with its count, in the order of output."""
    ordinals = np.arange(len(ITEMS), dtype=np.int32)
    return [
        ("".join(ITEMS[item] for item in itemset), count)
        for chunk in mine(example_baskets(), spec_for(kind), ordinals, Threads().alone())
        for itemset, count in zip(
            np.split(chunk.ordinals, chunk.offsets[1:-1]), chunk.counts, strict=False
        )
    ]


def test_the_records_and_their_order():
    threads = Threads().alone()
    root = build_root(example_baskets(), spec_for(ALL), threads)
    records = Search(root, spec_for(ALL), threads.stop).records(UNSHARED)
    written = [
        f"({ITEMS[root.codes[column]]}, {count}, {size}, {perfect})"
        for column, count, size, perfect in records
    ]
    assert " ".join(written) == " ".join(visit["Records"] for visit in visits("All itemsets"))


def test_what_the_records_stand_for():
    stated = [word for visit in visits("All itemsets") for word in visit["They stand for"].split()]
    assert [word for word, _ in mined(ALL)] == stated


def test_the_closed_sets_and_their_order():
    assert mined(CLOSED) == [
        (visit["Output"], int(visit["Pivot"].split()[1]))
        for visit in visits("Closed itemsets")
        if not visit["Pruned by"]
    ]


def test_the_maximal_set():
    assert mined(MAXIMAL) == [("abcd", 2)]
