"""Google's Firestore emulator on loopback. Its clients cannot reach a real project."""

import itertools
import os
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from unittest import mock

from tests.support.postgres import free_port
from tests.support.programs import require

# The tests fork only to start other programs, where gRPC's fork handlers can but get in the way.
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")


class Emulator:
    def __init__(self, address):
        self.address = address
        self._numbers = itertools.count(1)

    def new_project(self):
        """Google reserves the prefix `demo-` for projects that exist in emulators alone."""
        return f"demo-ifcurrent-{next(self._numbers)}"

    def client(self, project, *, asynchronous=False, address=None):
        from google.auth.credentials import AnonymousCredentials
        from google.cloud import firestore

        kind = firestore.AsyncClient if asynchronous else firestore.Client
        with mock.patch.dict(os.environ, FIRESTORE_EMULATOR_HOST=address or self.address):
            return kind(project=project, credentials=AnonymousCredentials())


@contextmanager
def emulator():
    launcher, java, port = require("cloud_firestore_emulator"), require("java"), free_port()
    command = [launcher, "start", "--host=127.0.0.1", f"--port={port}"]
    path = os.pathsep.join([str(java.parent), *os.get_exec_path()])
    with (
        tempfile.TemporaryDirectory() as folder,
        tempfile.TemporaryFile() as log,
        subprocess.Popen(
            command,
            cwd=folder,
            env={**os.environ, "PATH": path},
            stdout=log,
            stderr=log,
            start_new_session=True,  # The launcher is a script, so its whole group must be ended.
        ) as process,
    ):
        try:
            _await_start(process, log)
            yield Emulator(f"127.0.0.1:{port}")
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def _await_start(process, log):
    while b"is now running" not in (output := os.pread(log.fileno(), 100_000, 0)):
        try:
            process.wait(0.1)
        except subprocess.TimeoutExpired:
            continue
        raise RuntimeError(f"The Firestore emulator did not start:\n{output.decode()}")
