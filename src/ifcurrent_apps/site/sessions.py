"""Signing in and out. The browser holds a session's secret; the database, only its digest."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa

from ifcurrent_apps.site import accounts, credentials, throttle
from ifcurrent_apps.site.accounts import Person
from ifcurrent_apps.site.credentials import digest, fold
from ifcurrent_apps.site.database import exclusive
from ifcurrent_apps.site.errors import Invalid, NotFound, NotSignedIn
from ifcurrent_apps.site.tables import sessions, users

LIFETIME = timedelta(hours=12)
_WRONG = "The name or the password is wrong."


def sign_in(engine: sa.Engine, name: str, password: str, address: str) -> tuple[Person, str]:
    """Return the person and the secret of a new session. `address` is the client's."""
    with _proven(engine, name, password, address) as (tx, member):
        return member, start(tx, member)


def change_password(
    engine: sa.Engine, member: Person, current: str, password: str, address: str
) -> str:
    """End all of the user's sessions, and return the secret of a new one."""
    credentials.check_password(password)  # first, so that a short one does not count as a guess
    try:
        with _proven(engine, member.name, current, address) as (tx, _):
            accounts.set_password(tx, member, password)
            return start(tx, member)
    except NotSignedIn:
        raise Invalid("That is not your current password.", field="current") from None


def start(tx: sa.Connection, member: Person) -> str:
    secret, now = credentials.new_secret(), datetime.now(UTC)
    tx.execute(sessions.delete().where(sessions.c.expires_at <= now))
    tx.execute(
        sessions.insert().values(
            digest=digest(secret),
            user_id=member.id,
            tenant_id=member.tenant_id,
            expires_at=now + LIFETIME,
        )
    )
    return secret


def identify(tx: sa.Connection, secret: str) -> Person | None:
    is_live = sessions.c.expires_at > datetime.now(UTC)
    return accounts.holder(tx, sessions, sessions.c.digest == digest(secret), is_live)


def switch(tx: sa.Connection, secret: str, member: Person, tenant_id: int) -> str:
    """Move a session to another of the user's tenants, and return its new secret.

    Forms still open in other tabs belong to the old secret, so none lands in the wrong tenant.
    """
    if tenant_id not in [each.tenant_id for each in accounts.memberships_of(tx, member.id)]:
        raise NotFound("You are not a member there.")
    successor = credentials.new_secret()
    session = sessions.update().filter_by(digest=digest(secret))
    tx.execute(session.values(digest=digest(successor), tenant_id=tenant_id))
    return successor


def end(tx: sa.Connection, secret: str) -> None:
    tx.execute(sessions.delete().filter_by(digest=digest(secret)))


@contextmanager
def _proven(
    engine: sa.Engine, name: str, password: str, address: str
) -> Iterator[tuple[sa.Connection, Person]]:
    """A transaction during which this is the password of an active member."""
    throttle.spend(engine, name, address)
    account = sa.select(users.c.id, users.c.password_hash).filter_by(folded_name=fold(name))
    with engine.connect() as tx:
        user = tx.execute(account).first()
    matches = credentials.password_matches(user.password_hash if user else None, password)
    if not (user and matches):
        raise NotSignedIn(_WRONG)
    with exclusive(engine, "accounts") as tx:
        # The check was slow and held no lock: the password may have been reset meanwhile.
        members = accounts.memberships_of(tx, user.id)
        if not members or tx.execute(account).first() != user:
            raise NotSignedIn(_WRONG)
        throttle.forgive(tx, name, address)
        yield tx, members[0]
