"""Mines the MINEs of consecutive statements as one batch, ahead of running them in turn."""

from collections.abc import Sequence
from itertools import islice

from basketry.errors import Error, Interrupted
from basketry.execution.profile import Profile
from basketry.language.effects import Effects
from basketry.language.script import Statement
from basketry.language.spans import find_mines, find_random_table
from basketry.running.statement import MiningStatement, mine_batch
from basketry.session import Session

MAX_STATEMENTS = 1000  # a longer script makes several batches


def mine_ahead(statements: Sequence[Statement], session: Session) -> list[MiningStatement | None]:
    """For the first statements, their mined state; None for those that must run on their own.

    A failure is not raised here. Run on their own, the statements meet it in its proper turn.
    """
    positions = _independent_mines(statements, session)
    ahead: list[MiningStatement | None] = [None] * (max(positions, default=0) + 1)
    if len(positions) < 2:
        return ahead
    try:
        with session.database.snapshot():
            runs = {
                position: MiningStatement.of(statements[position], session)
                for position in positions
            }
            queries = [bound for run in runs.values() for bound in run.bind_round()]
            values = {name: value for run in runs.values() for name, value in run.values.items()}
            results = iter(mine_batch(queries, values, session, Profile()))
    except Error as error:
        if isinstance(error, Interrupted) or session.database.is_aborted():
            raise
        return ahead
    for position, run in runs.items():
        run.mined_ahead = list(islice(results, len(run.ready)))
        ahead[position] = run
    return ahead


def _independent_mines(statements: Sequence[Statement], session: Session) -> list[int]:
    effects, positions = Effects(session.database.definitions), []
    last = max(at for at, statement in enumerate(statements) if statement.may_mine)
    for position, statement in enumerate(statements[: last + 1] if last else ()):
        try:
            spans = find_mines(statement.tokens)
            runs_alone = statement.tokens.starts_with("DESCRIBE") or find_random_table(
                statement.tokens
            )
        except Error:
            break
        texts = (sql.text for span in spans for sql in (span.tokens.sql, *span.scopes))
        if spans and (runs_alone or effects.touch(texts)):
            break
        if spans and not statement.tokens.starts_with("EXPLAIN"):
            positions.append(position)
        if position == last or not effects.add(statement.tokens):
            break
    return positions
