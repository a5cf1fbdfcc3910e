"""Reads files of each format into one query."""

from functools import partial

from basketry.errors import Error, Interrupted
from basketry.loading.basket_lines import basket_lines, numbered_baskets, with_number_items
from basketry.loading.clues import cells_at
from basketry.loading.files import SourceFile, as_utf8, open_source
from basketry.loading.head import Head, read_file_head
from basketry.loading.incoming import (
    BAD_VALUE,
    BadInput,
    Incoming,
    Reading,
    distinct_names,
    located,
    require_same,
)
from basketry.loading.layout import Shape, recognise
from basketry.loading.reshape import in_layout, onehot_sql, with_split_columns
from basketry.loading.subheader import with_one_header
from basketry.loading.text_tables import cells_sql
from basketry.loading.typed_files import typed_files_sql
from basketry.loading.typing_text import typed_select
lazy from basketry.loading.sheets import as_csv

MAX_COLUMNS = 4096  # judging their types takes some milliseconds each

_Text = tuple[Head, Shape]


def read_files(names: list[str], reading: Reading) -> Incoming:
    sources = [open_source(name, reading) for name in names]
    kinds = {"csv" if source.format == "xlsx" else source.format for source in sources}
    if len(kinds) > 1:
        raise BadInput(
            f"The files are of different formats: {', '.join(sorted(kinds))}.",
            hint="Load each kind on its own, with --append.",
        )
    if kinds == {"csv"}:
        return _read_text(sources, reading)
    return from_typed(typed_files_sql(sources, reading), reading)


def from_typed(select: str, reading: Reading) -> Incoming:
    return Incoming(*in_layout(with_split_columns(select, reading), reading))


def _read_text(sources: list[SourceFile], reading: Reading) -> Incoming:
    texts: list[_Text] = []
    for source in sources:
        source = as_csv(source, reading) if source.format == "xlsx" else as_utf8(source, reading)
        head = with_one_header(read_file_head(source, reading.options), reading)
        layout = texts[0][1].layout if texts else reading.options.layout
        shape = recognise(head, reading.options, layout)
        reading.notices.extend(shape.notices)
        if layout not in (None, shape.layout):
            raise BadInput(
                f"{source.name} is laid out as {shape.layout}, and the other files as {layout}."
            )
        if texts and layout == "baskets" and shape.id_column != texts[0][1].id_column:
            raise BadInput(
                f"Of {texts[0][0].source.name} and {source.name}, only one seems to have ids.",
                hint="Use --id-column 1 or --id-column none, or load each on its own.",
            )
        above = [row.line for row in head.rows if row.line < shape.first_line]
        if titles := above[:-1] if shape.names else above:
            notice = f"Lines up to {titles[-1]} of {source.name} were taken for a title."
            reading.notices.append(notice)
        texts.append((head, shape))
    try:
        select = _text_sql(texts, False, reading)
    except Error as error:
        if isinstance(error, BadInput | Interrupted) or BAD_VALUE in error.message:
            raise located(error, partial(_locate, texts)) from None
        select = _text_sql(texts, True, reading)  # DuckDB met a row that is not clean
    return Incoming(select, texts[0][1].layout, partial(_locate, texts))


def _text_sql(texts: list[_Text], rewrite: bool, reading: Reading) -> str:
    head, shape = texts[0]
    layout = shape.layout
    if layout == "baskets":
        files = [basket_lines(*text, rewrite, reading) for text in texts]
        reading.progress.begin("Checking the rows", reading.scout.fraction_done)
        return with_number_items(numbered_baskets(files, reading), reading)
    names = _common_names(texts)
    if layout == "table" and len(names) > MAX_COLUMNS:
        raise BadInput(
            f"{head.source.name} has {len(names):,} columns, over {MAX_COLUMNS:,}.",
            hint="Look for a stray cell far to the right.",
            sqlstate="54011",
        )
    select = " UNION ALL ".join(_in_order(*text, names, rewrite, reading) for text in texts)
    reading.progress.begin("Checking the rows", reading.scout.fraction_done)
    header = _header(shape)
    if layout == "table":
        unnamed = {name for name, written in zip(names, header, strict=True) if not written}
        typed = typed_select(select, names, unnamed, head.delimiter, reading)
        return with_split_columns(typed, reading)
    reading.row(f"SELECT count(*) FROM ({select})")
    items = {
        name: f"c{at}"
        for at, name in enumerate(names)
        if at != shape.id_column and (header[at] or any(cells_at(shape.sample, at)))
    }
    return onehot_sql(select, items)


def _header(shape: Shape) -> list[str]:
    names = shape.names or [f"column{number + 1}" for number in range(shape.width)]
    return names + [""] * (shape.width - len(names))


def _places(shape: Shape) -> dict[str, int]:
    """Where each column stands in its file, by lower-case name."""
    return {name.lower(): at for at, name in enumerate(distinct_names(_header(shape)))}


def _common_names(texts: list[_Text]) -> list[str]:
    headers = {head.source.name: distinct_names(_header(shape)) for head, shape in texts}
    require_same(headers)
    return next(iter(headers.values()))


def _in_order(head: Head, shape: Shape, names: list[str], rewrite: bool, reading: Reading) -> str:
    places = _places(shape)
    cells = ", ".join(f"c{places[name.lower()]} AS c{at}" for at, name in enumerate(names))
    return f"(SELECT {cells} FROM ({cells_sql(head, shape, rewrite, reading)}))"


def _locate(texts: list[_Text], column: str, value: str) -> str | None:
    """Without a column, the value is a whole line."""
    for head, shape in texts:
        at = _places(shape).get(column.lower())
        wanted = slice(None) if at is None else slice(at, at + 1)
        for line, fields in head.source.rows(head.delimiter, head.trims_starts):
            if line >= shape.first_line and " ".join(fields[wanted]).split() == value.split():
                return f"{head.source.name}, line {line}"
    return None
