"""CREATE, ALTER and DROP TABLE, of which DuckDB gives no tree: types, defaults and checks."""

from dataclasses import dataclass, replace
from itertools import pairwise

from basketry.db.indexes import around_renaming
from basketry.language.statements import StatementHead, dotted_name, name_parts
from basketry.language.tokens import Tokens
from basketry.server.postgres.context import Column, Context
from basketry.server.postgres.declarations import marked_default, needs_mark, split_default
from basketry.server.postgres.edits import lower_name
from basketry.server.postgres.expression import column
from basketry.server.postgres.fragments import Fragment, translate_default, translate_expression
from basketry.server.postgres.rules.assignment import assigned
from basketry.server.postgres.scope import Scope, Source
from basketry.server.postgres.sequences import drop_sequences, new_sequence
from basketry.server.postgres.sql_types import UNKNOWN, Type, read_type
from basketry.sqltext import Sql, compose, fold, join, quote_name

_SERIALS = {
    **dict.fromkeys(("smallserial", "serial2"), "int2"),
    **dict.fromkeys(("serial", "serial4"), "int4"),
    **dict.fromkeys(("bigserial", "serial8"), "int8"),
}
_CLAUSE_WORDS = frozenset(
    "CONSTRAINT NOT NULL DEFAULT PRIMARY UNIQUE CHECK REFERENCES GENERATED COLLATE AS USING".split()
)
_CONSTRAINT_WORDS = ("CONSTRAINT", "PRIMARY", "UNIQUE", "CHECK", "FOREIGN", "LIKE")
_CONTINUING_WORDS = ("NOT", "DEFAULT", "BY", "ALWAYS", "SET", "IS")  # no clause starts after these


@dataclass(frozen=True)
class _Definition:
    """Of a column."""

    name: str
    written_type: Tokens
    clauses: list[Tokens]

    @classmethod
    def read(cls, entry: Tokens) -> _Definition:
        rest = entry.after(1)
        starts = [
            at
            for at in rest.outermost()
            if rest.key(at) in _CLAUSE_WORDS and rest.key(at - 1) not in _CONTINUING_WORDS
        ]
        kind, *clauses = (
            rest.between(*span) for span in pairwise([rest.first, *starts, rest.last])
        )
        return cls("".join(name_parts(entry.between(entry.first, rest.first))), kind, clauses)

    @property
    def sequence_options(self) -> str | None:
        """None unless it is a SERIAL or an IDENTITY."""
        for clause in filter(_is_identity, self.clauses):
            has_options = clause.key(clause.last - 1) == ")"
            return clause.inside(max(clause.outermost())).sql.text if has_options else ""
        return "" if self.written_type.sql.text.lower() in _SERIALS else None

    @property
    def is_generated(self) -> bool:
        starts = (each.key(each.first) for each in self.clauses if not _is_identity(each))
        return any(start in ("GENERATED", "AS") for start in starts)

    @property
    def type(self) -> Type | None:
        written = self.written_type.sql.text
        return read_type(_SERIALS.get(written.lower(), written))


def translate_create(statement: Tokens, head: StatementHead, context: Context) -> Fragment:
    if head.rest.first not in head.rest.closers:
        return Fragment(None)
    entries = list(filter(None, head.rest.inside(head.rest.first).split(",")))
    columns = [_Definition.read(each) for each in entries if not _is_constraint(each)]
    known = [Column(each.name, each.type or UNKNOWN) for each in columns]
    table = _Table(head, context, known)
    parts = (table.constraint if _is_constraint(each) else table.column for each in entries)
    return Fragment(
        statement.edited(
            (*each.span, part(each)) for each, part in zip(entries, parts, strict=True)
        )
    )


def translate_alter(statement: Tokens, head: StatementHead, context: Context) -> Fragment:
    """DuckDB takes one action at a time."""
    if head.rest.starts_with("RENAME", "TO") and len(head.rest) == 3:
        _keep_indexes(head, context)
    if not head.rest or not context.find_table(name_parts(head.name)):
        return Fragment(None)
    table = _Table(head, context, context.table_columns(name_parts(head.name), head.name.locate()))
    first, *others = head.rest.listed("an action")
    start = statement.between(statement.first, head.rest.first).sql
    translated = compose("{} {}", start, table.action(first))
    for action in others:
        place = len(context.after)  # before what this action itself puts there
        context.after.insert(place, f"{start.text} {table.action(action).text}")
    return Fragment(translated)


def _keep_indexes(rename: StatementHead, context: Context) -> None:
    if table := context.find_table(name_parts(rename.name)):
        new_name = "".join(name_parts(rename.rest.after(2)))
        context.before, context.after = around_renaming(context.client.database, table, new_name)


def translate_drop(statement: Tokens, head: StatementHead, context: Context) -> Fragment:
    """DuckDB drops one table at a time."""
    *others, last = statement.between(head.name.first, statement.last).split(",")
    verb = statement.between(statement.first, head.name.first).sql
    for entry in (*others, last):
        drop_sequences(dotted_name(entry, entry.first).required("a table"), context)
    context.before += (f"{verb.text} {each.sql.text}" for each in others)
    return Fragment(compose("{} {}", verb, last.sql) if others else None)


