"""Serving an app, with a background worker beside it, until Ctrl-C or SIGTERM."""

import errno
import logging
import os
import signal
import socket
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import uvicorn
from fastapi import FastAPI

from ifcurrent_apps.site import first_run
from ifcurrent_apps.site.errors import Invalid
from ifcurrent_apps.site.web.forgery import is_loopback
from ifcurrent_apps.site.web.visit import Site

log = logging.getLogger(__name__)

Worker = Callable[[threading.Event], object]

GRACE_SECONDS = 20
RESTART_SECONDS = 5.0


def serve(
    app: FastAPI, *, host: str = "127.0.0.1", port: int = 8000, worker: Worker | None = None
) -> None:
    """Call from the main thread. `worker(stop)` runs in another, and returns once `stop` is set."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Discreet("%(asctime)s %(levelname)s %(message)s"))
    logging.basicConfig(handlers=[handler])
    logging.getLogger("ifcurrent_apps").setLevel(logging.INFO)
    server = make_server(app)
    # Once it has stopped, uvicorn raises the signal again, which must not kill the worker.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, server.handle_exit)
    with listen(host, port) as listener, _working(worker) if worker else nullcontext():
        _announce(app.state.site, host, listener.getsockname()[1])
        server.run([listener])


def make_server(app: FastAPI) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        server_header=False,
        ws="none",
        timeout_graceful_shutdown=GRACE_SECONDS,
    )
    return uvicorn.Server(config)


def listen(host: str, port: int) -> socket.socket:
    if not 0 <= port <= 65535:
        raise Invalid("Choose a port from 1 to 65535, or 0 for any free one.", field="--port")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise Invalid(f"Port {port} is in use. Choose another.", field="--port") from None
        raise Invalid(f"Cannot listen on {host}, port {port}: {error.strerror}.") from None
    # asyncio does this only for sockets it made. Without it, each answer waits 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _announce(site: Site, host: str, port: int) -> None:
    address = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    lines = [f"{site.product.name} is at {address} (Ctrl-C stops it)."]
    with site.engine.connect() as tx:
        if first_run.is_open(tx):
            lines.append(f"Make the first admin at {address}/setup?code={site.setup_code}")
    if not is_loopback(host):
        lines.append("Other machines can reach it, unencrypted. Put an HTTPS proxy in front.")
    print(*lines, sep="\n", flush=True)


@contextmanager
def _working(worker: Worker) -> Iterator[None]:
    stop = threading.Event()

    def keep_working() -> None:
        while not stop.is_set():
            try:
                worker(stop)
            except Exception:
                log.exception("The worker failed, and will start again.")
            stop.wait(RESTART_SECONDS)

    thread = threading.Thread(target=keep_working, name="worker", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join(GRACE_SECONDS)
        if thread.is_alive():
            log.warning("The worker was still busy after %s s, and was cut off.", GRACE_SECONDS)


class _Discreet(logging.Formatter):
    """Logs where an exception arose but not its message, which may quote a row or a request."""

    def formatException(self, ei: Any) -> str:
        if os.environ.get("IFCURRENT_DEBUG"):
            return super().formatException(ei)
        kind, _, trace = ei
        frames = "".join(traceback.format_tb(trace))
        return f"{frames}{kind.__name__} (set IFCURRENT_DEBUG=1 to log its message)"
