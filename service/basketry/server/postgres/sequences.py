"""The sequences of SERIAL and IDENTITY columns, which come and go with their tables."""

import re
from itertools import count

from basketry.language.statements import StatementHead, name_parts
from basketry.language.tokens import Tokens
from basketry.server.postgres.context import Column, Context
from basketry.server.postgres.declarations import split_default
from basketry.sqltext import quote_name, quote_text

_NEXT_VALUE = re.compile(r"nextval\('(.*)'\)")


def new_sequence(head: StatementHead, column: str, options: str, context: Context) -> str:
    """The column's default. As in PostgreSQL, a name that is taken gets a number."""
    namespace, parts = context.client.namespace, name_parts(head.name)
    context.is_repeatable = False
    path = namespace.search_path()
    existing = namespace.resolve("table", parts, path, temporary=head.verb == "ALTER")
    home = existing if head.verb == "ALTER" else namespace.home_of(parts)
    is_temporary = head.is_temporary or (home is not None and home.database == "temp")
    qualifier = ("temp",) if is_temporary else (home.schema,) if home else ()
    names = ((*qualifier, f"{parts[-1]}_{column}_seq{number or ''}") for number in count())
    free = next(name for name in names if not namespace.resolve("sequence", name, path))
    spelled = ".".join(map(quote_name, free))
    if existing and head.verb == "CREATE" and "IF" in head.modifiers and not is_temporary:
        return "NULL"  # nothing will be made
    created = f"TEMP SEQUENCE {quote_name(free[-1])}" if is_temporary else f"SEQUENCE {spelled}"
    context.before.append(f"CREATE {created} {re.sub(r'(?i)CACHE\s+\d+', '', options)}")
    return f"nextval({quote_text(spelled)})"


def drop_sequences(table: Tokens, context: Context) -> None:
    """After the table itself."""
    parts = name_parts(table)
    for column in context.table_columns(parts, table.locate()) if context.find_table(parts) else ():
        if name := sequence_of(column):
            context.after.append(f"DROP SEQUENCE IF EXISTS {name}")


def sequence_of(column: Column) -> str | None:
    declared, default = split_default(column.default)
    found = _NEXT_VALUE.fullmatch(default or "") if declared == "serial" else None
    return found[1].replace("''", "'") if found else None
