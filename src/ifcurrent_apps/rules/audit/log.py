"""Writing the audit log, and reading it."""

from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from ifcurrent_apps.rules.audit.tables import audit
from ifcurrent_apps.rules.columns import PAGE, now
from ifcurrent_apps.site.accounts import Person
from ifcurrent_apps.site.tables import users


@dataclass(frozen=True)
class Edit:
    """A transaction that has one workspace to itself, and on whose behalf it writes."""

    tx: sa.Connection
    workspace_id: int
    user_id: int | None

    def record(
        self,
        action: str,
        detail: str = "",
        *,
        rule_id: int | None = None,
        version_id: int | None = None,
        finding_id: int | None = None,
    ) -> None:
        entry = {
            "workspace_id": self.workspace_id,
            "at": now(),
            "user_id": self.user_id,
            "action": action,
            "rule_id": rule_id,
            "version_id": version_id,
            "finding_id": finding_id,
            "detail": detail,
        }
        self.tx.execute(audit.insert(), entry)


@dataclass(frozen=True)
class Entry:
    id: int
    workspace_id: int
    at: datetime
    user_id: int | None
    user: str | None
    action: str
    rule_id: int | None
    version_id: int | None
    finding_id: int | None
    detail: str


def entries(
    tx: sa.Connection,
    actor: Person,
    *,
    rule_id: int | None = None,
    before: int | None = None,
    limit: int = PAGE,
) -> list[Entry]:
    """List the log, newest first. For the next page, pass the last id as `before`."""
    query = (
        sa.select(audit, users.c.name.label("user"))
        .outerjoin(users)
        .where(audit.c.workspace_id == actor.tenant_id)
        .order_by(audit.c.id.desc())
        .limit(limit)
    )
    if rule_id is not None:
        query = query.where(audit.c.rule_id == rule_id)
    if before is not None:
        query = query.where(audit.c.id < before)
    return [Entry(**row) for row in tx.execute(query).mappings()]
