"""The console as a server of its own."""

import getpass
import os
import socket
from contextlib import suppress

import uvicorn

from ifcurrent.async_store import AsyncStore
from ifcurrent.console.access import Identify, is_loopback, on_loopback, with_token
from ifcurrent.console.app import create_console
from ifcurrent.guard.errors import SetupError
from ifcurrent.store import Store


def serve(store: Store | AsyncStore, host: str, port: int, token: str | None) -> None:
    app = create_console(store, _identify(host, token))
    # An access log would hold filters, and with them the keys of scopes.
    config = uvicorn.Config(app, log_level="warning", access_log=False, timeout_graceful_shutdown=5)
    with _listen(host, port) as listener, suppress(KeyboardInterrupt):
        name = f"[{host}]" if ":" in host else host
        print(f"The console is at http://{name}:{listener.getsockname()[1]}/", flush=True)
        uvicorn.Server(config).run([listener])


def _identify(host: str, token: str | None) -> Identify:
    if token is not None:
        try:
            return with_token(token)
        except ValueError as error:
            raise SetupError(str(error)) from None
    if not is_loopback(host):
        raise SetupError(
            f"Others could reach the console on {host!r}, so it needs a token. Put a long random "
            "one in IFCURRENT_CONSOLE_TOKEN."
        )
    with suppress(KeyError, OSError):  # A container's user may have no name.
        return on_loopback(getpass.getuser())
    return on_loopback("local")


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
