"""Gives text columns their types, judged on all rows. A column that fits none stays text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from basketry.loading import dates, numbers
from basketry.loading.incoming import BadInput, Reading
from basketry.loading.sample import SAMPLE_ROWS, Column
from basketry.sqltext import quote_name

_FIGURES = re.compile(r"-?[1-9][\d.,/: -]*")
_MONEY = re.compile(
    rf"[-(]?({numbers.CURRENCY})\s?-?[\d.,]+\)?|[-(]?[\d.,\s]+?({numbers.CURRENCY})\)?"
)
_CODE_NAME = re.compile(r".*(item|product|article|code|sku|id|no|number|key)s?", re.IGNORECASE)


@dataclass(eq=False)
class _TextColumn:
    name: str
    start: Column
    written: str
    value: str  # without its currency sign
    example: str | None = None
    bits: int = 0
    spellings: list[dates.Spelling] = field(default_factory=list)
    has_time: bool = False
    is_padded: bool = False

    @property
    def is_typed(self) -> bool:
        return numbers.is_readable(self.bits) or bool(self.spellings)


def typed_columns(
    raw: str,
    values: dict[str, tuple[str, Column]],
    as_text: set[str],
    delimiter: str,
    reading: Reading,
) -> dict[str, str | None]:
    """From each column's text in `raw` and its first cells, its typed value. None if empty."""
    options = reading.options
    columns = [_TextColumn(name, start, value, value) for name, (value, start) in values.items()]
    stored = {name for name, kind in reading.target_types.items() if kind == "VARCHAR"}
    judged = [
        each for each in columns if each.name not in as_text and each.name.lower() not in stored
    ]
    for column in judged:
        known = (cell for cell in column.start.counts if cell.lower() not in numbers.MISSING_WORDS)
        column.example = next(known, None)
    late = [column for column in judged if column.example is None]
    _find_examples(f"({raw})", late, reading)
    for column in judged:
        column.spellings = dates.spellings_like(column.example or "", options.date_order)
        if money := _MONEY.fullmatch(column.example or ""):
            column.value = numbers.without_currency(column.value, money[1] or money[2])
    # What the first rows already show to be text needs no further look.
    hopeful = [
        each for each in judged if each.example and (each in late or each.start.is_all_typed)
    ]
    texts = [column for column in judged if column not in hopeful]
    for column in texts:
        column.spellings = []
    sample = f"(FROM ({raw}) LIMIT {SAMPLE_ROWS})"
    if undecided := [each for each in hopeful if each.spellings[1:] and each not in late]:
        _judge(sample, undecided, reading)  # a spelling that fails is slow to try
    _judge(f"({raw})", hopeful, reading, texts)
    for column in hopeful:
        _keep_codes_apart(f"({raw})", column, reading)
    for column in judged:
        column.value = column.value if column.is_typed else column.written
    _explain_texts([column for column in judged if not column.is_typed], sample, reading)
    all_bits = [column.bits for column in hopeful]
    shown = numbers.shown_mark(list(filter(numbers.is_readable, all_bits)))

    def cast(column: _TextColumn) -> str | None:
        if column.spellings:
            return dates.cast_sql(
                column.value, column.name, column.example or "", column.spellings, column.has_time
            )
        if column.is_typed:
            number = numbers.cast_sql(
                column.value, column.name, column.bits, options.decimal, shown, delimiter
            )
            if number == column.value:
                return column.written
            is_whole_money = column.value != column.written and column.bits & numbers.INTEGER
            return f"{number}::DOUBLE" if is_whole_money else number
        return None if column in late and column.example is None else column.value

    return {column.name: cast(column) for column in columns}


def is_padded_sql(text: str) -> str:
    ends = ((end, space) for end in ("prefix", "suffix") for space in " \u00a0")
    return " OR ".join(f"{end}({text}, '{space}')" for end, space in ends)


def _explain_texts(columns: list[_TextColumn], sample: str, reading: Reading) -> None:
    """For columns that stay text, although their first values promised more."""
    order = reading.options.date_order
    for column in columns:
        if order and _is_other_order(column, sample, reading):
            raise BadInput(
                f"Column {column.name} has dates such as {column.example}, "
                f"which are not all in the order {order}.",
                hint="Change --date-order, or leave it out.",
            )
    for column in columns:
        example = column.example or ""
        if column.start.is_typed:
            example = next(filter(_FIGURES.fullmatch, column.start.counts), "")
        if _FIGURES.fullmatch(example):
            reading.notices.append(
                f"Column {column.name} stays text. It has values like {example}, but as numbers "
                "or dates some of its values would be lost or changed."
            )
        elif column.is_padded and column.example:
            reading.notices.append(
                f"Column {column.name} has values that start or end with a space, which is kept. "
                f"To count them with those that do not, mine trim({quote_name(column.name)})."
            )


def _keep_codes_apart(rows: str, column: _TextColumn, reading: Reading) -> None:
    """The items 1.1 and 1.10 are two, although as prices they would be one."""
    has_fractions = column.bits & (numbers.POINT | numbers.INTEGER) == numbers.POINT
    if has_fractions and _CODE_NAME.fullmatch(column.name):
        number = f"TRY_CAST({column.value} AS DOUBLE)"
        merges = f"count(DISTINCT trim({column.value})) > count(DISTINCT {number})"
        query = f"SELECT {merges} FROM {rows} WHERE isfinite({number})"
        if reading.row(query)[0]:
            column.bits = 0


def _is_other_order(column: _TextColumn, sample: str, reading: Reading) -> bool:
    example, given = column.example or "", reading.options.date_order
    others = [
        each for each in dates.spellings_like(example, None) if each.order not in (None, given)
    ]
    trial = replace(column, spellings=others)
    if others:
        _judge(sample, [trial], reading)
    return bool(trial.spellings)


def _find_examples(rows: str, columns: list[_TextColumn], reading: Reading) -> None:
    if columns:
        firsts = (
            f"any_value(CASE WHEN lower(trim({column.value})) NOT IN {numbers.MISSING_SQL} "
            f"THEN trim({column.value}) END)"
            for column in columns
        )
        examples = reading.row(f"SELECT {', '.join(firsts)} FROM {rows}")
        for column, example in zip(columns, examples, strict=True):
            column.example = example


def _judge(
    rows: str, columns: list[_TextColumn], reading: Reading, texts: Sequence[_TextColumn] = ()
) -> None:
    """It also counts the rows, so that a malformed one shows even if there is nothing to judge."""
    tests = ["count(*)"]
    for column in columns:
        if column.spellings:
            tests += [spelling.fits_sql(column.value) for spelling in column.spellings]
            tests.append(f"bool_or(contains({column.value}, ':'))")
        else:
            tests.append(numbers.vouch_sql(column.value))
    tests += [f"bool_or({is_padded_sql(text.written)})" for text in texts]
    answers = iter(reading.row(f"SELECT {', '.join(tests)} FROM {rows}")[1:])
    for column in columns:
        if column.spellings:
            column.spellings = [spelling for spelling in column.spellings if next(answers)]
            column.has_time = next(answers)
        else:
            column.bits = next(answers)
    for text, is_padded in zip(texts, answers, strict=True):
        text.is_padded = bool(is_padded)
