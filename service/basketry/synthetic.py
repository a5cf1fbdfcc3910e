"""Seeded synthetic baskets of the two kinds that the papers measure, a chunk at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from basketry.db.arrays import from_numpy

Integers = NDArray[np.int64]
Lines = tuple[Integers, Integers]  # basket and item
Draw = Callable[[int], Lines]  # makes that many baskets

SCHEMA = pa.schema({"basket_id": pa.int64(), "items": pa.list_(pa.int32())})
_CHUNK_LINES = 1_000_000


@dataclass(frozen=True)
class Quest:
    """Baskets filled from weighted, overlapping, partly dropped patterns.

    The model is that of Agrawal and Srikant's IBM Quest generator (VLDB 1994).
    """

    items: int = 1000
    basket_size: float = 10
    patterns: int = 2000
    pattern_size: float = 4

    def drawer(self, random: np.random.Generator) -> Draw:
        patterns = list(self._patterns(random))
        members = np.concatenate(patterns)
        sizes = np.array([len(pattern) for pattern in patterns])
        starts = np.cumsum(sizes) - sizes
        weights = random.exponential(size=self.patterns)
        corruption = random.normal(0.5, 0.1, self.patterns).clip(0, 0.95)

        def draw(baskets: int) -> Lines:
            ends = np.cumsum(1 + random.poisson(max(self.basket_size - 1, 0), baskets))
            picks = random.choice(self.patterns, ends[-1], p=weights / weights.sum())
            kept = np.maximum(sizes[picks] - (random.geometric(1 - corruption[picks]) - 1), 1)
            firsts = np.cumsum(kept) - kept
            # A pattern goes whole into the basket that has room for the larger half of it.
            homes = np.searchsorted(ends, firsts + (kept - 1) // 2, side="right")
            used = np.repeat(np.flatnonzero(homes < baskets), kept[homes < baskets])
            turn = random.integers(sizes[picks])[used] + np.arange(len(used)) - firsts[used]
            return homes[used], members[starts[picks[used]] + turn % sizes[picks[used]]]

        return draw

    def _patterns(self, random: np.random.Generator) -> Iterator[Integers]:
        pattern = np.zeros(0, np.int64)
        for size in 1 + random.poisson(max(self.pattern_size - 1, 0), self.patterns):
            inherited = random.permutation(pattern)[: round(size * min(random.exponential(0.5), 1))]
            fresh = random.integers(self.items, size=size - len(inherited))
            pattern = np.union1d(inherited, fresh)
            yield random.permutation(pattern)


@dataclass(frozen=True)
class Independent:
    """Each item is in each basket with the same probability, as in the FastARM paper."""

    items: int = 500
    density: float = 0.1

    @property
    def basket_size(self) -> float:
        return self.items * self.density

    def drawer(self, random: np.random.Generator) -> Draw:
        def draw(baskets: int) -> Lines:
            cells = baskets * self.items
            count = random.binomial(cells, self.density)
            return np.divmod(random.choice(cells, count, replace=False, shuffle=False), self.items)

        return draw


def generate(model: Quest | Independent, baskets: int, seed: int = 0) -> Iterator[pa.RecordBatch]:
    """Batches of `SCHEMA`. Baskets are numbered from 1, and items from 0."""
    draw = model.drawer(np.random.default_rng(seed))
    step = max(1, int(_CHUNK_LINES / max(model.basket_size, 1)))
    for first in range(0, baskets, step):
        count = min(step, baskets - first)
        homes, items = draw(count)
        cells = np.sort(homes * model.items + items)
        cells = cells[np.diff(cells, prepend=-1) != 0]
        offsets = np.searchsorted(cells, np.arange(count + 1) * model.items)
        lists = pa.ListArray.from_arrays(
            from_numpy(offsets.astype(np.int32)), from_numpy((cells % model.items).astype(np.int32))
        )
        numbers = from_numpy(np.arange(first + 1, first + count + 1))
        yield pa.RecordBatch.from_arrays([numbers, lists], schema=SCHEMA)
