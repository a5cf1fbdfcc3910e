"""Finds the rows of a report that are no data: totals, and notes at its end.

A row is a total only if its figures are the sums of the rows above it. Sums also come about by
chance. So it must also say "total", or lack something that all rows of data have; or else be the
last row, and the sum of too much for chance.
"""

import math
import re
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from basketry.loading.numbers import CURRENCY, MISSING_WORDS
from basketry.loading.sample import TYPED

Cells = Sequence[str]
Numbered = tuple[int, Cells]
_Figures = dict[int, float]  # by column

MOST_FOOTER_ROWS = 5

_TOTAL = re.compile(
    r"(grand|sub|for|overall|général|general|totals?|subtotals?|totale|totaal|sums?|summe|suma"
    r"|soma|gesamt\w*|zwischensumme|ergebnis|итого?|всего|合计|合計|总计|総計|小计|小計| )+"
)
_FIGURE = re.compile(rf"(\(?-?)(?:{CURRENCY} ?)?(-?)(\d[\d.,\s]*?)\s?(?:{CURRENCY})?\)?")
_LETTERS = re.compile(r"[^\W\d_]+")
_MOST_PASSES = 3
_UNLIKELY = 16  # one figure that sums 16 rows, or two that sum 4


def says_total(words: str) -> bool:
    return _TOTAL.fullmatch(words) is not None


class _Kind(NamedTuple):
    odd: tuple[int, ...] = ()  # the columns in which it lacks a full row's value or figure
    label: str = ""  # its words, but for those of the row above

    @property
    def says_total(self) -> bool:
        return says_total(self.label)


class _Sum(NamedTuple):
    row: Numbered
    span: int  # of so many rows
    is_telling: bool  # a figure is neither the one above nor the next in counting
    is_in_group: bool  # it has the key of the row above, as a line would


@dataclass
class Findings:
    totals: list[Numbered] = field(default_factory=list)
    notes: list[Numbered] = field(default_factory=list)
    unproven: Numbered | None = None  # it says "total", and is not one


@dataclass
class _Pass:
    found: Findings = field(default_factory=Findings)
    sums: dict[_Kind, list[_Sum]] = field(default_factory=lambda: defaultdict(list))
    data_kinds: set[_Kind] = field(default_factory=set)
    last_data_line: int = -1

    def is_by_chance(self, kind: _Kind) -> bool:
        sums = self.sums[kind]
        if kind.says_total and kind.odd and any(each.span > 1 for each in sums):
            return False
        if sums[-1].row[0] < self.last_data_line:
            return True
        if kind.says_total:
            return kind in self.data_kinds
        if len(sums) == 1 and sums[0].is_in_group:
            return True
        usual_gaps = {at for each in self.data_kinds for at in each.odd}
        is_peculiar = not kind.odd or not usual_gaps.issuperset(kind.odd)
        return not is_peculiar or not any(each.is_telling and each.span > 1 for each in sums)


