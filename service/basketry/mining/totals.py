"""Sums, extremes and distinct values over the baskets that hold each of some given itemsets.

The itemsets form a prefix tree, rarest items first, so that few baskets get far into it. A basket
is matched against the tree once, and each node that it reaches takes its parent's running total
plus that of one item's lines.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from basketry.mining.baskets import Block
from basketry.mining.intrinsics import read_shared
from basketry.mining.itemsets import Itemsets, sizes_of
from basketry.mining.jit import Int64s, UInt32s, inline, kernel, signed, unsigned

# How two amounts combine. All are held as int64: a float by its bits, and for the last three a
# value by its rank, with -1 for NULL.
ADD, ADD_FLOATS, LEAST, GREATEST, MARK = range(5)
# Which of a basket's lines count: those of the itemset, all of them, or each item's apart.
OWN, WHOLE, BY_ITEM = range(3)


class Tree(NamedTuple):
    """The first nodes are the roots, one for each group. A node's children lie side by side."""

    items: UInt32s  # by rank
    children: UInt32s  # node n's are children[n]:children[n + 1]
    places: Int64s  # where the path of a node that ends an itemset starts, among all such; or -1
    rows: Int64s  # its number among such nodes


class Lines(NamedTuple):
    """Row r has the items codes[ends[r]:ends[r + 1]]; without `ends`, just codes[r]."""

    ends: Int64s
    codes: UInt32s
    ranks: UInt32s  # by code; the highest stands for the items that no itemset holds


class Tally(NamedTuple):
    """One thread's totals, with a row for each column of amounts."""

    operations: Int64s
    scopes: Int64s
    by_itemset: Int64s
    by_place: Int64s
    marks: Int64s  # for MARK: a row of bits for each itemset


class _Scratch(NamedTuple):
    seen: Int64s  # by rank: the latest basket with that item
    cells: Int64s  # by column and rank: the total of its lines there
    firsts: UInt32s  # by rank: its node below the group's root, or 0
    matched: UInt32s  # the nodes that the basket reaches, parents first
    parents: UInt32s  # their positions in `matched`
    running: Int64s
    chain: Int64s  # for MARK, whose cells point here: a value, and the same item's entry before it


def build_tree(itemsets: Itemsets, groups: Int64s, group_count: int) -> tuple[Tree, Int64s, Int64s]:
    """The itemsets hold ranks. Returns each one's row too, and the place of each of its items."""
    sizes = sizes_of(itemsets)
    keys = np.repeat(np.arange(len(sizes)) << 32, sizes) | itemsets.ordinals
    order = np.argsort(keys)
    ranks, nodes, count = itemsets.ordinals[order], groups.copy(), group_count
    levels, active, depth = [np.full(group_count, -1 << 32)], np.arange(len(sizes)), 0
    while len(active):
        edges = nodes[active] << 32 | ranks[itemsets.offsets[active] + depth]
        level, positions = np.unique(edges, return_inverse=True)
        nodes[active], count, depth = count + positions, count + len(level), depth + 1
        levels.append(level)
        active = active[sizes[active] > depth]
    edges = np.concatenate(levels)
    children = np.searchsorted(edges >> 32, np.arange(count + 1)).astype(np.uint32)
    ends, firsts, rows = np.unique(nodes, return_index=True, return_inverse=True)
    starts, (places, numbers) = np.cumsum(sizes[firsts]) - sizes[firsts], np.full((2, count), -1)
    places[ends], numbers[ends] = starts, np.arange(len(ends))
    item_places = np.empty(len(order), np.int64)
    item_places[order] = np.repeat(starts[rows] - itemsets.offsets[:-1], sizes) + np.arange(
        len(order)
    )
    return Tree(edges.astype(np.uint32), children, places, numbers), rows, item_places


