"""Turns typed or text columns into lists of items."""

from basketry.loading.clues import FALSE_WORDS, ID_NAME, TRUE_WORDS
from basketry.loading.id_column import find_index_column
from basketry.loading.incoming import BadInput, Reading, complain
from basketry.loading.layout import is_onehot
from basketry.loading.list_text import listed_items, trimmed_items
from basketry.sqltext import Sql, quote_name, quote_text


def onehot_sql(rows: str, columns: dict[str, str]) -> str:
    """`columns` has each item's name and its cell, as SQL of type text."""
    items = []
    for name, cell in columns.items():
        word = f"coalesce(lower(trim({cell})), '')"
        complaint = complain(
            f"Column {name} of a one-hot table (or use --layout table) must be true or false",
            name,
            cell,
        )
        items.append(
            f"CASE WHEN {cell} IN ('0', 'FALSE', 'False') THEN NULL WHEN {word} IN {TRUE_WORDS} "
            f"THEN {quote_text(name)} "
            f"WHEN {word} NOT IN {FALSE_WORDS} THEN {complaint} END"
        )
    return (
        f"SELECT list_filter([{', '.join(items)}]::VARCHAR[], lambda item: "
        f"item IS NOT NULL) AS items FROM ({rows})"
    )


def in_layout(select: str, reading: Reading) -> tuple[str, str]:
    """For a source whose columns have types: the query for its layout, and that layout."""
    options = reading.options
    columns = dict(reading.scout.describe(Sql(select), {}))
    *others, last = columns
    if ID_NAME.fullmatch(last.lower()) or last == "__index_level_0__":  # pandas stores it last
        columns = {name: columns[name] for name in [last, *others]}
    texts = {name: _as_text(name, columns[name].id) for name in columns}
    query = Sql(f"SELECT {', '.join(texts.values())} FROM ({select}) LIMIT 1000")
    first_rows = reading.scout.rows(query, {})
    sample = tuple([cell or "" for cell in row] for row in first_rows)
    layout = options.layout or ("onehot" if is_onehot(list(columns), sample) else "table")
    if layout == "table":
        return select, layout
    names = list(columns)
    is_named_id = len(names) > 1 and ID_NAME.fullmatch(names[0].lower())
    id_column = None
    if layout == "onehot" or options.id_column is not None or is_named_id:
        id_column = find_index_column(names, sample, options)
    if id_column is not None and options.id_column is None:
        reading.notices.append(f"Column {names[id_column]} was left out as an id.")
    kept = [name for at, name in enumerate(names) if at != id_column]
    if layout == "onehot":
        return onehot_sql(select, {name: texts[name] for name in kept}), layout
    lists = [name for name in kept if columns[name].id in ("list", "array")]
    if len(lists) > 1:
        raise BadInput(f"There are several lists: {', '.join(lists)}.", hint="Use --layout table.")
    if lists:
        return f"SELECT {quote_name(lists[0])} AS items FROM ({select})", layout
    cells = f"[{', '.join(texts[name] for name in kept)}]"
    return f"SELECT {trimmed_items(cells)} AS items FROM ({select})", layout


def _as_text(name: str, kind: str) -> str:
    """A data frame turns whole numbers into floats once a cell is empty. 2.0 is still item 2."""
    text = f"{quote_name(name)}::VARCHAR"
    return rf"regexp_replace({text}, '\.0$', '')" if kind in ("float", "double") else text


def with_split_columns(select: str, reading: Reading) -> str:
    wanted = reading.options.split_columns
    if not wanted:
        return select
    names = [name for name, _ in reading.scout.describe(Sql(select), {})]
    if unknown := wanted - set(map(str.lower, names)):
        raise BadInput(
            f"There is no column {min(unknown)} to split.",
            hint=f"The columns are {', '.join(names)}.",
        )
    lists = []
    for name in names:
        if name.lower() in wanted:
            _check_separator(select, name, reading)
            lists.append(f"{_split_sql(name, reading.options.split_on)} AS {quote_name(name)}")
    return f"SELECT * REPLACE ({', '.join(lists)}) FROM ({select})"


def _check_separator(select: str, name: str, reading: Reading) -> None:
    firsts = f"SELECT {quote_name(name)}::VARCHAR AS cell FROM ({select}) LIMIT 1000"
    (text,) = reading.row(f"SELECT string_agg(cell, '') FROM ({firsts})")
    if text and reading.options.split_on not in text:
        reading.notices.extend(
            f"Column {name} holds {mark} but no {reading.options.split_on} in its first rows. "
            f"To split there, use --split-on '{mark}'."
            for mark in ",;|"
            if mark in text
        )


def _split_sql(name: str, separator: str) -> str:
    text = f"trim({quote_name(name)}::VARCHAR)"
    complaint = f"Column {name} must hold lists with closed quotes, and no escapes but \\' and \\\\"
    return listed_items(text, complaint, name, f"string_split({text}, {quote_text(separator)})")
