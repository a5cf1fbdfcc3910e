"""Mines the MINEs of consecutive statements as one batch, ahead of running them in turn."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice

from basketry.binding.columns import Known
from basketry.engine.batch import Explanation, mine_batch
from basketry.engine.session import Session
from basketry.engine.statement import MiningStatement
from basketry.errors import Error, Interrupted
from basketry.language.script import Statement
from basketry.language.spans import find_mines
from basketry.language.view_commands import parse_view_command
from basketry.planning.bound_query import BoundQuery
from basketry.planning.dependencies import WriteSet

MAX_STATEMENTS = 1000  # a longer script makes several batches

_SEQUENCE_CALLS = ("nextval", "currval", "setval", "setseed")


def mine_ahead(statements: Sequence[Statement], session: Session) -> list[MiningStatement | None]:
    """For the first statements, their mined state; None for those that must run on their own."""
    positions = _independent_mines(statements, session)
    chosen = [partial(MiningStatement.of, statements[at], session) for at in positions]
    runs = mine_together(chosen, session)
    by_position = dict(zip(positions, runs, strict=True))
    return [by_position.get(position) for position in range(max(positions, default=0) + 1)]


def mine_together(
    statements: Sequence[Callable[[], MiningStatement]],
    session: Session,
    explanation: Explanation | None = None,
) -> list[MiningStatement | None]:
    """A failure is not raised here. Run on their own, the statements meet it in its proper turn."""
    runs: list[MiningStatement | None] = [None] * len(statements)
    if len(statements) < 2:
        return runs
    reported = explanation and (len(explanation.scans), len(explanation.searches))
    try:
        with session.database.snapshot():
            known: Known = {}
            queries: list[BoundQuery] = []
            values: dict[str, object] = {}
            for at, begin in enumerate(statements):
                run = begin()
                values |= run.values
                if not (tables := run.common_tables()).first_random():
                    runs[at] = run
                    queries += run.bind_round(tables, known)
            results = iter(mine_batch(queries, values, session, explanation))
    except Error as error:
        if isinstance(error, Interrupted) or session.database.is_aborted():
            raise
        if explanation and reported:
            del explanation.scans[reported[0] :], explanation.searches[reported[1] :]
        return [None] * len(statements)
    for run in filter(None, runs):
        run.mined_ahead = list(islice(results, len(run.ready)))
    return runs


def _independent_mines(statements: Sequence[Statement], session: Session) -> list[int]:
    """The first statements with MINEs, as long as none could see what an earlier one writes."""
    analyzer, writes, positions = session.analyzer, WriteSet(), []
    last = max((at for at, statement in enumerate(statements) if statement.may_mine), default=0)
    if not all(statement.tokens.starts_with("MINE") for statement in statements[:last]):
        session.namespace.forget("names", "views")
    for position, statement in enumerate(statements[: last + 1] if last else ()):
        tokens, values = statement.tokens, statement.values
        is_bare = tokens.starts_with("MINE") and writes == WriteSet()  # then it needs no tree
        if is_bare and analyzer.words_behind(tokens.sql.text, values).isdisjoint(_SEQUENCE_CALLS):
            positions.append(position)
            continue
        try:
            if parse_view_command(tokens) or tokens.starts_with("EXPLAIN"):
                break
        except Error:
            break
        found = analyzer.of_statement(tokens, values)
        if find_mines(tokens):
            if tokens.starts_with("DESCRIBE") or found.may_see(writes):
                break
            positions.append(position)
        if (writes := writes | found.writes).is_unknown:
            break
    return positions
