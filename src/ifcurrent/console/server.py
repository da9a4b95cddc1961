"""The console as a server of its own, and the two ways in which that lets people in."""

import base64
import getpass
import hmac
import ipaddress
import os
import re
import socket
from contextlib import suppress

import uvicorn
from starlette.exceptions import HTTPException
from starlette.requests import Request

from ifcurrent.async_store import AsyncStore
from ifcurrent.console.access import Identify, Operator
from ifcurrent.console.app import create_console
from ifcurrent.guard.errors import SetupError
from ifcurrent.store import Store

TOKEN_VARIABLE = "IFCURRENT_CONSOLE_TOKEN"
"""Not a flag, which everyone on the machine could read."""
SHORTEST_TOKEN = 16


def serve(store: Store | AsyncStore, host: str, port: int) -> None:
    app = create_console(store, _identify(host, os.environ.get(TOKEN_VARIABLE)))
    # An access log would hold filters, and with them the keys of scopes.
    config = uvicorn.Config(app, log_level="warning", access_log=False, timeout_graceful_shutdown=5)
    with _listen(host, port) as listener, suppress(KeyboardInterrupt):
        name = f"[{host}]" if ":" in host else host
        print(f"The console is at http://{name}:{listener.getsockname()[1]}/", flush=True)
        uvicorn.Server(config).run([listener])


def _identify(host: str, token: str | None) -> Identify:
    if token:
        return with_token(token)
    if not _is_loopback(host):
        raise SetupError(
            f"Others could reach the console on {host!r}, so it needs a token. Put a long random "
            f"one in {TOKEN_VARIABLE}."
        )
    with suppress(KeyError, OSError):  # A container's user may have no name.
        return on_loopback(getpass.getuser())
    return on_loopback("local")


def on_loopback(name: str) -> Identify:
    """Let anyone on this machine in as `name`. Never put this behind a proxy."""
    operator = Operator(name)

    async def identify(request: Request) -> Operator:
        if not (request.client and _is_loopback(request.client.host)):
            raise HTTPException(403, "This console answers on loopback only.")
        # Any site can point a name of its own at 127.0.0.1, and so share our origin.
        if not _is_loopback(re.sub(r":\d*$", "", request.headers.get("host", "")).strip("[]")):
            raise HTTPException(400, "The Host header must be localhost or a loopback address.")
        return operator

    return identify


def with_token(token: str) -> Identify:
    """Ask for one shared secret: as a bearer token, or in a browser as the password."""
    if len(token) < SHORTEST_TOKEN:
        raise SetupError(f"The console's token must have at least {SHORTEST_TOKEN} characters.")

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


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.removeprefix("::ffff:")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise SetupError(
            f"Cannot listen on {host}, port {port}: {cause}. Choose another --host or --port."
        ) from None
    # Inherited by each connection. Without it, every kept-alive response would wait 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