class Totaller:
    """One thread's work on a tree."""

    def __init__(
        self, tree: Tree, lines: Lines, columns: Sequence[tuple[int, int]], places: int, words: int
    ) -> None:
        """`columns` has the operation and the scope of each. At most one is MARK, with `words`."""
        operations, scopes = np.array(columns, np.int64).T.copy()
        rows, items, nodes = int(tree.rows.max()) + 1, int(lines.ranks.max()) + 1, len(tree.items)
        nothing = np.where(operations >= LEAST, -1, 0)[:, None]
        self.tally = Tally(
            operations,
            scopes,
            np.repeat(nothing, rows, axis=1),
            np.zeros((len(columns), places if BY_ITEM in scopes else 0), np.int64),
            np.zeros((rows, words), np.int64),
        )
        self._scratch = _Scratch(
            np.full(items, -1),
            np.zeros((len(columns), items), np.int64),
            np.zeros(items, np.uint32),
            np.zeros(nodes + 1, np.uint32),
            np.zeros(nodes + 1, np.uint32),
            np.zeros(nodes + 1, np.int64),
            np.zeros((2, 0), np.int64),
        )
        self._tree, self._lines, self._baskets = tree, lines, 0
        self._most_items = int(np.diff(lines.ends).max(initial=1)) if words else 0  # in one row

    def add(self, group: int, baskets: Block, amounts: Int64s, stop: Int64s) -> None:
        """The baskets hold row numbers. `amounts` has a row for each column, in their order."""
        if MARK in self.tally.operations:
            longest = self._most_items * int(np.diff(baskets.offsets).max())
            self._scratch = self._scratch._replace(chain=np.empty((2, longest), np.int64))
        given = baskets.offsets, baskets.codes, amounts, self._baskets
        _total_baskets(self._tree, group, self._lines, *given, self._scratch, self.tally, stop)
        self._baskets += baskets.basket_count


def merged(tallies: Sequence[Tally]) -> Tally:
    first, *others = tallies
    for other in others:
        first.marks[:] |= other.marks
        for at, operation in enumerate(first.operations):
            for ours, theirs in (
                (first.by_itemset, other.by_itemset),
                (first.by_place, other.by_place),
            ):
                _merge(operation, ours[at], theirs[at])
    return first


@kernel
def _merge(operation: int, ours: Int64s, theirs: Int64s) -> None:
    for at in range(len(ours)):
        ours[at] = _combined(operation, ours[at], theirs[at])


@inline
def _combined(operation: int, one: int, other: int) -> int:
    if operation == ADD:
        return one + other
    if operation == ADD_FLOATS:
        total = np.int64(one).view(np.float64) + np.int64(other).view(np.float64)
        return signed(np.float64(total).view(np.int64))
    if operation == LEAST:
        return signed(min(unsigned(one), unsigned(other)))
    return max(one, other)


@kernel
def _total_baskets(
    tree: Tree,
    root: int,
    lines: Lines,
    offsets: Int64s,
    rows: UInt32s,
    amounts: Int64s,
    first_basket: int,
    scratch: _Scratch,
    out: Tally,
    stop: Int64s,
) -> None:
    for child in range(tree.children[root], tree.children[root + 1]):
        scratch.firsts[tree.items[child]] = child
    for basket in range(len(offsets) - 1):
        if read_shared(stop, 0):
            return
        first, end, stamp = offsets[basket], offsets[basket + 1], first_basket + basket
        count = _enter_lines(lines, rows, amounts, first, end, offsets[0], stamp, scratch, out)
        count = _match(tree, count, stamp, scratch)
        for column in range(len(out.operations) if count > 1 else 0):
            basket_amounts = amounts[column, first - offsets[0] : end - offsets[0]]
            if out.operations[column] == MARK:
                _mark(tree, basket_amounts, count, column, scratch, out)
            else:
                _add_up(tree, basket_amounts, count, column, scratch, out)
    for child in range(tree.children[root], tree.children[root + 1]):
        scratch.firsts[tree.items[child]] = 0


@inline
def _items_of(lines: Lines, row: int) -> tuple[int, int]:
    if len(lines.ends):
        return lines.ends[row], lines.ends[row + 1]
    return signed(row), signed(row) + 1


