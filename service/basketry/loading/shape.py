"""What a text file's first rows say about all of it: where its data lies, and in which layout."""

import csv
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

from basketry.loading import header, slots
from basketry.loading.column_names import HEADING, is_id, item_rank, key_rank
from basketry.loading.head import FIMI, Head, Row, is_rule
from basketry.loading.incoming import BadInput, Reading
from basketry.loading.layout import KEPT_AS_ITEMS, Roles, Unclear, judge
from basketry.loading.sample import MANY_ROWS, Sample
from basketry.loading.totals import MOST_FOOTER_ROWS, Findings, Numbered, TotalFinder

_TAIL_BYTES = 1 << 16


@dataclass(frozen=True)
class Shape:
    head: Head
    sample: Sample
    roles: Roles
    first_line: int = 1  # of the data
    width: int = 0
    left_out: frozenset[int] = frozenset()  # lines

    def data_rows(self, reading: Reading) -> Iterator[tuple[int, list[str]]]:
        head = self.head
        reading.progress.begin(f"Tidying {head.source.name}")
        for line, fields in head.source.rows(head.delimiter, head.trims_starts):
            if not line % 4096:
                reading.check_interrupt()
            if head.is_printed:
                fields = [] if is_rule(fields) else [field.strip() for field in fields]
            if (
                line >= self.first_line
                and line not in self.left_out
                and any(map(str.strip, fields))
            ):
                yield line, fields


def recognise(head: Head, reading: Reading, layout: str | None) -> Shape:
    if not head.rows:
        return _line_shape(head, reading, layout)
    options, source = reading.options, head.source.name
    rows = header.with_one_header(head.rows, source, reading)
    start = 0 if options.skip is not None else header.table_start(rows)
    named = options.header
    if named is None:
        named = header.is_header(rows[start], rows[start + 1 :])
    shape, found = _judged(head, rows[start:], named is not False, reading, layout)
    if shape is None or (shape.roles.layout == "baskets" and not named):
        # Among baskets a short row is no title, and a row of rare words no header.
        start = 0 if options.skip is not None else header.baskets_start(rows)
        first, *body = rows[start:]
        named = header.is_header(first, body) if options.header is None else options.header
        shape, found = _judged(head, rows[start:], bool(named), reading, layout)
        if shape is None or (shape.roles.layout == "table" and layout is None and not named):
            raise Unclear(source)
        if not named and options.header is None and options.skip is None:
            header.require_basket(first, body, source)
    elif named is None and shape.roles.layout == "table":
        _check_doubtful_header(shape, reading)
    elif layout == "table" and not named and options.header is None:
        _require_no_header(rows[start], shape)
    if start:
        reading.notices.append(
            f"Lines up to {rows[start - 1].line} of {source} were taken for a title. "
            "--skip 0 keeps them."
        )
    reading.notices.extend([*_notices(found, source), *shape.roles.notices])
    if shape.roles.layout == "onehot":
        _check_empty_rows(shape, rows[start + 1 :], reading)
    return shape


def _judged(
    head: Head, rows: list[Row], has_header: bool, reading: Reading, layout: str | None
) -> tuple[Shape | None, Findings]:
    """None where the rows fit no layout if they start here."""
    first, names = rows[0], rows[0].cells if has_header else None
    data = [row for row in rows[has_header:] if row.cells != names]
    widths = Counter(row.fields for row in rows)
    is_ragged = max(widths.values()) < 0.8 * widths.total()
    whole = Sample(head.source.name, names, [row.cells for row in data], is_ragged)
    shape = Shape(head, whole, Roles("table"), first.line + has_header, first.fields)
    found = _rows_without_data(shape, data, reading)
    left_out = frozenset(line for line, _ in (*found.totals, *found.notes))
    sample = whole
    if left_out:
        data = [row for row in data if row.line not in left_out]
        is_ragged = is_ragged and len({row.fields for row in (first, *data)}) > 1
        sample = Sample(whole.source, names, [row.cells for row in data], is_ragged)
    try:
        roles = judge(sample, reading, layout)
    except Unclear:
        return None, found
    if roles.layout == "baskets" and found.notes and not reading.options.footer:
        as_told = replace(reading, options=replace(reading.options, keep_totals=True))
        return _judged(head, rows, has_header, as_told, "baskets")  # a short row is a basket
    is_uneven = sample.is_ragged or slots.is_padded(sample.columns)
    if roles.layout == "table" and layout is None and is_uneven and has_header:
        is_sure = reading.options.header or header.is_header(first, rows[1:])
        if not is_sure and not reading.options.is_about_table and _has_mixed_words(sample):
            return None, found
    return replace(shape, sample=sample, roles=roles, left_out=left_out), found


def _has_mixed_words(sample: Sample) -> bool:
    has_no_types = not any(column.is_typed for column in sample.columns[1:])
    return (sample.is_ragged and has_no_types) or slots.share_vocabulary(sample.columns)


