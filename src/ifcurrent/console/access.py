"""Who is asking, and whether the request is really theirs."""

import base64
import hmac
import ipaddress
import re
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

from starlette.exceptions import HTTPException
from starlette.requests import Request

from ifcurrent.backends.scope import ScopeKey
from ifcurrent.guard.task import check_label
from ifcurrent.observation.audience import Audience

SHORTEST_TOKEN = 16


@dataclass(frozen=True)
class Operator:
    """The person at the console. Actions are recorded under `name`.

    They see an item only if all its scopes are among `scopes`; None stands for everything,
    unscoped items included. "patient:*" lets an item have any key of that scope beside one
    that is listed.
    """

    name: str
    scopes: Collection[ScopeKey | str] | None = None
    may_act: bool = True

    def __post_init__(self) -> None:
        check_label(self.name, "An operator's name")
        if isinstance(self.scopes, str | ScopeKey) or "" in (self.scopes or ()):
            raise TypeError('`scopes` takes a list, such as [clinic(7)] or ["clinic:7"], or None.')

    @cached_property
    def _audience(self) -> Audience:
        return Audience.of(None if self.scopes is None else map(str, self.scopes))


Identify: TypeAlias = Callable[[Request], Operator | Awaitable[Operator | None] | None]


def on_loopback(name: str) -> Identify:
    """Let anyone on this machine in as `name`. Never put this behind a proxy."""
    operator = Operator(name)

    async def identify(request: Request) -> Operator:
        if not (request.client and is_loopback(request.client.host)):
            raise HTTPException(403, "This console answers on loopback only.")
        # Any site can point a name of its own at 127.0.0.1, and so share our origin.
        if not is_loopback(re.sub(r":\d*$", "", request.headers.get("host", "")).strip("[]")):
            raise HTTPException(400, "The Host header must be localhost or a loopback address.")
        return operator

    return identify


def with_token(token: str) -> Identify:
    """Ask for one shared secret: as a bearer token, or in a browser as the password."""
    if len(token) < SHORTEST_TOKEN:
        raise ValueError(f"The console's token must have at least {SHORTEST_TOKEN} characters.")

    async def identify(request: Request) -> Operator:
        name, shown = _credentials(request.headers.get("authorization", ""))
        if not hmac.compare_digest(shown.encode(), token.encode()):
            raise HTTPException(
                401,
                "Send the console's token as `Authorization: Bearer`, or sign in with your name "
                "and the token as the password.",
                {"WWW-Authenticate": 'Basic realm="ifcurrent", charset="UTF-8"'},
            )
        try:
            return Operator(name or "token")
        except ValueError as error:
            raise HTTPException(400, str(error)) from None

    return identify


def _credentials(header: str) -> tuple[str, str]:
    scheme, _, value = header.partition(" ")
    if scheme.lower() == "bearer":
        return "", value.strip()
    try:
        name, _, password = base64.b64decode(value).decode().partition(":")
    except ValueError:
        return "", ""
    return name, password


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.removeprefix("::ffff:")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def require_same_origin(request: Request) -> None:
    """Browsers say where a post came from. Other clients carry no cookies to be abused."""
    headers = request.headers
    if relation := headers.get("sec-fetch-site"):
        foreign = relation not in ("same-origin", "none")
    else:
        source = headers.get("origin") or headers.get("referer")
        foreign = source is not None and source.split("/")[2:3] != [headers.get("host")]
    if foreign:
        raise HTTPException(403, "That request came from another site, so nothing was done.")
