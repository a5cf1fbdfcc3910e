"""Every rule that gives an expression PostgreSQL's meaning, listed with what it applies to.

A signature has one or more names, and the kinds of the arguments. A name is a function's, an
operator's, or the type of a node in DuckDB's syntax tree. The first signature that fits decides.
A literal fits any kind, and is read as that. `?` marks what may be left out, and `...` any number.
What PostgreSQL would refuse fits none, and so keeps DuckDB's meaning.
"""

from collections import defaultdict
from dataclasses import replace

from basketry.server.postgres.expression import Expr, cast, fill, is_unqualified
from basketry.server.postgres.rules import (
    aggregates,
    arrays,
    casts,
    catalog,
    conditions,
    dates,
    json,
    numbers,
    patterns,
    rows,
    text,
)
from basketry.server.postgres.rules.call import Call, Rule
from basketry.server.postgres.rules.output import shown
from basketry.server.postgres.rules.signature import Signature
from basketry.server.postgres.sql_types import (
    BYTEA,
    DATE,
    INTEGER,
    INTERVAL,
    REAL,
    TEXT,
    TIME,
    Type,
)


def template(result: Type, sql: str) -> Rule:
    return lambda _, *given: fill(result, sql, *given)


def gives(result: Type) -> Rule:
    """DuckDB's value, in another type."""
    return lambda call, *given: cast(call.changed(*given), result)


def renamed(name: str) -> Rule:
    return lambda call, *given: call.changed(*given, name=name)


def unchanged(call: Call, *given: Expr) -> Expr:
    """Only its literals need reading."""
    return call.changed(*given)