class TotalFinder:
    def __init__(self, first_rows: Sequence[Cells]) -> None:
        self._first_rows = first_rows
        text = "\n".join("\n".join(row) for row in first_rows[:200])
        has_commas = re.search(r"\d,\d\d?\b", text) and not re.search(r"(?m)^\d+\.\d\d?$", text)
        self._marks = str.maketrans({".": "", ",": "."} if has_commas else {",": ""})
        fullest = max(first_rows[:20], key=lambda row: sum(map(bool, row)))
        self._filled = [at for at, cell in enumerate(fullest) if cell]
        self._with_figures = self._figures_of(fullest).keys()

    def may_be_among(self, last_rows: Sequence[Cells]) -> bool:
        """From a file's last rows: whether it is worth reading all of it for them."""
        if len(last_rows) < 2 or self._is_note(last_rows[-1]):
            return True
        kinds = [self._kind(row, before) for before, row in pairwise(last_rows)]
        if any(kind.says_total for kind in kinds):
            return True
        before, last = map(self._figures_of, last_rows[-2:])
        if kinds[-1].odd:
            # A gap that many first rows have too is the export's habit, unless they are subtotals.
            alike = [row for row in self._first_rows if self._odd(row) == kinds[-1].odd]
            return len(alike) < 10 or self._ends_in_totals(alike[-1])
        is_larger = bool(last) and all(each >= 2 * before.get(at, 0) for at, each in last.items())
        return is_larger and all(figure >= self._first_sum(at) for at, figure in last.items())

    def find(self, rows: Callable[[], Iterable[Numbered]]) -> Findings:
        """A row that was wrongly taken for a total is missing from later sums, hence the passes."""
        banned: set[_Kind] = set()
        for _ in range(_MOST_PASSES):
            done = self._read(rows(), banned)
            if not (by_chance := set(filter(done.is_by_chance, done.sums))):
                done.found.totals += sorted(one.row for each in done.sums.values() for one in each)
                break
            banned |= by_chance
        return done.found

    def _ends_in_totals(self, row: Cells) -> bool:
        rows = list(enumerate(self._first_rows))
        end = next(at for at, each in rows if each is row)
        return bool(self.find(lambda: rows[: end + 1]).totals)

    def _read(self, rows: Iterable[Numbered], banned: set[_Kind]) -> _Pass:
        done, count, running = _Pass(), 0, defaultdict[int, float](float)
        # The count of rows and their sums: at the start, and at the latest total of each kind.
        marks: dict[_Kind | None, tuple[int, _Figures]] = {None: (0, {})}
        before: Cells = []
        last_line = 0
        notes: deque[Numbered] = deque(maxlen=MOST_FOOTER_ROWS)
        for line, cells in rows:
            figures, kind = self._figures_of(cells), self._kind(cells, before)
            follows_data = last_line == done.last_data_line == line - 1
            is_set_off, last_line = not follows_data, line
            if kind.odd or kind.says_total:
                starts = list(marks.values())
                repeated = {at for at in figures if before[at : at + 1] == cells[at : at + 1]}
            else:
                starts, repeated = (
                    [marks[None]] if count * len(figures) ** 2 >= _UNLIKELY else [],
                    set(),
                )
            spans = [
                count - start
                for start, earlier in starts
                if start < count and _are_sums(figures, repeated, running, earlier)
            ]
            if spans and kind not in banned:
                above = self._figures_of(before)
                is_telling = any(abs(each - above.get(at, 0)) > 1 for at, each in figures.items())
                is_in_group = any(a and a == b for a, b in zip(cells, before, strict=False))
                done.sums[kind].append(_Sum((line, cells), max(spans), is_telling, is_in_group))
                marks[kind] = count, dict(running)
                notes.clear()
                continue
            if is_set_off and self._is_note(cells) and not (kind.says_total and figures):
                notes.append((line, cells))
                continue
            notes.clear()
            done.data_kinds.add(kind if kind.says_total else _Kind(kind.odd))
            if kind.odd and kind.says_total:
                done.found.unproven = done.found.unproven or (line, cells)
            for at, figure in figures.items():
                running[at] += figure
            count, done.last_data_line, before = count + 1, line, cells
        done.found.notes += notes
        return done

    def _odd(self, cells: Cells) -> tuple[int, ...]:
        return tuple(
            at
            for at in self._filled
            if at >= len(cells)
            or not cells[at]
            or (
                at in self._with_figures
                and not cells[at][-1].isdigit()
                and self._is_word(cells[at])
            )
        )

    def _kind(self, cells: Cells, before: Cells) -> _Kind:
        known = set(_LETTERS.findall(" ".join(before).lower()))
        words = _LETTERS.findall(" ".join(cells).lower())
        kind = _Kind(self._odd(cells), " ".join(word for word in words if word not in known))
        return kind if kind.says_total else _Kind(kind.odd)

    def _is_word(self, cell: str) -> bool:
        return self._figure(cell) is None and cell.lower() not in MISSING_WORDS

    def _is_note(self, cells: Cells) -> bool:
        """A sentence, perhaps cut at its commas, where a row of several cells should be."""
        filled = list(filter(None, cells))
        most = max(1, min(3, len(self._filled) // 4))
        is_short = len(self._filled) > 2 and bool(cells[0]) and len(filled) <= most
        return is_short and any(" " in cell and not TYPED.fullmatch(cell) for cell in filled)

    def _first_sum(self, at: int) -> float:
        return sum(self._figure(row[at]) or 0 for row in self._first_rows[:-1] if at < len(row))

    def _figures_of(self, cells: Cells) -> _Figures:
        figures = enumerate(map(self._figure, cells))
        return {at: figure for at, figure in figures if figure is not None}

    def _figure(self, cell: str) -> float | None:
        if cell.isdecimal():
            return float(cell)
        if not (match := _FIGURE.fullmatch(cell)):
            return None
        try:
            size = float("".join(match[3].split()).translate(self._marks))
        except ValueError:
            return None
        return -size if match[1] or match[2] else size


def _are_sums(figures: _Figures, repeated: set[int], now: _Figures, earlier: _Figures) -> bool:
    """A subtotal may repeat its group's id. Amounts may be a cent off, from rounding."""
    has_sum = False
    for at, figure in figures.items():
        if math.isclose(figure, now.get(at, 0) - earlier.get(at, 0), abs_tol=0.0101):
            has_sum = has_sum or figure != 0
        elif at not in repeated:
            return False
    return has_sum
