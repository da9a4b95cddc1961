import sqlalchemy as sa

from ifcurrent_apps.rules.columns import metadata
from ifcurrent_apps.site.database import UtcDateTime
from ifcurrent_apps.site.tables import tenants

# A workspace without a row approves by hand.
approval_modes = sa.Table(
    "approval_modes",
    metadata,
    sa.Column("workspace_id", sa.ForeignKey(tenants.c.id), primary_key=True),
    sa.Column("mode", sa.Text, nullable=False),
)

reviews = sa.Table(
    "reviews",
    metadata,
    sa.Column("version_id", sa.ForeignKey("versions.id"), primary_key=True),
    sa.Column("job_id", sa.BigInteger),
    sa.Column("verdict", sa.Text, nullable=False),
    sa.Column("reasons", sa.JSON, nullable=False),
    sa.Column("model", sa.Text),
    sa.Column("score", sa.Float),
    sa.Column("explanation", sa.Text, nullable=False),
    sa.Column("at", UtcDateTime, nullable=False),
)