RULES: dict[str, Rule] = {
    # Numbers
    "VALUE_CONSTANT()": numbers.number_literal,
    "+ - * / % mod(integer, integer)": numbers.whole_arithmetic,
    "+ -(exact, exact)": unchanged,
    "*(exact, exact)": numbers.multiply,
    "/(exact, exact)": numbers.divide,
    "% mod(exact, exact)": numbers.remainder,
    "+ - * /(number, number)": numbers.float_arithmetic,
    "div(exact, exact)": numbers.whole_quotient,
    "round trunc(exact, integer)": numbers.round_to_places,
    "round(float)": numbers.round_float,
    "trunc floor ceil ceiling sign(float)": numbers.of_double,
    "round trunc floor ceil ceiling sign(exact)": numbers.of_decimal,
    "sqrt exp ln log log10(number)": numbers.through_double,
    "^ power pow log(number, number)": numbers.through_double,
    "width_bucket(number, number, number, integer)": numbers.width_bucket,
    # Aggregates and windows
    "sum(integer)": aggregates.sum_of_integers,
    "sum(real)": gives(REAL),
    "sum(interval)": aggregates.sum_of_intervals,
    "avg(interval)": aggregates.average_of_intervals,
    "avg(exact)": aggregates.average,
    "stddev stddev_samp stddev_pop variance var_samp var_pop(exact)": aggregates.spread,
    "corr regr_slope regr_intercept(number, number)": aggregates.regression,
    "quantile_cont quantile_disc(any)": aggregates.percentile,
    "mode()": aggregates.mode,
    "string_agg(any, any)": aggregates.joined_text,
    "every(any)": renamed("bool_and"),
    "lag lead(any, any, any)": aggregates.neighbour,
    "ntile GROUPING_FUNCTION(any...)": gives(INTEGER),
    # Casts and conditions
    "OPERATOR_CAST(any)": casts.explicit_cast,
    "COMPARISON COMPARE_BETWEEN COMPARE_IN COMPARE_NOT_IN(any...)": conditions.compare,
    "OPERATOR_IS_NULL OPERATOR_IS_NOT_NULL(any)": conditions.row_is_null,
    "SUBQUERY(any?)": conditions.any_of_array,
    "OPERATOR_COALESCE ARRAY_CONSTRUCTOR greatest least(any...)": conditions.one_of,
    "CASE_EXPR(any...)": conditions.case,
    "nullif(any, any)": conditions.null_if,
    # Dates, times and intervals
    "-(date, date)": gives(INTEGER),
    "-(moment, moment)": dates.difference,
    "-(time, time)": template(INTERVAL, "to_microseconds(epoch_us($1) - epoch_us($2))"),
    "+ -(interval, interval)": unchanged,
    "+ -(date, integer)": lambda call, day, count: call.changed(
        day, cast(count, INTEGER), type=DATE
    ),
    "+ -(temporal, interval)": dates.shifted,
    "* /(interval, number)": dates.scaled_interval,
    "*(number, interval)": dates.scaled_interval,
    "date_part(text, temporal)": dates.extract,
    "date_trunc(text, temporal, text?)": dates.truncate,
    "timezone(text, moment)": dates.at_time_zone,
    "timezone(interval, moment)": dates.at_time_zone,
    "age(moment, moment?)": dates.age,
    "date_bin(interval, moment, moment)": dates.bin_start,
    "justify_hours justify_days justify_interval(interval)": dates.justify,
    "make_interval(any...)": dates.make_interval,
    "make_time(integer, integer, number)": template(TIME, "make_time($1, $2, $3::DOUBLE)"),
    "to_char(temporal, text)": dates.spell,
    "to_char(number, text)": numbers.spell,
    "to_date to_timestamp(text, text)": dates.read,
    "date(any)": lambda call, value: casts.converted(value, DATE, call.context),
    "clock_timestamp statement_timestamp()": dates.clock,
    # Text
    "||(scalar, scalar)": text.concatenated,
    "concat concat_ws(any...)": text.concat,
    "length char_length character_length strpos position bit_length(text...)": gives(INTEGER),
    "octet_length(text)": lambda _, value: fill(INTEGER, "strlen($1)::INTEGER", shown(value)),
    "length octet_length(bytea)": template(INTEGER, "octet_length($1)::INTEGER"),
    "substring(text, text, text?)": patterns.substring,
    "substring substr(text, integer, integer?)": text.substring,
    "trim btrim ltrim rtrim(text, text?)": text.trim,
    "lpad rpad(text, integer, text?)": text.pad,
    "split_part(text, text, integer)": text.split_part,
    "upper(text)": template(TEXT, "replace(upper($1), 'ẞ', 'ß')"),
    "initcap(text)": text.initcap,
    "reverse(text)": template(TEXT, "array_to_string(list_reverse(string_split($1, '')), '')"),
    "quote_literal quote_nullable(any)": text.quote_literal,
    "format(text, any...)": text.format_text,
    "encode(bytea, text)": text.encode,
    "decode(text, text)": text.encode,
    "sha256(bytea)": template(BYTEA, "unhex(sha256($1))"),
    "to_hex(integer)": text.to_hex,
    "string_to_array string_to_table(text, text, text?)": text.string_to_array,
    # Patterns
    "~~ !~~ ~~* !~~*(text, any)": patterns.like,
    "regexp_full_match(text, text)": patterns.similar_to,
    "regexp_matches(text, text, text?)": patterns.matches,
    "regexp_match(text, text, text?)": patterns.first_match,
    "regexp_replace(text, text, text, text?)": patterns.replace,
    "regexp_split_to_array regexp_split_to_table(text, text, text?)": patterns.split,
    "regexp_like(text, text, text?)": patterns.is_like,
    "regexp_count(text, text)": patterns.count,
    "regexp_substr(text, text)": patterns.whole_match,
    # JSON
    "@>> @>>>(json, array)": json.at_path,
    "json_extract_path json_extract_path_text(json, text...)": json.at_path,
    "jsonb_extract_path jsonb_extract_path_text(json, text...)": json.at_path,
    "json_array_elements json_array_elements_text(json)": json.elements,
    "jsonb_array_elements jsonb_array_elements_text(json)": json.elements,
    "json_array_length jsonb_array_length(json)": template(
        INTEGER, "json_array_length($1)::INTEGER"
    ),
    "json_typeof jsonb_typeof(json)": json.type_name,
    "json_build_object jsonb_build_object json_build_array jsonb_build_array(any...)": json.renamed,
    "to_json to_jsonb row_to_json array_to_json(any)": json.to_json,
    "json_agg jsonb_agg(any)": json.list_of,
    "json_object_agg jsonb_object_agg(any, any)": json.object_of,
    "json_object_keys jsonb_object_keys(json)": json.keys,
    "@>>>>(any, any)": json.member,
    # Arrays
    "ARRAY_EXTRACT(list, integer)": arrays.subscript,
    "ARRAY_SLICE(list, any, any)": arrays.part,
    "@> <@(list, list)": arrays.contains,
    "&&(list, list)": arrays.overlaps,
    "@> <@(json, json)": json.contains,
    "|| array_cat array_append(list, any)": arrays.joined,
    "|| array_prepend(any, list)": arrays.joined,
    "cardinality(array)": arrays.cardinality,
    "array_length array_upper array_lower(array, integer)": arrays.bound,
    "array_to_string(array, text, text?)": arrays.to_string,
    "array_remove(array, any)": arrays.without,
    "array_replace(array, any, any)": arrays.with_replaced,
    "unnest(array)": arrays.unnest,
    "generate_subscripts(array, integer)": arrays.subscripts,
    "generate_series(integer, integer, integer?)": arrays.series,
    "generate_series(exact, exact, exact?)": arrays.series,
    "generate_series(moment, moment, interval)": arrays.series,
    "recommend(any, array, any)": unchanged,
    # The session and the catalog
    "COLUMN_REF()": lambda call: catalog.value_word(call) or rows.whole_row(call),
    "current_user session_user current_role()": catalog.value_word,
    "current_setting(text, any?)": catalog.current_setting,
    "set_config(any, any, any)": catalog.set_config,
    "pg_get_serial_sequence(text, text)": catalog.serial_sequence,
    "pg_typeof(any)": catalog.type_name,
    "pg_partition_ancestors(any)": catalog.no_rows,
}

_BY_NAME: dict[str, list[tuple[Signature, Rule]]] = defaultdict(list)
for _written, _rule in RULES.items():
    _names, _kinds = _written.removesuffix(")").rsplit("(", 1)
    for _name in _names.split():
        _BY_NAME[_name].append((Signature.read(_kinds), _rule))


def has_rule(name: str) -> bool:
    return name in _BY_NAME


def apply_rule(call: Call) -> Expr | None:
    """None if DuckDB means the same by it."""
    expr, names = call.expr, call.context.client.catalog_names
    if "function_name" in expr and not is_unqualified(expr):
        schema = expr["qualified_name"]["path"][-2].lower()
        is_listed = schema == "information_schema" and call.name in names.information
        return catalog.catalog_function(call) if is_listed else None
    if "filter" in expr or "filter_expr" in expr:
        call = replace(call, expr=aggregates.filtered_first(expr))
        return _by_signature(call) or call.expr
    return _by_signature(call)


def _by_signature(call: Call) -> Expr | None:
    expr, names = call.expr, call.context.client.catalog_names
    name = "COMPARISON" if expr["class"] == "COMPARISON" else call.name
    for signature, rule in _BY_NAME.get(name, ()):
        if (given := signature.fitted(call.arguments, call.context)) is not None:
            return rule(call, *given)
    return catalog.catalog_function(call) if name in names.functions else None
