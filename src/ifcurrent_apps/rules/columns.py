"""The metadata that every feature's tables join, and what they have in common."""

from datetime import UTC, datetime

import sqlalchemy as sa

from ifcurrent_apps.site.database import NAMING
from ifcurrent_apps.site.errors import Invalid
from ifcurrent_apps.site.tables import tenants

metadata = sa.MetaData(naming_convention=NAMING)

PAGE = 100
NOTE_LENGTH = 4000


def workspace_id() -> sa.Column[int]:
    """The key of the workspace scope. A workspace is one of the site's tenants."""
    return sa.Column("workspace_id", sa.ForeignKey(tenants.c.id), nullable=False, index=True)


def now() -> datetime:
    return datetime.now(UTC)


def storable(text: str, field: str, *, limit: int = NOTE_LENGTH) -> str:
    """Return typed text as it is, unless it is too long or a database could not hold it."""
    if len(text) > limit:
        raise Invalid(f"Use at most {limit:,} characters.", field=field)
    if "\0" in text or text.encode(errors="replace").decode() != text:
        raise Invalid("Leave out NUL and other characters that are not text.", field=field)
    return text
