"""Loads are recorded, so that a file is not appended twice. Earlier loads stay unknown."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "loaded_files",
        sa.Column("table_schema", sa.Text, primary_key=True),
        sa.Column("table_name", sa.Text, primary_key=True),
        sa.Column("number", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("file_name", sa.Text),
        sa.Column("sha256", sa.Text),
        sa.Column("start_bytes", sa.BigInteger),
        sa.Column("start_sha256", sa.Text),
        sa.Column("loaded_at", sa.DateTime(timezone=True), nullable=False),
        schema="_basketry",
    )
