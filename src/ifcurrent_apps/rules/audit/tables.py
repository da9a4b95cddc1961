import sqlalchemy as sa

from ifcurrent_apps.rules.columns import metadata, workspace_id
from ifcurrent_apps.site.database import UtcDateTime
from ifcurrent_apps.site.tables import users

audit = sa.Table(
    "audit",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    workspace_id(),
    sa.Column("at", UtcDateTime, nullable=False),
    sa.Column("user_id", sa.ForeignKey(users.c.id)),  # none: the service itself
    sa.Column("action", sa.Text, nullable=False),
    sa.Column("rule_id", sa.ForeignKey("rules.id"), index=True),
    sa.Column("version_id", sa.ForeignKey("versions.id")),
    sa.Column("finding_id", sa.ForeignKey("findings.id")),
    sa.Column("detail", sa.Text, nullable=False),
)