def _rows_without_data(shape: Shape, data: list[Row], reading: Reading) -> Findings:
    def all_rows() -> Iterator[Numbered]:
        rows = ((line, [each.strip() for each in row]) for line, row in shape.data_rows(reading))
        names = list(shape.sample.names or [])
        return (row for row in rows if not names or row[1][: len(names)] != names)

    if footer := reading.options.footer:
        ends = deque(all_rows(), footer)
        return Findings(notes=list(ends))
    sample, head = shape.sample, shape.head
    is_table = sample.names is not None or (
        data and not sample.is_ragged and slots.has_runs(sample)
    )
    if reading.options.keep_totals or not is_table or len(data) < 2:
        return Findings()
    finder = TotalFinder(sample.rows)
    if not finder.may_be_among(
        sample.rows[-MOST_FOOTER_ROWS:] if head.is_whole else _last_rows(head)
    ):
        return Findings()
    first_rows = [(row.line, row.cells) for row in data]
    return finder.find((lambda: first_rows) if head.is_whole else all_rows)


def _last_rows(head: Head) -> list[list[str]]:
    with head.source.path.open("rb") as stream:
        stream.seek(max(0, head.source.path.stat().st_size - _TAIL_BYTES))
        lines = stream.read().decode(errors="ignore").splitlines()[1:]
    filled = [line for line in lines if line.strip(f"{head.delimiter} ")][-MOST_FOOTER_ROWS:]
    rows = (next(csv.reader([line], delimiter=head.delimiter[0])) for line in filled)
    return [[cell.strip() for cell in row] for row in rows]


def _notices(found: Findings, source: str) -> Iterator[str]:
    def shown(row: Numbered) -> str:
        return f"line {row[0]}: {', '.join(islice(filter(None, row[1]), 8))[:120]}"

    def counted(rows: list[Numbered]) -> str:
        return "1 row" if len(rows) == 1 else f"{len(rows):,} rows"

    if found.totals:
        yield (
            f"Left out {counted(found.totals)} of totals in {source}, such as "
            f"{shown(found.totals[-1])}. --keep-totals keeps them."
        )
    if found.notes:
        first = shown(found.notes[0])
        yield (
            f"Left out {counted(found.notes)} at the end of {source}, from {first}. "
            "--keep-totals keeps notes too."
        )
    if found.unproven:
        yield (
            f"In {source}, {shown(found.unproven)} was kept as data, since its figures are not the "
            "sums of the rows above. --footer N leaves out the last N rows."
        )


def _check_doubtful_header(shape: Shape, reading: Reading) -> None:
    sample = shape.sample
    is_known = any(
        HEADING.match(name.replace("_", " ")) or is_id(name) or key_rank(name) or item_rank(name)
        for name in sample.names or []
    )
    has_types = any(column.is_typed for column in sample.columns)
    if not is_known and (has_types or len(sample.rows) < MANY_ROWS or len(sample.columns) == 1):
        reading.notices.append(
            f"The first row of {sample.source} was taken for a header. For data, use --no-header."
        )


def _require_no_header(first: Row, shape: Shape) -> None:
    if not any(column.is_typed for column in shape.sample.columns):
        raise BadInput(
            f"{shape.sample.source}, line {first.line}: this row's values recur below it, so it "
            "may be data.",
            hint="Use --no-header, or --header if it names the columns.",
        )


def _check_empty_rows(shape: Shape, body: list[Row], reading: Reading) -> None:
    """Where absence is a blank and there is no id, an empty basket looks like an empty row."""
    roles, columns = shape.roles, shape.sample.columns
    is_blank = all(len(column.counts) <= 1 for column in columns)
    if is_blank and not roles.kept + roles.left_out and any(row.follows_gap for row in body[1:]):
        reading.notices.append(
            f"The empty rows of {shape.sample.source} were left out. "
            "If they are baskets, put a 0 in each."
        )


def _line_shape(head: Head, reading: Reading, layout: str | None) -> Shape:
    """FIMI and lists in brackets are formats for baskets."""
    source, lines = head.source.name, (line.split() for line in head.lines)
    rows = [cells for cells in lines if head.delimiter == FIMI and cells[0].isdigit()]
    sample = Sample(source, None, rows)
    if layout is None and set(map(len, rows)) in ({2}, {3}) and slots.has_runs(sample):
        raise BadInput(
            f"{source} may hold order lines, or a basket on each line.",
            hint="Use --layout table --delimiter ' ', or --layout baskets.",
        )
    is_open = reading.options.id_column is None and len(rows) >= MANY_ROWS
    if is_open and sample.columns[0].is_unique and slots.is_first_apart(sample):
        reading.notices.append(KEPT_AS_ITEMS.format(source))
    return Shape(head, sample, Roles("baskets"))
