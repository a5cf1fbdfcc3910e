"""Has Alembic write the SQL that takes a catalog to the newest revision.

Alembic works offline here. Online it would begin a transaction of its own, and DuckDB answers
that by aborting the user's.
"""

import io
import threading
from pathlib import Path
from typing import Any

from alembic.operations import Operations
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory

from basketry.db.marks import SCHEMA

_ALEMBIC = threading.Lock()  # its `op` is one for the whole process


def upgrade_sql(migrations: Path, revision: str | None) -> str:
    scripts, out = ScriptDirectory(migrations), io.StringIO()

    def steps(current: Any, _: MigrationContext) -> Any:
        return scripts._upgrade_revs("head", current)

    options = {
        "as_sql": True,
        "output_buffer": out,
        "transactional_ddl": False,
        "starting_rev": revision,
        "version_table_schema": SCHEMA,
        "fn": steps,
    }
    # DuckDB speaks PostgreSQL's DDL.
    context = MigrationContext.configure(dialect_name="postgresql", opts=options)
    with _ALEMBIC, Operations.context(context):
        context.run_migrations()
    return f"CREATE SCHEMA IF NOT EXISTS {SCHEMA};\n{out.getvalue()}"
