"""Projects, repositories, rules, versions, findings, reviews and the audit log."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "projects",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column(
            "workspace_id", sa.Integer, sa.ForeignKey("tenants.id"), nullable=False, index=True
        ),
        sa.Column("name", sa.Text, nullable=False),
        sa.UniqueConstraint("workspace_id", "name"),
    )
    op.create_table(
        "repositories",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column(
            "workspace_id", sa.Integer, sa.ForeignKey("tenants.id"), nullable=False, index=True
        ),
        sa.Column("project_id", sa.Integer, sa.ForeignKey("projects.id"), nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("path", sa.Text, nullable=False),
        sa.Column("scanned_commit", sa.Text),
        sa.Column("judged_commit", sa.Text),
        sa.Column("scanned_at", sa.DateTime(timezone=True)),
        sa.Column("warnings", sa.JSON, nullable=False),
        sa.Column("history", sa.LargeBinary),
        sa.Column("removed_at", sa.DateTime(timezone=True)),
    )
    op.create_table(
        "rules",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column(
            "workspace_id", sa.Integer, sa.ForeignKey("tenants.id"), nullable=False, index=True
        ),
        sa.Column("project_id", sa.Integer, sa.ForeignKey("projects.id"), index=True),
        sa.Column("repository_id", sa.Integer, sa.ForeignKey("repositories.id")),
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("enforcement", sa.Text, nullable=False),
        sa.Column("globs", sa.JSON, nullable=False),
        sa.Column("current_number", sa.Integer),
        sa.Column("last_number", sa.Integer, nullable=False),
        sa.Column("deleted_at", sa.DateTime(timezone=True)),
    )
    op.create_table(
        "versions",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column(
            "workspace_id", sa.Integer, sa.ForeignKey("tenants.id"), nullable=False, index=True
        ),
        sa.Column("rule_id", sa.Integer, sa.ForeignKey("rules.id"), nullable=False),
        sa.Column("number", sa.Integer, nullable=False),
        sa.Column("base_number", sa.Integer),
        sa.Column("text", sa.Text, nullable=False),
        sa.Column("rationale", sa.Text, nullable=False),
        sa.Column("origin", sa.Text, nullable=False),
        sa.Column("author_id", sa.Integer, sa.ForeignKey("users.id")),
        sa.Column("model", sa.Text),
        sa.Column("evidence", sa.JSON, nullable=False),
        sa.Column("truncated", sa.Boolean, nullable=False),
        sa.Column("stamp", sa.Text, nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("reviewer_id", sa.Integer, sa.ForeignKey("users.id")),
        sa.Column("review_note", sa.Text, nullable=False),
        sa.Column("updated_at", sa.DateTime(timezone=True), nullable=False),
        sa.UniqueConstraint("rule_id", "number"),
    )
    op.create_table(
        "findings",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column(
            "workspace_id", sa.Integer, sa.ForeignKey("tenants.id"), nullable=False, index=True
        ),
        sa.Column("version_id", sa.Integer, sa.ForeignKey("versions.id"), nullable=False),
        sa.Column("repository_id", sa.Integer, sa.ForeignKey("repositories.id"), index=True),
        sa.Column("fingerprint", sa.Text, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("subject", sa.Text, nullable=False),
        sa.Column("message", sa.Text, nullable=False),
        sa.Column("file", sa.Text),
        sa.Column("offset", sa.Integer, nullable=False),
        sa.Column("replacement", sa.Text),
        sa.Column("evidence", sa.JSON, nullable=False),
        sa.Column("author_id", sa.Integer, sa.ForeignKey("users.id")),
        sa.Column("model", sa.Text),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("draft_job_id", sa.BigInteger),
        sa.UniqueConstraint("version_id", "fingerprint"),
    )
    op.create_table(
        "finding_links",
        sa.Column("version_id", sa.Integer, sa.ForeignKey("versions.id"), primary_key=True),
        sa.Column(
            "finding_id", sa.Integer, sa.ForeignKey("findings.id"), primary_key=True, index=True
        ),
        sa.Column(
            "workspace_id", sa.Integer, sa.ForeignKey("tenants.id"), nullable=False, index=True
        ),
    )
    op.create_table(
        "placements",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column(
            "workspace_id", sa.Integer, sa.ForeignKey("tenants.id"), nullable=False, index=True
        ),
        sa.Column(
            "repository_id",
            sa.Integer,
            sa.ForeignKey("repositories.id"),
            nullable=False,
            index=True,
        ),
        sa.Column("rule_id", sa.Integer, sa.ForeignKey("rules.id"), nullable=False, index=True),
        sa.Column("path", sa.Text, nullable=False),
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("line", sa.Integer, nullable=False),
        sa.Column("globs", sa.JSON, nullable=False),
        sa.Column("text", sa.Text, nullable=False),
        sa.Column("number", sa.Integer, nullable=False),
    )
    op.create_table(
        "approval_modes",
        sa.Column("workspace_id", sa.Integer, sa.ForeignKey("tenants.id"), primary_key=True),
        sa.Column("mode", sa.Text, nullable=False),
    )
    op.create_table(
        "reviews",
        sa.Column("version_id", sa.Integer, sa.ForeignKey("versions.id"), primary_key=True),
        sa.Column("job_id", sa.BigInteger),
        sa.Column("verdict", sa.Text, nullable=False),
        sa.Column("reasons", sa.JSON, nullable=False),
        sa.Column("model", sa.Text),
        sa.Column("score", sa.Float),
        sa.Column("explanation", sa.Text, nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
    )
    op.create_table(
        "audit",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column(
            "workspace_id", sa.Integer, sa.ForeignKey("tenants.id"), nullable=False, index=True
        ),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("user_id", sa.Integer, sa.ForeignKey("users.id")),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("rule_id", sa.Integer, sa.ForeignKey("rules.id"), index=True),
        sa.Column("version_id", sa.Integer, sa.ForeignKey("versions.id")),
        sa.Column("finding_id", sa.Integer, sa.ForeignKey("findings.id")),
        sa.Column("detail", sa.Text, nullable=False),
    )
