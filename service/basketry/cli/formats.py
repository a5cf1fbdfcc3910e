"""Writes a result as text. DuckDB builds the lines, so a large result costs no Python loop."""

import json
from collections.abc import Callable
from typing import BinaryIO

import numpy as np
from duckdb import DuckDBPyRelation
from duckdb.sqltypes import DuckDBPyType

from basketry.cli.terminal import printable
from basketry.result import Result
from basketry.showing.cells import is_number
from basketry.sqltext import quote_name, quote_text

_BATCH_LINES = 16_384
# Characters that take two terminal cells: East Asian scripts, full-width forms and emoji.
_NOT_WIDE = (
    r"[^\x{1100}-\x{115F}\x{2E80}-\x{A4CF}\x{AC00}-\x{D7A3}\x{F900}-\x{FAFF}\x{FE30}-\x{FE6F}"
    r"\x{FF00}-\x{FF60}\x{FFE0}-\x{FFE6}\x{1F300}-\x{1FAFF}\x{20000}-\x{3FFFD}]"
)


def write_result(result: Result, format_name: str, out: BinaryIO) -> None:
    if result.is_plan and format_name == "table":
        for _, plan in result.fetchall():
            out.write(f"{printable(plan)}\n".encode())
        out.flush()
        return
    with result.relation() as relation:
        _WRITERS[format_name](relation, result.columns, out)
    out.flush()


def _write_table(relation: DuckDBPyRelation, names: list[str], out: BinaryIO) -> None:
    titles = [_visible(quote_text(name)) for name in names]
    cells = [_visible(_readable(name)) for name in relation.columns]
    longest = (
        f"greatest(max({_width(cell)}), {_width(title)})"
        for cell, title in zip(cells, titles, strict=True)
    )
    widths = relation.aggregate(", ".join(longest)).fetchall()[0]

    def line(texts: list[str]) -> str:
        padded = []
        for text, width, kind in zip(texts, widths, relation.types, strict=True):
            gap = f"repeat(' ', {width} - {_width(text)})"
            padded.append(f"{gap} || {text}" if is_number(kind) else f"{text} || {gap}")
        return f"rtrim({_joined(padded, '  ')}, ' ')"

    _write_heading(relation, line(titles), out)
    out.write("  ".join("-" * width for width in widths).encode() + b"\n")
    count = _write_lines(relation, line(cells), out)
    out.write(f"({count:,} {'row' if count == 1 else 'rows'})\n".encode())


def _write_markdown(relation: DuckDBPyRelation, names: list[str], out: BinaryIO) -> None:
    def line(texts: list[str]) -> str:
        inert = (
            rf"regexp_replace({_visible(text)}, '[\\`*_<>|&~$!(]', '\\\0', 'g')" for text in texts
        )
        return f"'| ' || {_joined(list(inert), ' | ')} || ' |'"

    _write_heading(relation, line(list(map(quote_text, names))), out)
    rules = ("---:" if is_number(kind) else "---" for kind in relation.types)
    out.write(f"| {' | '.join(rules)} |\n".encode())
    _write_lines(relation, line(list(map(_readable, relation.columns))), out)
    out.write(b"\n")


def _write_csv(relation: DuckDBPyRelation, names: list[str], out: BinaryIO) -> None:
    def line(texts: list[str]) -> str:
        # An empty text is quoted, which tells it from NULL.
        fields = [
            f"""CASE WHEN regexp_matches({text}, '^$|[",\\r\\n]') """
            f"""THEN '"' || replace({text}, '"', '""') || '"' ELSE coalesce({text}, '') END"""
            for text in texts
        ]
        return _visible(_joined(fields, ",")) if out.isatty() else _joined(fields, ",")

    _write_heading(relation, line(list(map(quote_text, names))), out)
    cells = [
        f"{_json(name, kind) if _is_nested(kind) else name}::VARCHAR"
        for name, kind in _columns(relation)
    ]
    _write_lines(relation, line(cells), out)


