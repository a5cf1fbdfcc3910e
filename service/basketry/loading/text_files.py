"""Reads text files and sheets, in any layout, into one query."""

from functools import partial

from basketry.errors import Error, Interrupted
from basketry.loading.basket_lines import basket_lines, numbered_baskets
from basketry.loading.basket_rows import (
    basket_select,
    onehot_lists,
    onehot_select,
    with_number_items,
)
from basketry.loading.decoding import as_utf8
from basketry.loading.files import SourceFile
from basketry.loading.head import read_file_head
from basketry.loading.incoming import (
    BAD_VALUE,
    BadInput,
    Incoming,
    Reading,
    distinct_names,
    located,
    require_same,
)
from basketry.loading.options import as_list
from basketry.loading.partitions import beside
from basketry.loading.sample import Column
from basketry.loading.shape import Shape, recognise
from basketry.loading.tables import finished_table, lists_to_split
from basketry.loading.text_tables import cells_sql
from basketry.loading.typing_text import typed_columns
from basketry.sqltext import quote_name

MAX_COLUMNS = 4096  # judging their types takes some milliseconds each


def read_text(sources: list[SourceFile], reading: Reading) -> Incoming:
    shapes: list[Shape] = []
    for source in sources:
        text = as_utf8(source, reading) if source.format == "csv" else source
        layout = shapes[0].roles.layout if shapes else reading.options.layout
        shapes.append(recognise(read_file_head(text, reading.options), reading, layout))
        _require_alike(shapes[0], shapes[-1])
    read = _baskets_sql if shapes[0].roles.layout == "baskets" else _columns_sql
    try:
        try:
            select = read(shapes, False, reading)
        except Error as error:
            if isinstance(error, BadInput | Interrupted) or BAD_VALUE in error.message:
                raise
            select = read(shapes, True, reading)  # DuckDB met a row that is not clean
    except Error as error:
        raise located(error, partial(_locate, shapes)) from None
    totals = {each.head.source.name: min(each.left_out) for each in shapes if each.left_out}
    return Incoming(select, shapes[0].roles.layout, partial(_locate, shapes), totals)


def _require_alike(first: Shape, other: Shape) -> None:
    names, layout = (first.sample.source, other.sample.source), first.roles.layout
    if other.roles.layout != layout:
        raise BadInput(
            f"{names[1]} is laid out as {other.roles.layout}, and {names[0]} as {layout}."
        )
    has_ids = {0 in shape.roles.kept + shape.roles.left_out for shape in (first, other)}
    if layout == "baskets" and len(has_ids) > 1:
        raise BadInput(
            f"Of {names[0]} and {names[1]}, only one seems to have ids.",
            hint="Use --id-column 1 or --id-column none, or load each on its own.",
        )


def _baskets_sql(shapes: list[Shape], rewrite: bool, reading: Reading) -> str:
    kept = {shape.sample.source: [_names(shape)[at] for at in shape.roles.kept] for shape in shapes}
    require_same(kept)
    first, files = shapes[0], []
    names = kept[first.sample.source]
    for shape in shapes:
        lines = basket_lines(shape, rewrite, reading)
        cells = dict(zip(map(str.lower, kept[shape.sample.source]), lines.others, strict=True))
        folders = beside(names, shape.head.source).values()
        files.append(lines._replace(others=(*(cells[name.lower()] for name in names), *folders)))
    reading.progress.begin("Checking the rows", reading.scout.fraction_done)
    rows = numbered_baskets(files, reading)
    values = {name: f"o{at}" for at, name in enumerate([*names, *beside(names, first.head.source)])}
    others = values | _typed(rows, {name: values[name] for name in names}, set(), first, reading)
    return with_number_items(
        basket_select(f"({rows})", "number", "items", others), first.sample, first.roles, reading
    )


def _columns_sql(shapes: list[Shape], rewrite: bool, reading: Reading) -> str:
    require_same({shape.sample.source: _names(shape) for shape in shapes})
    first = shapes[0]
    names, roles = _names(first), first.roles
    if roles.layout == "table" and len(names) > MAX_COLUMNS:
        raise BadInput(
            f"{first.sample.source} has {len(names):,} columns, over {MAX_COLUMNS:,}.",
            hint="Look for a stray cell far to the right.",
            sqlstate="54011",
        )
    rows = " UNION ALL ".join(_in_order(shape, names, rewrite, reading) for shape in shapes)
    reading.progress.begin("Checking the rows", reading.scout.fraction_done)
    folders = {name: f"p{at}" for at, name in enumerate(beside(names, first.head.source))}
    if roles.layout == "onehot":
        written = first.sample.names
        items = roles.items(len(written or names))
        item_names = [names[at] for at in items]
        lists = onehot_lists(rows, [f"c{at}" for at in items], reading, item_names)
        others = _typed(rows, {names[at]: f"c{at}" for at in roles.kept}, set(), first, reading)
        return onehot_select(lists, item_names, rows, others | folders, reading)
    forms = lists_to_split(first.sample, reading)
    cells = {name: f"c{at}" for at, name in enumerate(names)}
    values = _typed(rows, cells, {names[at] for at in forms}, first, reading)
    entries = (f"{value} AS {quote_name(name)}" for name, value in (values | folders).items())
    present = [name if name in values else "" for name in names] + [""] * len(first.sample.columns)
    select = f"SELECT {', '.join(entries)} FROM ({rows})"
    return finished_table(select, present, forms, first.sample, reading)


def _typed(
    rows: str, cells: dict[str, str], as_text: set[str], shape: Shape, reading: Reading
) -> dict[str, str]:
    """A column with neither a name nor a value is left out."""
    if not cells:
        return {}
    names, written = _names(shape), shape.sample.names
    as_text |= {
        names[each.at] for each in shape.sample.chosen(as_list(reading.options.text), "--text")
    }
    unnamed = {name for at, name in enumerate(names) if written and not any(written[at : at + 1])}
    starts = dict(zip(names, shape.sample.columns, strict=False))
    values = {name: (cell, starts.get(name) or Column(0, name, [])) for name, cell in cells.items()}
    typed = typed_columns(rows, values, as_text, shape.head.delimiter, reading)
    return {
        name: value or cells[name] for name, value in typed.items() if value or name not in unnamed
    }


def _names(shape: Shape) -> list[str]:
    written = list(shape.sample.names or [])
    width = max([shape.width, *(at + 1 for at in shape.roles.kept)])
    return distinct_names(written + [""] * (width - len(written)))


def _places(shape: Shape) -> dict[str, int]:
    """Where each column stands in its file, by lower-case name."""
    return {name.lower(): at for at, name in enumerate(_names(shape))}


def _in_order(shape: Shape, names: list[str], rewrite: bool, reading: Reading) -> str:
    places = _places(shape)
    cells = [f"c{places[name.lower()]} AS c{at}" for at, name in enumerate(names)]
    cells += [
        f"{value} AS p{at}" for at, value in enumerate(beside(names, shape.head.source).values())
    ]
    return f"(SELECT {', '.join(cells)} FROM ({cells_sql(shape, rewrite, reading)}))"


def _locate(shapes: list[Shape], column: str, value: str) -> str | None:
    """Without a column, the value is a whole line."""
    for shape in shapes:
        head, at = shape.head, _places(shape).get(column.lower())
        wanted = slice(None) if at is None else slice(at, at + 1)
        for line, fields in head.source.rows(head.delimiter, head.trims_starts):
            if line >= shape.first_line and " ".join(fields[wanted]).split() == value.split():
                return f"{head.source.name}, line {line}"
    return None