@inline
def _enter_lines(
    lines: Lines,
    rows: UInt32s,
    amounts: Int64s,
    first: int,
    end: int,
    origin: int,
    stamp: int,
    scratch: _Scratch,
    out: Tally,
) -> int:
    """Totals the basket's lines by item, and matches the children of the root, at position 0."""
    count, entries = 1, 0
    for line in range(first, end):
        start, stop = _items_of(lines, signed(rows[unsigned(line)]))
        for at in range(start, stop):
            rank = lines.ranks[lines.codes[unsigned(at)]]
            is_new = scratch.seen[rank] != stamp
            for column in range(len(out.operations)):
                amount = amounts[unsigned(column), unsigned(line - origin)]
                if out.operations[column] == MARK:
                    scratch.chain[0, entries] = amount
                    scratch.chain[1, entries] = -1 if is_new else scratch.cells[column, rank]
                    amount, entries = entries, entries + 1
                elif not is_new:
                    amount = _combined(out.operations[column], scratch.cells[column, rank], amount)
                scratch.cells[unsigned(column), rank] = amount
            scratch.seen[rank] = stamp
            scratch.matched[unsigned(count)], scratch.parents[unsigned(count)] = (
                scratch.firsts[rank],
                0,
            )
            count += is_new & (scratch.firsts[rank] != 0)
    return count


@inline
def _match(tree: Tree, count: int, stamp: int, scratch: _Scratch) -> int:
    """Appends each matched node's matching children, until none is left."""
    position = 1
    while position < count:
        node = scratch.matched[unsigned(position)]
        for child in range(tree.children[node], tree.children[node + np.uint32(1)]):
            scratch.matched[unsigned(count)], scratch.parents[unsigned(count)] = child, position
            count += scratch.seen[tree.items[child]] == stamp
        position += 1
    return count


@inline
def _add_up(
    tree: Tree, amounts: Int64s, count: int, column: int, scratch: _Scratch, out: Tally
) -> None:
    operation, scope, running = out.operations[column], out.scopes[column], scratch.running
    running[0] = -1 if operation >= LEAST else 0
    for line in range(len(amounts) if scope == WHOLE else 0):
        running[0] = _combined(operation, running[0], amounts[line])
    for position in range(unsigned(1), unsigned(count)):
        node, total = scratch.matched[position], running[scratch.parents[position]]
        if scope == OWN:
            total = _combined(operation, total, scratch.cells[unsigned(column), tree.items[node]])
        running[position] = total + 1 if scope == BY_ITEM else total  # there it is the depth
        row = tree.rows[node]
        if row < 0:
            continue
        if scope != BY_ITEM:
            at = unsigned(column), unsigned(row)
            out.by_itemset[at] = _combined(operation, out.by_itemset[at], total)
            continue
        above, place = signed(position), tree.places[node] + total
        while above:
            cell = scratch.cells[column, tree.items[scratch.matched[above]]]
            out.by_place[column, place] = _combined(operation, out.by_place[column, place], cell)
            above, place = signed(scratch.parents[above]), place - 1


@inline
def _mark(
    tree: Tree, values: Int64s, count: int, column: int, scratch: _Scratch, out: Tally
) -> None:
    """Sets a bit for each value of a line that counts for a matched itemset."""
    for position in range(1, count):
        row = tree.rows[scratch.matched[position]]
        if row < 0:
            continue
        for line in range(len(values) if out.scopes[column] == WHOLE else 0):
            _set_bit(out.marks, row, values[line])
        above = signed(position) if out.scopes[column] == OWN else 0
        while above:
            entry = scratch.cells[column, tree.items[scratch.matched[above]]]
            while entry >= 0:
                _set_bit(out.marks, row, scratch.chain[0, entry])
                entry = scratch.chain[1, entry]
            above = signed(scratch.parents[above])


@inline
def _set_bit(marks: Int64s, row: int, value: int) -> None:
    if value >= 0:
        marks[row, value >> 6] |= 1 << (value & 63)