def _write_json(relation: DuckDBPyRelation, names: list[str], out: BinaryIO) -> None:
    members = [
        f"{quote_text(json.dumps(title, ensure_ascii=False) + ':')} "
        f"|| coalesce({_json(*column)}::VARCHAR, 'null')"
        for title, column in zip(_distinct(names), _columns(relation), strict=True)
    ]
    lead = "CASE WHEN row_number() OVER () = 1 THEN chr(10) ELSE ',' || chr(10) END"
    line = f"'{{' || {_joined(members, ',')} || '}}'"
    out.write(b"[")
    _write_text(relation, f"{lead} || {_visible(line) if out.isatty() else line}", out)
    out.write(b"\n]\n")


def named_columns(relation: DuckDBPyRelation, names: list[str]) -> DuckDBPyRelation:
    pairs = zip(relation.columns, _distinct(names), strict=True)
    return relation.project(", ".join(f"{column} AS {quote_name(name)}" for column, name in pairs))


def _distinct(names: list[str]) -> list[str]:
    """JSON readers keep only one of two members with the same name."""
    taken: dict[str, None] = {}
    for name in names:
        candidates = (f"{name}_{number}" if number else name for number in range(len(names) + 1))
        taken[next(free for free in candidates if free not in taken)] = None
    return list(taken)


def _json(value: str, kind: DuckDBPyType) -> str:
    """DuckDB writes bare Infinity and NaN, which are not JSON."""
    if kind.id in ("float", "double"):
        named = f"to_json(to_json({value})::VARCHAR)"
        return f"CASE WHEN isfinite({value}) THEN to_json({value}) ELSE {named} END"
    if _is_nested(kind) and ("DOUBLE" in str(kind) or "FLOAT" in str(kind)):
        pieces = rf"""regexp_extract_all(to_json({value}), '"(?:[^"\\]|\\.)*"|-?Infinity|NaN|.')"""
        mended = (
            """CASE WHEN p IN ('Infinity', '-Infinity', 'NaN') THEN '"' || p || '"' ELSE p END"""
        )
        return f"array_to_string(list_transform({pieces}, lambda p: {mended}), '')"
    return f"to_json({value})"


def _readable(value: str) -> str:
    return f"coalesce({value}::VARCHAR, 'NULL')"


def _visible(text: str) -> str:
    """Replace control characters, so that data cannot steer a terminal or break a line."""
    return rf"regexp_replace({text}, '[\x00-\x1f\x7f-\x{{9f}}]', chr(65533), 'g')"


def _width(text: str) -> str:
    wide = f"length(regexp_replace({text}, '{_NOT_WIDE}+', '', 'g'))"
    return (
        f"CASE WHEN strlen({text}) = length({text}) THEN strlen({text}) "
        f"ELSE length_grapheme({text}) + {wide} END"
    )


def _joined(texts: list[str], separator: str) -> str:
    return f"concat_ws({quote_text(separator)}, {', '.join(texts)})"


def _columns(relation: DuckDBPyRelation) -> list[tuple[str, DuckDBPyType]]:
    return list(zip(relation.columns, relation.types, strict=True))


def _is_nested(kind: DuckDBPyType) -> bool:
    return kind.id in ("list", "array", "struct", "tuple", "map", "union")


def _write_heading(relation: DuckDBPyRelation, line: str, out: BinaryIO) -> None:
    _write_lines(relation.limit(0).aggregate("count(*)"), line, out)


def _write_lines(relation: DuckDBPyRelation, line: str, out: BinaryIO) -> int:
    return _write_text(relation, f"{line} || chr(10)", out)


def _write_text(relation: DuckDBPyRelation, text: str, out: BinaryIO) -> int:
    """Write each row's text, straight from Arrow's buffer. Returns the number of rows."""
    count = 0
    for batch in relation.project(text).to_arrow_reader(_BATCH_LINES):
        _, offsets, data = batch.column(0).buffers()
        bounds = np.frombuffer(offsets, np.int32)
        out.write(data[bounds[0] : bounds[len(batch)]])
        count += len(batch)
    return count


_WRITERS: dict[str, Callable[[DuckDBPyRelation, list[str], BinaryIO], None]] = {
    "table": _write_table,
    "markdown": _write_markdown,
    "csv": _write_csv,
    "json": _write_json,
}
