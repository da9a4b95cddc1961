import sqlalchemy as sa

from ifcurrent_apps.rules.columns import metadata, workspace_id

# Where a rule stands in a repository, and what the file said when we last read or wrote it.
placements = sa.Table(
    "placements",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    workspace_id(),
    sa.Column("repository_id", sa.ForeignKey("repositories.id"), nullable=False, index=True),
    sa.Column("rule_id", sa.ForeignKey("rules.id"), nullable=False, index=True),
    sa.Column("path", sa.Text, nullable=False),
    sa.Column("key", sa.Text, nullable=False),
    sa.Column("line", sa.Integer, nullable=False),
    sa.Column("globs", sa.JSON, nullable=False),
    sa.Column("text", sa.Text, nullable=False),
    sa.Column("number", sa.Integer, nullable=False),  # the last version known to have arrived
)
