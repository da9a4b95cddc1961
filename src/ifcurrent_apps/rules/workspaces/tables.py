import sqlalchemy as sa

from ifcurrent_apps.rules.columns import metadata, workspace_id
from ifcurrent_apps.site.database import UtcDateTime

projects = sa.Table(
    "projects",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    workspace_id(),
    sa.Column("name", sa.Text, nullable=False),
    sa.UniqueConstraint("workspace_id", "name"),
)

repositories = sa.Table(
    "repositories",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    workspace_id(),
    sa.Column("project_id", sa.ForeignKey("projects.id"), nullable=False),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("path", sa.Text, nullable=False),
    sa.Column("scanned_commit", sa.Text),
    sa.Column("judged_commit", sa.Text),  # a model has seen the dependency changes up to here
    sa.Column("scanned_at", UtcDateTime),
    sa.Column("warnings", sa.JSON, nullable=False),
    sa.Column("history", sa.LargeBinary),  # what git said so far, so that a rescan reads only news
    sa.Column("removed_at", UtcDateTime),
)
