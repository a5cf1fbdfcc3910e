"""Tells what PostgreSQL would have done, but DuckDB cannot, from a client's own mistakes."""

import re

lazy import sqlglot

from basketry.errors import Error, NotSupported
from basketry.language.spans import find_mines
from basketry.language.tokens import Tokens

_FUNCTIONS = re.compile(
    r"(pg|jsonb?|ts|lo|txid|xml|xpath|inet|regexp|array|has|is|to|set|get|make|num|sha|var|regr)_?\w*"
    r"|\w*(range|tsquery|tsvector|to_xml\w*)|a?(sin|cos|tan|cot|tan2)d|(lower|upper)_in[cf]"
    r"|(int|float)[248]|(min_|trim_)?scale|convert(_from|_to)?|time\w*|date\w*|(percentile|quantile)_\w+"
    r"|bit\w*|bool|bpchar|char|cidr|interval|money|name|numeric|oid|text|abbrev|broadcast|family"
    r"|host(mask)?|masklen|netmask|network|lastval|normalize|overlaps|trim_array|unistr|width_bucket"
    r"|area|box|center|circle|diameter|height|line|lseg|path|point|polygon|radius|slope|width"
    r"|age|generate_series|string_agg|substring|overlay|position|rank|dense_rank|cume_dist|mode"
)
_TYPES = re.compile(
    r"money|inet|cidr|macaddr8?|xml|ts(vector|query)|\w+range|point|line|lseg|box|path|polygon"
    r"|circle|reg\w+|[ctx]id8?|pg_\w+|jsonpath|hstore|citext|aclitem"
)
_MISSING = re.compile(
    r"(?:\w+ Function with name|No function matches the given name and argument types) '?([^ (]+)"
)
_MISSING_TYPE = re.compile(r"Type with name \W?(\w+)\W? (does not exist|is not in the catalog)")
_ODD_OPERANDS = re.compile(r"JSON|\[\]|TIME|BLOB|BIT")
# PostgreSQL's numeric has no limit of 38 digits.
_TOO_MANY_DIGITS = re.compile(
    r"Overflow in \w+ of (DECIMAL|INT128)|Needed (scale|width) \d+"
    r"""|(?i:could not (cast value|convert string) |casting value )"""
    r"""["']?(-?[\d.e+-]+|-?inf\w*|-?nan)["']? to (type )?DECIMAL\(38"""
)
_LIMITS = re.compile(
    r"not supported|[Uu]nsupported|[Uu]nimplemented|not (yet )?implemented|must be a constant"
    r"|does not allow any modifiers|cannot use CASCADE|Cannot mix values of type|Cannot compare"
    r"|Unknown ordered aggregate|one object at a time|Subquery returns \d+ columns|Sample method"
    r"|does not take a precision|Cannot (alter|drop|change) .*depend"
)
_UNPARSED = re.compile(
    r"(?i)#|\?[|&]|OVERLAPS|USING|SYMMETRIC|TIES|RESTART|ONLY|SHARE|OVERRIDING|ROWS"
)


def as_refusal(error: Error, statement: Tokens) -> Error:
    """With SQLSTATE 0A000 if PostgreSQL would take the statement, as far as that can be told."""
    if "is still referenced" in error.message and statement.starts_with("UPDATE"):
        message = "Changing an indexed column of a row that others refer to is not supported."
        return NotSupported(message, hint="Drop the index, or leave the foreign key out.")
    if "is still referenced" in error.message:
        hint = "If this transaction has deleted the rows that refer to it, commit that first."
        return type(error)(error.message, hint=hint, sqlstate=error.sqlstate)
    if error.sqlstate[:2] not in ("42", "22", "XX") or error.sqlstate == "42501":
        return error
    if _TOO_MANY_DIGITS.search(error.message):
        hint = "A numeric has 38 digits here, and a quotient 18 before the point. Cast to float8."
        return type(error)(error.message, at=error.location, hint=hint, sqlstate="0A000")
    if _is_postgresqls(error, statement):
        hint = error.hint or "PostgreSQL may take this, but the server cannot."
        return type(error)(error.message, at=error.location, hint=hint, sqlstate="0A000")
    return error


def _is_postgresqls(error: Error, statement: Tokens) -> bool:
    if _LIMITS.search(error.message):
        return True
    if missing := _MISSING.match(error.message):
        if not missing[1].isidentifier():  # an operator
            return "does not exist" in error.message or bool(
                _ODD_OPERANDS.search(error.message.split("\n")[0])
            )
        return bool(_FUNCTIONS.fullmatch(missing[1].lower()))
    if missing := _MISSING_TYPE.match(error.message):
        return bool(_TYPES.fullmatch(missing[1].lower()))
    if error.sqlstate == "42P01":
        return bool(re.match(r"Table with name pg_", error.message))
    return error.sqlstate == "42601" and not find_mines(statement) and _parses(error, statement)


def _parses(error: Error, statement: Tokens) -> bool:
    near = re.search(r'at or near "(.*)"', error.message)
    if near and _UNPARSED.fullmatch(near[1]):
        return True
    try:
        tree = sqlglot.parse_one(statement.sql.text[:100_000], read="postgres")
    except sqlglot.errors.SqlglotError:
        return False
    # It passes over a stray comma, and takes what it does not know for a command.
    return near is not None and near[1] not in (",", ")") and tree.key != "command"
