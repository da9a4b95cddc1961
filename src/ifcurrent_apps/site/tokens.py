"""API tokens. One acts as its owner, in the tenant it was made for, with their present role."""

from dataclasses import dataclass
from datetime import UTC, datetime

import sqlalchemy as sa

from ifcurrent_apps.site import accounts
from ifcurrent_apps.site.accounts import Person
from ifcurrent_apps.site.credentials import digest, new_secret, tidy_name
from ifcurrent_apps.site.errors import Conflict, NotFound
from ifcurrent_apps.site.tables import api_tokens

PREFIX = "ifc_"  # lets a secret scanner recognise one, and keeps it from starting with a dash
PER_PERSON = 100


@dataclass(frozen=True)
class Token:
    id: int
    label: str
    created_at: datetime


def issue(tx: sa.Connection, owner: Person, label: str) -> tuple[Token, str]:
    """Return a new token and its secret, which is not stored and cannot be shown again."""
    if len(held_by(tx, owner)) >= PER_PERSON:
        raise Conflict("TOO_MANY_TOKENS", f"The limit is {PER_PERSON} tokens. Revoke one first.")
    secret, label, now = PREFIX + new_secret(), tidy_name(label, "label"), datetime.now(UTC)
    insert = api_tokens.insert().values(
        digest=digest(secret),
        user_id=owner.id,
        tenant_id=owner.tenant_id,
        label=label,
        created_at=now,
    )
    return Token(tx.execute(insert.returning(api_tokens.c.id)).scalar_one(), label, now), secret


def held_by(tx: sa.Connection, owner: Person) -> list[Token]:
    query = sa.select(api_tokens.c.id, api_tokens.c.label, api_tokens.c.created_at)
    return [Token(*row) for row in tx.execute(query.where(_of(owner)).order_by(api_tokens.c.id))]


def revoke(tx: sa.Connection, owner: Person, token_id: int) -> None:
    if not tx.execute(api_tokens.delete().where(_of(owner), api_tokens.c.id == token_id)).rowcount:
        raise NotFound("You have no such token.")


def identify(tx: sa.Connection, secret: str) -> Person | None:
    return accounts.holder(tx, api_tokens, api_tokens.c.digest == digest(secret))


def _of(owner: Person) -> sa.ColumnElement[bool]:
    return (api_tokens.c.user_id == owner.id) & (api_tokens.c.tenant_id == owner.tenant_id)
