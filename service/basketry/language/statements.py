"""Reads the fixed head of a statement: its verb, and the object that it makes or changes."""

from dataclasses import dataclass

from basketry.language.tokens import Tokens

QUERIES = frozenset(
    "SELECT FROM VALUES WITH ( TABLE MINE PIVOT UNPIVOT DESCRIBE DESC SHOW SUMMARIZE".split()
)
CHANGES_ROWS = frozenset("INSERT UPDATE DELETE MERGE TRUNCATE".split())
ENDS_TRANSACTION = ("COMMIT", "END", "ROLLBACK", "ABORT")
_MODIFIERS = frozenset(
    "OR REPLACE LOCAL GLOBAL UNLOGGED TEMP TEMPORARY UNIQUE MATERIALIZED RECURSIVE SECURE".split()
)
_BEFORE_THE_TABLE = {"INSERT": "INTO", "MERGE": "INTO", "DELETE": "FROM", "TRUNCATE": "TABLE"}
_READ_NO_ROWS = frozenset("DROP ALTER DESCRIBE DESC SHOW PREPARE COMMENT PRAGMA".split())


@dataclass(frozen=True)
class StatementHead:
    verb: str  # after any WITH clause
    kind: str  # of the object after CREATE, DROP or ALTER: TABLE, VIEW, ...
    modifiers: frozenset[str]  # such as REPLACE and TEMP; IF stands for IF [NOT] EXISTS
    name: Tokens  # empty if there is none; for CREATE INDEX it is the table's
    rest: Tokens

    @property
    def is_temporary(self) -> bool:
        return not self.modifiers.isdisjoint(("TEMP", "TEMPORARY"))

    @property
    def reads_rows(self) -> bool:
        """Whether running it reads the views that it names."""
        return self.kind == "TABLE" if self.verb == "CREATE" else self.verb not in _READ_NO_ROWS

    @property
    def body(self) -> Tokens | None:
        """What follows the AS of a CREATE."""
        rest = self.rest
        cut = next((index for index in rest.outermost() if rest.key(index) == "AS"), None)
        if self.verb != "CREATE" or cut is None:
            return None
        endings = (("WITH", "DATA"), ("WITH", "NO", "DATA"))
        length = next((len(each) for each in endings if rest.has(rest.last - len(each), *each)), 0)
        return rest.between(cut + 1, rest.last - length)


def read_head(statement: Tokens) -> StatementHead:
    """
    >>> from basketry.language.script import script_tokens
    >>> head = read_head(script_tokens("CREATE TEMP TABLE IF NOT EXISTS s.t (a INT)"))
    >>> head.verb, head.kind, head.name.sql.text, head.is_temporary
    ('CREATE', 'TABLE', 's.t', True)
    """
    key, at = statement.key, _after_with_clause(statement)
    verb, kind, modifiers, at = key(at), "", set(), at + 1
    if verb in ("CREATE", "DROP", "ALTER"):
        while key(at) in _MODIFIERS:
            modifiers.add(key(at))
            at += 1
        kind, at = key(at), at + 1
        if statement.has(at, "IF", "EXISTS") or statement.has(at, "IF", "NOT", "EXISTS"):
            modifiers.add("IF")
            at += 3 if key(at + 1) == "NOT" else 2
        if (verb, kind) == ("CREATE", "INDEX"):
            at = next((index + 1 for index in statement.outermost() if key(index) == "ON"), at)
    elif verb in CHANGES_ROWS or verb == "COPY":
        at += 2 if key(at) == "OR" else 0
        at += 1 if key(at) == _BEFORE_THE_TABLE.get(verb) else 0
    else:
        nothing = statement.between(at, at)
        return StatementHead(verb, "", frozenset(), nothing, statement.between(at, statement.last))
    name = dotted_name(statement, at)
    rest = statement.between(name.last, statement.last)
    return StatementHead(verb, kind, frozenset(modifiers), name, rest)


def dotted_name(tokens: Tokens, first: int) -> Tokens:
    """The name that starts there, with its qualifiers. DuckDB also takes a string for one."""
    end = first + 1 if tokens.kind(first) in ("word", "quoted", "string") else first
    while end > first and tokens.key(end) == "." and tokens.name(end + 1) is not None:
        end += 2
    return tokens.between(first, end)


def name_parts(name: Tokens) -> tuple[str, ...]:
    return tuple(
        name.name(index) or name.text(index)[1:-1].replace("''", "'")
        for index in name.indices()[::2]
    )


def inner_statement(tokens: Tokens) -> Tokens:
    """What an EXPLAIN or a PREPARE would run; any other statement as it is."""
    while True:
        if tokens.starts_with("PREPARE"):
            cut = next((at for at in tokens.outermost() if tokens.key(at) == "AS"), tokens.last - 1)
            tokens = tokens.between(cut + 1, tokens.last)
        elif tokens.starts_with("EXPLAIN"):
            tokens = tokens.after(1 + (tokens.key(tokens.first + 1) in ("ANALYZE", "ANALYSE")))
            end = tokens.closers.get(tokens.first, tokens.last) + 1
            if end < tokens.last and tokens.key(tokens.first + 1) not in QUERIES:
                tokens = tokens.between(end, tokens.last)
        else:
            return tokens


def _after_with_clause(statement: Tokens) -> int:
    for index in statement.outermost() if statement.starts_with("WITH") else ():
        after = statement.closers.get(index, statement.last) + 1
        if after < statement.last and statement.key(after) not in (",", "AS", "USING"):
            return after
    return statement.first
