"""The first admin. The step is open until somebody has a password, which is never undone."""

from collections.abc import Callable

import sqlalchemy as sa

from ifcurrent_apps.site import accounts
from ifcurrent_apps.site.accounts import ADMIN, Person
from ifcurrent_apps.site.database import lock
from ifcurrent_apps.site.errors import Conflict, NotFound
from ifcurrent_apps.site.tables import tenants, users


def is_open(tx: sa.Connection) -> bool:
    return not tx.scalar(sa.select(sa.exists().where(users.c.password_hash.is_not(None))))


def has_users(tx: sa.Connection) -> bool:
    return bool(tx.scalar(sa.select(sa.exists(users.select()))))


def first_tenant(tx: sa.Connection) -> int | None:
    tenant_id: int | None = tx.scalar(sa.select(sa.func.min(tenants.c.id)))
    return tenant_id


def complete(tx: sa.Connection, name: str, password: str, make_tenant: Callable[[], int]) -> Person:
    """Make the first admin, in the tenant and account that the command line made, if it did."""
    lock(tx, "accounts")
    if not is_open(tx):
        raise Conflict("ALREADY_SET_UP", "This site is set up already. Sign in instead.")
    tenant_id = first_tenant(tx) or make_tenant()
    try:
        member = accounts.person(tx, tenant_id, name)
    except NotFound:
        return accounts.add_user(tx, [ADMIN], tenant_id, name, ADMIN, password=password)
    accounts.set_password(tx, member, password)
    return accounts.change(tx, [ADMIN], tenant_id, member.id, role=ADMIN, active=True)
