"""SQL that spells a value as PostgreSQL does."""

from basketry.errors import NotSupported
from basketry.server.postgres.expression import Expr, cast, each_element, fill
from basketry.server.postgres.interval_parts import MICROS
from basketry.server.postgres.sql_types import COLUMN_SCALE, JSONB, OBJECT_TYPES, TEXT

_NEEDS_QUOTES = r"""(?i)^$|^null$|[{},"\\\s]"""


def shown(value: Expr) -> Expr:
    """A char(n) is held without its padding, and a regclass as an oid."""
    if value.kind == "array":
        return value
    if length := value.type.modifier("char"):
        return fill(TEXT, f"rpad($1, {length}, ' ')", value)
    if value.type.declared in OBJECT_TYPES:
        return fill(TEXT, f"_pg.own.{value.type.declared}_name($1)", value)
    return value


def as_output(value: Expr) -> Expr:
    """As the client would get it, which concat and format use too."""
    if value.kind == "boolean":
        return fill(TEXT, "CASE WHEN $1 THEN 't' WHEN NOT $1 THEN 'f' END", value)
    return shown(value) if value.type.modifier("char") else as_text(value)


def as_text(value: Expr) -> Expr:
    """As a cast gives it."""
    match value.kind:
        case "text" | "untyped":
            return value
        case "double" | "real":
            return _float(value)
        case "numeric" if value.type.scale >= COLUMN_SCALE and "(" not in value.type.declared:
            return fill(TEXT, "rtrim(rtrim($1::VARCHAR, '0'), '.')", value)  # they are only room
        case "numeric" if not value.type.digits[0]:
            return fill(TEXT, r"regexp_replace($1::VARCHAR, '^(-?)\.', '\10.')", value)
        case "json" if value.type == JSONB:
            hint = "Use ->> for a member, or declare the column as json."
            raise NotSupported("The text of a jsonb value is not supported.", hint=hint)
        case "interval":
            return _interval(value)
        case "array":
            return _array(value)
        case "bytea":
            return fill(TEXT, r"'\x' || lower(hex($1))", value)
    return shown(value) if value.type.declared in OBJECT_TYPES else cast(value, TEXT)


def _float(value: Expr) -> Expr:
    """DuckDB writes 100.0, and turns to an exponent later."""
    limit = "1e6" if value.kind == "real" else "1e15"
    digits = "rtrim(replace(abs($1)::VARCHAR, '.', ''), '0')"
    scientific = (
        rf"if($1 < 0, '-', '') || rtrim(regexp_replace({digits}, '^.', '\0.'), '.') "
        "|| printf('e+%02d', strpos(abs($1)::VARCHAR, '.') - 2)"
    )
    return fill(
        TEXT,
        f"""CASE WHEN isnan($1) THEN 'NaN' WHEN isinf($1) THEN if($1 > 0, 'Infinity', '-Infinity')
        WHEN abs($1) >= {limit} AND NOT contains($1::VARCHAR, 'e')
        THEN {scientific} ELSE regexp_replace($1::VARCHAR, '\\.0$', '') END""",
        value,
    )


def _interval(value: Expr) -> Expr:
    """A part gets a plus sign if the one before it is negative."""
    parts, before = [], ["0"]
    for count, unit in (("year($1)", "year"), ("month($1)", "mon"), ("day($1)", "day")):
        sign = f"if({count} > 0 AND coalesce({', '.join(before)}) < 0, '+', '')"
        parts.append(
            f"if({count} = 0, NULL, {sign} || {count} || if({count} = 1, ' {unit}', ' {unit}s'))"
        )
        before.insert(0, f"nullif({count}, 0)")
    last = f"coalesce({', '.join(before)})"
    sign = f"CASE WHEN {MICROS} < 0 THEN '-' WHEN {last} < 0 THEN '+' ELSE '' END"
    clock = f"to_microseconds(abs({MICROS}))::VARCHAR"
    parts.append(f"if({MICROS} = 0 AND {last} <> 0, NULL, {sign} || {clock})")
    return fill(TEXT, f"if($1 IS NULL, NULL, concat_ws(' ', {', '.join(parts)}))", value)


def _array(value: Expr) -> Expr:
    def spelled(element: Expr) -> Expr:
        if element.kind == "array":
            return _array(element)
        escaped = r"""'"' || regexp_replace($1, '["\\]', '\\\0', 'g') || '"'"""
        quoted = f"CASE WHEN regexp_matches($1, '{_NEEDS_QUOTES}') THEN {escaped} ELSE $1 END"
        return fill(TEXT, f"coalesce({quoted}, 'NULL')", as_output(element))

    listed = "if(len($1) = 0, '', list_aggregate($1, 'string_agg', ','))"
    return fill(TEXT, f"'{{' || {listed} || '}}'", each_element(value, spelled))
