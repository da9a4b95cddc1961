"""A limit on guessing passwords. It is kept in the database, so every process shares it.

It goes by the name as typed and never asks whether that account exists.
"""

import math
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa

from ifcurrent_apps.site.credentials import digest, fold
from ifcurrent_apps.site.database import exclusive
from ifcurrent_apps.site.errors import Throttled
from ifcurrent_apps.site.tables import password_attempts as attempts

WINDOW = timedelta(minutes=15)
PER_NAME_AND_ADDRESS = 5
PER_NAME = 30  # higher, so that one stranger cannot lock a person out
PER_ADDRESS = 100


def spend(engine: sa.Engine, name: str, address: str) -> None:
    """Count an attempt before it is checked, so that simultaneous guesses gain nothing."""
    now = datetime.now(UTC)
    name_digest, address_digest = digest(fold(name)), digest(address)
    same_name = attempts.c.name_digest == name_digest
    same_address = attempts.c.address_digest == address_digest
    limits = [
        (same_name & same_address, PER_NAME_AND_ADDRESS),
        (same_name, PER_NAME),
        (same_address, PER_ADDRESS),
    ]
    with exclusive(engine, "accounts") as tx:
        tx.execute(attempts.delete().where(attempts.c.at <= now - WINDOW))
        newest = sa.select(attempts.c.at).order_by(attempts.c.at.desc()).limit(1)
        blocking = [tx.scalar(newest.where(same).offset(limit - 1)) for same, limit in limits]
        if since := max(filter(None, blocking), default=None):
            raise Throttled(math.ceil((since + WINDOW - now).total_seconds()))
        tx.execute(
            attempts.insert().values(name_digest=name_digest, address_digest=address_digest, at=now)
        )


def forgive(tx: sa.Connection, name: str, address: str | None = None) -> None:
    """Forget the attempts at a name: those from one address, or all."""
    forget = attempts.delete().where(attempts.c.name_digest == digest(fold(name)))
    tx.execute(forget if address is None else forget.filter_by(address_digest=digest(address)))
