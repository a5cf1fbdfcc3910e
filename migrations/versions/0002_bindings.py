"""A view records which schema each of its names meant. Older views have NULL there."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("views", sa.Column("bindings", sa.Text), schema="_basketry")