def _is_identity(clause: Tokens) -> bool:
    words = {clause.key(index) for index in clause.outermost()}
    return clause.starts_with("GENERATED") and "IDENTITY" in words


def _is_constraint(entry: Tokens) -> bool:
    return entry.key(entry.first) in _CONSTRAINT_WORDS


@dataclass(frozen=True)
class _Table:
    head: StatementHead
    context: Context
    columns: list[Column]

    def action(self, action: Tokens) -> Sql:
        """Of an ALTER TABLE."""
        rest, new = action.after(2 if action.key(action.first + 1) == "COLUMN" else 1), None
        rest = rest.after(3 if rest.starts_with("IF", "NOT", "EXISTS") else 0)
        name = lower_name(rest, rest.first)
        old = next((each for each in self.columns if fold(each.name) == name), None)
        if action.starts_with("ADD") and rest and not old and not _is_constraint(rest):
            new = self.column(rest)
        elif action.starts_with("ALTER") and old:
            new = self.altered(old, rest.after(1))
        return action.edited([(*rest.span, new)] if new else [])

    def constraint(self, entry: Tokens) -> Sql:
        """Also a clause of a column."""
        openers = (at + 1 for at in entry.outermost() if entry.key(at) in ("CHECK", "AS"))
        bodies = [entry.inside(at) for at in openers if at in entry.closers]
        text = entry.edited((*body.span, self._expression(body)) for body in bodies if body)
        is_stored = entry.starts_with("GENERATED") and entry.key(entry.last - 1) == "STORED"
        return text.slice(0, len(text.text) - len("STORED")) if is_stored else text

    def column(self, entry: Tokens) -> Sql:
        definition = _Definition.read(entry)
        kind, default, others = definition.type or UNKNOWN, None, []
        for clause in definition.clauses:
            if clause.starts_with("DEFAULT") and len(clause) > 1:
                default = self._default(clause.after(1), kind)
            elif not _is_identity(clause):
                others.append(self.constraint(clause))
        if (options := definition.sequence_options) is not None:
            default = new_sequence(self.head, definition.name, options, self.context)
            kind = replace(kind, declared="serial")
            is_required = any(each.starts_with("NOT", "NULL") for each in definition.clauses)
            others += [] if is_required else [Sql("NOT NULL")]
        if needs_mark(kind) and not definition.is_generated:
            marked = marked_default(kind.declared, default)
            if self.head.verb == "CREATE":
                default = marked
            else:  # given at once, it would have DuckDB update every row
                self._then_set_default(definition.name, marked)
        parts = [quote_name(definition.name), kind.name or definition.written_type.sql, *others]
        return join(" ", [*parts, *([f"DEFAULT {default}"] if default else [])])

    def altered(self, old: Column, change: Tokens) -> Sql | None:
        if change.starts_with("SET", "DEFAULT") or change.starts_with("DROP", "DEFAULT"):
            given = self._default(change.after(2), old.type) if len(change) > 2 else None
            default = marked_default(split_default(old.default)[0], given)
            return Sql(f"{quote_name(old.name)} SET DEFAULT {default}") if default else None
        change = change.after(2 if change.starts_with("SET", "DATA") else 0)
        return self._retyped(old, _Definition.read(change)) if change.starts_with("TYPE") else None

    def _retyped(self, old: Column, new: _Definition) -> Sql:
        kind, (declared, default) = new.type or UNKNOWN, split_default(old.default)
        if needs_mark(kind) or declared not in ("", "serial"):
            mark = kind.declared if needs_mark(kind) else ""
            self._then_set_default(old.name, marked_default(mark, default))
        clauses = [
            compose("USING {}", self._expression(each.after(1), kind))
            if each.starts_with("USING")
            else each.sql
            for each in new.clauses
        ]
        value = column(old.name, old.type)
        if not clauses and (stored := assigned(value, kind, self.context)) is not value:
            clauses.append(Sql(f"USING {stored.sql}"))
        spelled = kind.name or new.written_type.sql
        return join(" ", [quote_name(old.name), "TYPE", spelled, *clauses])

    def _then_set_default(self, name: str, default: str | None) -> None:
        action = f"SET DEFAULT {default}" if default else "DROP DEFAULT"
        table = self.head.name.sql.text
        self.context.after.append(f"ALTER TABLE {table} ALTER {quote_name(name)} {action}")

    def _default(self, written: Tokens, column: Type) -> str:
        return (translate_default(written, self.context, column) or written.sql).text

    def _expression(self, written: Tokens, column: Type = UNKNOWN) -> Sql:
        scope = Scope(None, (Source(fold(name_parts(self.head.name)[-1]), lambda: self.columns),))
        return translate_expression(written, self.context, scope, column) or written.sql
