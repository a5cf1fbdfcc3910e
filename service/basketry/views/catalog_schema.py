"""The catalog's tables as they are now. The revisions in migrations/ lead up to this."""

import sqlalchemy as sa

from basketry.db.marks import SCHEMA

metadata = sa.MetaData(schema=SCHEMA)

# A view carries its row's id in its own SQL. So it keeps its row when renamed, even by plain
# DuckDB, and another object that later takes its name is never mistaken for it.
views = sa.Table(
    "views",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("kind", sa.Text, nullable=False),  # live or materialized
    sa.Column("definition", sa.Text, nullable=False),
    sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
    sa.Column("refreshed_at", sa.DateTime(timezone=True)),
    sa.Column("bindings", sa.Text),  # JSON, as definitions.py writes it; NULL from format 0001
)

# A table has no place for a mark that users would not see, so it is known by its name.
loaded_files = sa.Table(
    "loaded_files",
    metadata,
    sa.Column("table_schema", sa.Text, primary_key=True),
    sa.Column("table_name", sa.Text, primary_key=True),
    sa.Column("number", sa.BigInteger, primary_key=True),  # counts up within a table
    sa.Column("file_name", sa.Text),  # these four are NULL for a load that was not from a file
    sa.Column("sha256", sa.Text),  # of the unpacked file; of a sheet, as CSV
    sa.Column("start_bytes", sa.BigInteger),  # what a grown file would start with
    sa.Column("start_sha256", sa.Text),
    sa.Column("loaded_at", sa.DateTime(timezone=True), nullable=False),
)

# The tables and views that each guest may read. Their names are folded, as DuckDB compares them.
grants = sa.Table(
    "grants",
    metadata,
    sa.Column("table_schema", sa.Text, primary_key=True),
    sa.Column("table_name", sa.Text, primary_key=True),
    sa.Column("grantee", sa.Text, primary_key=True),
    sa.Column("granted_at", sa.DateTime(timezone=True), nullable=False),
)
