"""What the clinic's benchmarks share: new databases, and its command in a process of its own."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple
from uuid import uuid4

from tests.support.postgres import Postgres

COMMAND = [sys.executable, "-c", "from ifcurrent_apps.clinic.cli import main; main()"]


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mb: float


@contextmanager
def databases(postgres: bool) -> Iterator[Callable[[], str]]:
    """Yields what makes an empty database, and returns its URL."""
    with ExitStack() as stack:
        if postgres:
            server = stack.enter_context(Postgres(durable=True))
            yield lambda: stack.enter_context(server.database())
        else:
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            yield lambda: f"sqlite:///{folder}/{uuid4().hex}"


def run(url: str, *args: str, expect: str = "") -> Cost:
    started = time.perf_counter()
    with subprocess.Popen([*COMMAND, "--db", url, *args], stdout=subprocess.PIPE, text=True) as job:
        said = job.stdout.read()
        _, status, usage = os.wait4(job.pid, 0)
    if status or expect not in said:
        sys.exit(f"{args[0]} failed: {said}")
    peak = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Cost(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, peak)
