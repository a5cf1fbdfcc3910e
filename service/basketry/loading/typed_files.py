"""Reads Parquet, JSON and ARFF, whose values have types of their own."""

import re

from basketry.errors import Error, Interrupted
from basketry.loading.decoding import as_utf8
from basketry.loading.files import SourceFile
from basketry.loading.incoming import BadInput, Incoming, Reading, require_same
from basketry.loading.partitions import beside
from basketry.loading.typed_rows import laid_out
from basketry.sqltext import Sql, literal_path, quote_name, quote_text
lazy from basketry.loading.arff_files import arff_sql

# How a value shows that DuckDB misread it: 12-10-11 as a date, or a long code as a rounded number.
_MISREAD = {"DATE": r"\b0\d{3}-\d\d-", "DOUBLE": r"\de\+\d"}


def read_typed(sources: list[SourceFile], reading: Reading) -> Incoming:
    read = {"parquet": _parquet_sql, "json": _json_sql}.get(sources[0].format) or arff_sql
    selects, columns, folders = [], {}, {}
    for source in sources:
        select = read(source, reading)
        kinds = _describe(source.name, select, reading)
        columns[source.name] = [f"{column} {kind}" for column, kind in kinds]
        folders = beside([column for column, _ in kinds], source)
        added = "".join(f", {value} AS {quote_name(name)}" for name, value in folders.items())
        selects.append(f"(SELECT *{added} FROM ({select}))")
    require_same(columns)
    return laid_out(sources[0].name, " UNION ALL BY NAME ".join(selects), reading, list(folders))


def _parquet_sql(source: SourceFile, reading: Reading) -> str:
    path = literal_path(source.path)
    select = f"FROM read_parquet({path}, hive_partitioning = false)"
    _describe(source.name, select, reading)
    too_long = Sql(f"SELECT name FROM parquet_schema({path}) WHERE precision > 38")
    for (name,) in reading.scout.rows(too_long, {}):
        raise BadInput(
            f"{source.name}: column {name} has decimals of over 38 digits, which would be rounded.",
            hint="Save it as text.",
        )
    return select


def _json_sql(source: SourceFile, reading: Reading) -> str:
    path = as_utf8(source, reading).path
    with path.open(encoding="utf-8") as text:
        start = "".join(text.read(4096).split())
    has_records = start.startswith(("{", "[{"))
    form = "auto" if has_records or start.startswith("[[") else "unstructured"
    # Left to itself, DuckDB guesses at dates such as 01/02/11, and judges only the first rows.
    arguments = (
        f"{literal_path(path)}, format = '{form}', sample_size = -1, compression = 'uncompressed', "
        "dateformat = '%Y-%m-%d', timestampformat = 'iso', map_inference_threshold = -1, "
        "field_appearance_threshold = 0, hive_partitioning = false"
    )
    guessed = _describe(source.name, f"FROM read_json({arguments})", reading)
    arguments += f", records = '{has_records}'".lower()
    kinds = _without_misreadings(dict(guessed), arguments, reading)
    rows = _json_rows(arguments, kinds)
    entries = (
        f"{_unquoted(name, kind, rows, reading)} AS {quote_name(name if has_records else 'items')}"
        for name, kind in kinds.items()
    )
    return _unwrapped(f"SELECT {', '.join(entries)} {rows}", kinds, source, reading)


def _unwrapped(select: str, kinds: dict[str, str], source: SourceFile, reading: Reading) -> str:
    """A web service wraps its records in one object, as in {"orders": [...]}."""
    lists = [name for name, kind in kinds.items() if re.fullmatch(r"STRUCT\(.*\)\[\]", kind)]
    if len(lists) != 1 or reading.options.layout == "table":
        return select
    if reading.row(f"SELECT count(*) FROM ({select} LIMIT 2)")[0] > 1:
        return select
    reading.notices.append(
        f"The rows of {source.name} were taken from its list {lists[0]}. "
        "--layout table keeps it as one value."
    )
    name = quote_name(lists[0])
    others = f", * EXCLUDE ({name})" if len(kinds) > 1 else ""
    return f"FROM (SELECT unnest({name}, max_depth := 2){others} FROM ({select}))"


def _json_rows(arguments: str, kinds: dict[str, str]) -> str:
    columns = ", ".join(f"{quote_text(name)}: {quote_text(kind)}" for name, kind in kinds.items())
    return f"FROM read_json({arguments}, columns = {{{columns}}})"


def _without_misreadings(kinds: dict[str, str], arguments: str, reading: Reading) -> dict[str, str]:
    tests = {
        (name, suspect): f"bool_or(regexp_matches({quote_name(name)}::VARCHAR, '{sign}'))"
        for name, kind in kinds.items()
        for suspect, sign in _MISREAD.items()
        if suspect in kind
    }
    query = f"SELECT {', '.join(tests.values())} {_json_rows(arguments, kinds)}"
    answers = reading.row(query) if tests else ()
    for (name, suspect), is_misread in zip(tests, answers, strict=True):
        if is_misread:
            kinds = kinds | {name: re.sub(rf"\b{suspect}(?=[\[,)]|$)", "VARCHAR", kinds[name])}
    return kinds


def _unquoted(name: str, kind: str, rows: str, reading: Reading) -> str:
    """A field of mixed kinds comes as JSON, whose text is in quotes."""
    value = quote_name(name)
    if kind == "JSON[]":
        return f"list_transform({value}, lambda item: item ->> '$')"
    if kind != "JSON":
        return value
    is_list, text = f"json_type({value}) = 'ARRAY'", f"({value} ->> '$')"
    if not reading.row(f"SELECT bool_or({is_list}) {rows}")[0]:
        return text
    return f"CASE WHEN {is_list} THEN {value} ->> '$[*]' WHEN {text} IS NOT NULL THEN [{text}] END"


def _describe(name: str, select: str, reading: Reading) -> list[tuple[str, str]]:
    try:
        return [(column, str(kind)) for column, kind in reading.scout.describe(Sql(select), {})]
    except Interrupted:
        raise
    except Error as error:
        raise BadInput(f"{name} cannot be read: {error.message}") from None
