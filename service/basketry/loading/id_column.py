"""Finds the column that numbers the baskets, and so holds no item."""

import re
from itertools import pairwise

from basketry.loading.clues import FALSE_WORDS, ID_NAME, ITEMS_NAME, TRUE_WORDS, cells_at
from basketry.loading.head import Row
from basketry.loading.incoming import BadInput
from basketry.loading.options import Options


def find_index_column(
    names: list[str], sample: tuple[list[str], ...], options: Options
) -> int | None:
    if options.id_column is not None:
        return chosen_column(options.id_column, names)
    cells = cells_at(sample, 0)
    return 0 if ID_NAME.fullmatch(names[0].lower()) or is_index(names[0], cells) else None


def is_index(name: str, cells: list[str]) -> bool:
    """An item's column with a stray value must not pass for one, or the item would be lost."""
    if len(set(cells)) < len(cells):
        return False
    flags = sum(cell.lower() in TRUE_WORDS + FALSE_WORDS for cell in cells)
    counts_up = all(map(str.isdecimal, cells)) and cells == sorted(cells, key=int)
    return (
        2 * flags < len(cells)
        or (counts_up and flags < len(cells))
        or ID_NAME.fullmatch(name.lower()) is not None
    )


def leading_id(name: str, names: list[str] | None, rows: list[Row]) -> int | None:
    if names and len(names) > 1 and ID_NAME.fullmatch(names[0].lower()):
        return 0
    firsts = [row.cells[0] for row in rows]
    others = [cell for row in rows for cell in row.cells[1:] if cell]
    if len(rows) < 2 or not others or (names and ITEMS_NAME.fullmatch(names[0].lower())):
        return None
    is_unique, is_apart = len(set(firsts)) == len(firsts), not set(firsts) & set(others)
    patterns = set(map(_pattern, firsts))
    has_one_pattern = len(patterns) == 1 and any(map(str.isdecimal, firsts[0]))
    numbers = [int(re.sub(r"\D", "", cell)[-18:]) for cell in firsts] if has_one_pattern else []
    steps = {later - earlier for earlier, later in pairwise(numbers)}
    counts_up = len(numbers) > 2 and (steps == {1} or (is_apart and len(steps) == 1))
    differs = has_one_pattern and patterns.isdisjoint(map(_pattern, others))
    if is_unique and (counts_up or differs or (is_apart and len(rows) >= 20)):
        return 0
    if differs or (is_apart and has_one_pattern and len(set(firsts)) > 20):
        raise BadInput(
            f"The first column of {name} is unlike the items, but its values repeat.",
            hint="Use --id-column 1 to leave it out, --id-column none to keep it as an item, or "
            "--layout table if rows with the same value make one basket.",
        )
    return None


def _pattern(cell: str) -> str:
    return re.sub(r"\d+", "0", cell)


def id_notices(
    name: str, names: list[str] | None, rows: list[Row], id_column: int | None
) -> tuple[str, ...]:
    firsts = {row.cells[0] for row in rows}
    if id_column is not None and not (names and ID_NAME.fullmatch(names[0].lower())):
        return (f"The first column of {name} was left out as an id. --id-column none keeps it.",)
    is_apart = not any(firsts.intersection(row.cells[1:]) for row in rows)
    if id_column is None and not names and is_apart and 2 < len(firsts) == len(rows):
        return (f"The first column of {name} was kept as items. For ids, use --id-column 1.",)
    return ()


def chosen_column(choice: str | int, names: list[str]) -> int | None:
    wanted, lowered = str(choice).lower(), [name.lower() for name in names]
    if wanted in lowered:
        return lowered.index(wanted)
    if wanted.isdecimal() and 1 <= int(wanted) <= (len(names) or int(wanted)):
        return int(wanted) - 1
    if wanted != "none":
        raise BadInput(
            f"There is no column {choice}.",
            hint="--id-column takes a name, a number from 1, or none.",
        )
    return None
