"""Item slots: columns that share one vocabulary, of which a row holds each word once."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise, takewhile

from basketry.loading.column_names import is_slot, stem_of
from basketry.loading.incoming import BadInput
from basketry.loading.matrix import has_flags
from basketry.loading.numbers import MISSING_WORDS
from basketry.loading.sample import MANY_ROWS, Column, Sample

_SHARED = 0.3  # of the later slots' cells also stand in another slot
_PADDINGS = MISSING_WORDS - {""} | {"0"}


def find_padding(sample: Sample) -> str:
    """The word, such as NA, with which R or pandas filled the rows up. Empty if there is none."""
    ends = Counter(row[-1] for row in sample.rows if row and row[-1].lower() in _PADDINGS)
    if not ends or len({len(row) for row in sample.rows}) > 1:
        return ""
    word = ends.most_common(1)[0][0]
    if not all(b == word for row in sample.rows for a, b in pairwise(row[1:]) if a == word):
        return ""
    if word != "0":
        return word
    last, rows = sample.columns[-1], len(sample.rows)  # zeros also end the rows of a small matrix
    is_sure = is_slot(last.name) or (rows >= MANY_ROWS and len(sample.columns) > 2)
    return word if is_sure and not all(map(has_flags, sample.columns[1:])) else ""


def _shared_share(columns: Sequence[Column]) -> float:
    """Of the cells after the first column. 0 if rows repeat values, as a basket does not."""
    rows = zip(*(column.cells for column in columns), strict=True)
    filled = sum(column.filled for column in columns)
    if sum(len(set(row) - {""}) for row in rows) < 0.9 * filled:
        return 0
    spellings = [{value.removesuffix(".0") for value in column.counts} for column in columns]
    places = Counter(value for values in spellings for value in values)
    shared = sum(
        count
        for column in columns[1:]
        for value, count in column.counts.items()
        if places[value.removesuffix(".0")] > 1
    )
    return shared / max(filled - columns[0].filled, 1)


def is_padded(columns: Sequence[Column]) -> bool:
    """Whether the rows fill these columns from the left, to different lengths."""
    shapes = Counter(zip(*(map(bool, column.cells) for column in columns), strict=True))
    packed = sum(n for shape, n in shapes.items() if sorted(shape, reverse=True) == list(shape))
    return (
        packed >= 0.95 * shapes.total() and max(shapes.values(), default=0) < 0.95 * shapes.total()
    )


def named_slots(columns: Sequence[Column]) -> list[Column]:
    """Under a header. Empty if there are none."""

    def are_slots(group: Sequence[Column]) -> bool:
        if len(group) < 2 or not group[0].filled or any(each.is_temporal for each in group):
            return False
        is_named = is_slot(group[0].name) or not stem_of(group[-1].name)
        clues = [is_named, is_padded(group), share_vocabulary(group)]
        return sum(clues) >= 2 and not group[0].is_amount

    groups = sorted(
        _series(columns), key=lambda group: (not is_slot(group[0].name), group[0].is_typed)
    )
    return next(filter(are_slots, groups), [])


def _series(columns: Sequence[Column]) -> Iterator[list[Column]]:
    """Columns with one name and a number, or with no name; then those with words in common."""
    by_stem, stem = defaultdict(list), None
    for column in columns:
        if column.name or column.at == 0:
            stem = stem_of(column.name) if column.name else None
        by_stem[stem].append(column)
    for group in by_stem.values():
        # A table's row that is too long now and then is a mistake, and no basket.
        if len(group) > 1 and (group[1].name or 10 * group[1].filled > group[0].filled):
            yield group
    texts = [column for column in columns if not column.is_typed and column.filled]
    places = Counter(value for column in texts for value in column.counts)
    shares = [
        each for each in texts if 2 * sum(places[v] > 1 for v in each.counts) > len(each.counts)
    ]
    if 2 * len(shares) > len(columns):
        tail = takewhile(
            lambda column: column.filled < shares[-1].filled and not column.is_typed,
            (column for column in columns if column.at > shares[-1].at),
        )
        yield [*shares, *tail]


def leading_columns(sample: Sample) -> list[Column]:
    """Without a header: those before the items, such as an id and a date."""
    leading: list[Column] = []
    for column in sample.columns[:-1]:
        later = sample.columns[column.at + 1 :]
        if len(sample.rows) < 2 or column.filled < len(sample.rows):
            break
        is_apart, differs = _is_apart(column, later), _has_own_code(column, later)
        is_known = is_apart and len(sample.rows) >= MANY_ROWS
        steps = _steps(column) if _is_coded(column) else set()
        counts_up = len(sample.rows) > 2 and (steps == {1} or (is_apart and len(steps) == 1))
        is_date = column.is_temporal and not later[-1].is_temporal
        if (
            is_date
            or (column.is_unique and (counts_up or differs or is_known))
            or (leading and (differs or is_known) and later[0].filled >= 0.9 * column.filled)
        ):
            leading.append(column)
        else:
            break
    return leading


def without_trailing(columns: list[Column], sample: Sample) -> list[Column]:
    """Without a header: a column after the slots is filled where the one before it is not."""
    for before, column in pairwise(columns if not sample.is_ragged else ()):
        if before.filled < column.filled >= 0.9 * len(sample.rows) and is_padded(
            columns[: columns.index(column)]
        ):
            return columns[: columns.index(column)]
    return columns


def require_items_first(sample: Sample) -> None:
    first, *later = sample.columns
    if not later or len(sample.rows) < 2 or not _is_coded(first):
        return
    if _has_own_code(first, later) or (len(first.counts) > MANY_ROWS and _is_apart(first, later)):
        raise BadInput(
            f"The first column of {sample.source} is unlike the items, but its values repeat.",
            hint="Use --id-column 1 to leave it out, --id-column none to keep it as an item, or "
            "--layout table if rows with the same value make one basket.",
        )


def is_first_apart(sample: Sample) -> bool:
    first, *later = sample.columns
    return _is_apart(first, later)


def _is_apart(column: Column, later: Sequence[Column]) -> bool:
    return not any(column.counts.keys() & each.counts.keys() for each in later)


def _is_coded(column: Column) -> bool:
    return len(column.patterns) == 1 and any(map(str.isdecimal, column.cells[0]))


def _has_own_code(column: Column, later: Sequence[Column]) -> bool:
    return _is_coded(column) and not any(column.patterns & each.patterns for each in later)


def share_vocabulary(columns: Sequence[Column]) -> bool:
    return _shared_share(columns) > _SHARED


def are_unnamed_slots(columns: Sequence[Column], sample: Sample) -> bool:
    return sample.is_ragged or share_vocabulary(columns)


def has_runs(sample: Sample) -> bool:
    """Whether equal first cells stand together as keys do, and not by sorting baskets."""
    runs = [key for key, _ in groupby(row[0] for row in sample.rows)]
    is_sorted = all(
        list(row) in (sorted(row), sorted(row, key=lambda cell: (len(cell), cell)))
        for row in sample.rows
    )
    are_keys = 1 < len(runs) == len(set(runs)) <= 0.8 * len(sample.rows)
    return are_keys and (is_first_apart(sample) or not is_sorted)


def numbers_the_rows(column: Column) -> bool:
    return set(column.cells[:1]) <= {"0", "1"} and _steps(column) <= {1}


def _steps(column: Column) -> set[int]:
    numbers = (int("".join(filter(str.isdecimal, cell))[-18:] or 0) for cell in column.cells)
    return {later - earlier for earlier, later in pairwise(numbers)}
