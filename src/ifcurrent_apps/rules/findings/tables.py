import sqlalchemy as sa

from ifcurrent_apps.rules.columns import metadata, workspace_id
from ifcurrent_apps.site.database import UtcDateTime
from ifcurrent_apps.site.tables import users

findings = sa.Table(
    "findings",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    workspace_id(),
    sa.Column("version_id", sa.ForeignKey("versions.id"), nullable=False),
    sa.Column("repository_id", sa.ForeignKey("repositories.id"), index=True),
    sa.Column("fingerprint", sa.Text, nullable=False),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("subject", sa.Text, nullable=False),
    sa.Column("message", sa.Text, nullable=False),
    sa.Column("file", sa.Text),
    sa.Column("offset", sa.Integer, nullable=False),  # lines from the top of the rule's text
    sa.Column("replacement", sa.Text),
    sa.Column("evidence", sa.JSON, nullable=False),
    sa.Column("author_id", sa.ForeignKey(users.c.id)),
    sa.Column("model", sa.Text),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("created_at", UtcDateTime, nullable=False),
    sa.Column("draft_job_id", sa.BigInteger),  # the last draft that was asked for
    sa.UniqueConstraint("version_id", "fingerprint"),
)

# The findings that a proposed version sets out to resolve.
finding_links = sa.Table(
    "finding_links",
    metadata,
    sa.Column("version_id", sa.ForeignKey("versions.id"), primary_key=True),
    sa.Column("finding_id", sa.ForeignKey("findings.id"), primary_key=True, index=True),
    workspace_id(),
)
