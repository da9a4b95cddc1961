"""The ifcurrent_* tables as they are today. Times are seconds since the epoch."""

from typing import Any

import sqlalchemy as sa

metadata = sa.MetaData()


def only(condition: str) -> dict[str, Any]:
    """Make an index partial, on both databases."""
    return {"postgresql_where": sa.text(condition), "sqlite_where": sa.text(condition)}


schema_version = sa.Table(
    "ifcurrent_schema",
    metadata,
    sa.Column("version", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("readable_from", sa.Integer, nullable=False),
)

decisions = sa.Table(
    "ifcurrent_decisions",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("task", sa.Text, nullable=False),
    sa.Column("subject", sa.Text, nullable=False),
    sa.Column("key", sa.Text),
    sa.Column("job_id", sa.BigInteger),
    sa.Column("outcome", sa.Text, nullable=False),
    sa.Column("code", sa.Text),
    sa.Column("detail", sa.Text, nullable=False),
    sa.Column("pinned_at", sa.Double, nullable=False),
    sa.Column("decided_at", sa.Double, nullable=False),
    sa.Column("keep_until", sa.Double, nullable=False),
    sa.Index("ifcurrent_decisions_newest", "decided_at"),
    sa.Index("ifcurrent_decisions_expiry", "keep_until"),
    sa.Index("ifcurrent_decisions_job", "job_id", **only("job_id IS NOT NULL")),
    sa.Index(
        "ifcurrent_decisions_key",
        "key",
        unique=True,
        **only("key IS NOT NULL AND outcome = 'APPLIED'"),
    ),
)

# A key's generation is the sum of its counts, plus those without a key, which TRUNCATE adds.
changes = sa.Table(
    "ifcurrent_changes",
    metadata,
    sa.Column("scope", sa.Text, nullable=False),
    sa.Column("key", sa.Text),
    sa.Column("count", sa.BigInteger, nullable=False),
    sa.Index("ifcurrent_changes_key", "scope", "key"),
)
