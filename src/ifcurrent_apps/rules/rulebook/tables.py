import sqlalchemy as sa

from ifcurrent_apps.rules.columns import metadata, workspace_id
from ifcurrent_apps.site.database import UtcDateTime
from ifcurrent_apps.site.tables import users

rules = sa.Table(
    "rules",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    workspace_id(),
    sa.Column("project_id", sa.ForeignKey("projects.id"), index=True),  # none: the whole workspace
    sa.Column("repository_id", sa.ForeignKey("repositories.id")),  # where it was imported from
    sa.Column("key", sa.Text, nullable=False),
    sa.Column("enforcement", sa.Text, nullable=False),
    sa.Column("globs", sa.JSON, nullable=False),
    sa.Column("current_number", sa.Integer),  # none until a first version is approved
    sa.Column("last_number", sa.Integer, nullable=False),
    sa.Column("deleted_at", UtcDateTime),
)

versions = sa.Table(
    "versions",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    workspace_id(),
    sa.Column("rule_id", sa.ForeignKey("rules.id"), nullable=False),
    sa.Column("number", sa.Integer, nullable=False),
    sa.Column("base_number", sa.Integer),
    sa.Column("text", sa.Text, nullable=False),
    sa.Column("rationale", sa.Text, nullable=False),
    sa.Column("origin", sa.Text, nullable=False),
    sa.Column("author_id", sa.ForeignKey(users.c.id)),
    sa.Column("model", sa.Text),
    sa.Column("evidence", sa.JSON, nullable=False),
    sa.Column("truncated", sa.Boolean, nullable=False),
    sa.Column("stamp", sa.Text, nullable=False),
    sa.Column("created_at", UtcDateTime, nullable=False),
    # Only the columns from here on ever change.
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("reviewer_id", sa.ForeignKey(users.c.id)),
    sa.Column("review_note", sa.Text, nullable=False),
    sa.Column("updated_at", UtcDateTime, nullable=False),
    sa.UniqueConstraint("rule_id", "number"),
)

is_current = (versions.c.rule_id == rules.c.id) & (versions.c.number == rules.c.current_number)
