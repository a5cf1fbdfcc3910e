"""Mines the MINEs of consecutive statements as one batch, ahead of running them in turn."""

from collections.abc import Sequence
from itertools import islice

from basketry.binding.columns import Known
from basketry.engine.session import Session
from basketry.engine.statement import MiningStatement, mine_batch
from basketry.errors import Error, Interrupted
from basketry.execution.profile import Profile
from basketry.language.effects import Effects
from basketry.language.script import Statement
from basketry.language.spans import find_mines, find_random_table
from basketry.language.view_commands import parse_view_command

MAX_STATEMENTS = 1000  # a longer script makes several batches


def mine_ahead(statements: Sequence[Statement], session: Session) -> list[MiningStatement | None]:
    """For the first statements, their mined state; None for those that must run on their own."""
    positions = _independent_mines(statements, session)
    runs = mine_together([statements[position] for position in positions], session)
    by_position = dict(zip(positions, runs, strict=True))
    return [by_position.get(position) for position in range(max(positions, default=0) + 1)]


def mine_together(
    statements: Sequence[Statement], session: Session
) -> list[MiningStatement | None]:
    """A failure is not raised here. Run on their own, the statements meet it in its proper turn."""
    alone: list[MiningStatement | None] = [None] * len(statements)
    if len(statements) < 2:
        return alone
    try:
        with session.database.snapshot():
            runs = [
                None
                if find_random_table(statement.tokens, session.definitions)
                else MiningStatement.of(statement, session)
                for statement in statements
            ]
            known: Known = {}
            queries = [bound for run in filter(None, runs) for bound in run.bind_round(known)]
            values = {name: value for each in statements for name, value in each.values.items()}
            results = iter(mine_batch(queries, values, session, Profile()))
    except Error as error:
        if isinstance(error, Interrupted) or session.database.is_aborted():
            raise
        return alone
    for run in filter(None, runs):
        run.mined_ahead = list(islice(results, len(run.ready)))
    return runs


def _independent_mines(statements: Sequence[Statement], session: Session) -> list[int]:
    effects, positions = Effects(session.database.definitions), []
    last = max((at for at, statement in enumerate(statements) if statement.may_mine), default=0)
    for position, statement in enumerate(statements[: last + 1] if last else ()):
        try:
            spans = find_mines(statement.tokens)
            runs_alone = statement.tokens.starts_with("DESCRIBE") or parse_view_command(
                statement.tokens
            )
        except Error:
            break
        texts = (sql.text for span in spans for sql in (span.tokens.sql, *span.with_clauses))
        if spans and (runs_alone or effects.touch(texts)):
            break
        if spans and not statement.tokens.starts_with("EXPLAIN"):
            positions.append(position)
        if position == last or not effects.add(statement.tokens):
            break
    return positions
