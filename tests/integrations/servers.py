"""Temporal's development server and Redis, on loopback. Both keep their state through a restart."""

import os
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.support.postgres import free_port
from tests.support.programs import require
from tests.support.waiting import eventually


class Server:
    def __init__(self, command, port, folder, ready):
        self.address = f"127.0.0.1:{port}"
        self._command, self._port, self._folder, self._ready = command, port, folder, ready

    def start(self):
        log = self._folder / "log"
        with log.open("w") as output:
            self._process = subprocess.Popen(
                self._command,
                cwd=self._folder,
                env={**os.environ, "TEMPORAL_VERSION_CHECK_DISABLED": "1"},
                stdout=output,
                stderr=output,
            )
        eventually(lambda: self._ready in log.read_text() or self._process.poll() is not None)
        assert self._process.poll() is None, log.read_text()
        socket.create_connection(("127.0.0.1", self._port)).close()

    def kill(self):
        self._process.kill()
        self._process.wait()


@contextmanager
def _serving(command, port, ready):
    with tempfile.TemporaryDirectory() as folder:
        server = Server([*command, "--port", str(port)], port, Path(folder), ready)
        try:
            server.start()
            yield server
        finally:
            server.kill()


def temporal_server(*, durable=True):
    command = [require("temporal"), "server", "start-dev", "--headless", "--ip", "127.0.0.1"]
    if durable:
        command += ["--db-filename", "temporal.db", "--sqlite-pragma", "synchronous=off"]
    return _serving(command, free_port(), "Server:")


def redis_server():
    options = ["--bind", "127.0.0.1", "--appendonly", "yes", "--save", ""]
    return _serving([require("redis-server"), *options], free_port(), "Ready to accept")
