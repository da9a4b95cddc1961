"""Workers in processes of their own, which stop at a chosen point and say so."""

import asyncio
import multiprocessing
import os
import signal
import time
from contextlib import contextmanager
from dataclasses import dataclass

import sqlalchemy as sa

from ifcurrent.jobs import worker
from tests.jobs import tasks
from tests.jobs.world import PATIENCE
from tests.support.flavours import spare_the_disk

# Each worker is forked from a process that has done the slow imports already.
_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload([__name__, "psycopg", "asyncpg", "pytest"])


@dataclass(frozen=True)
class Fatal(tasks.Double):
    def compute(self, facts, attempt):
        os.kill(os.getpid(), signal.SIGKILL)


class Worker:
    def __init__(self, process, pipe):
        self._process, self._pipe = process, pipe

    def reached(self):
        """Wait until it has stopped at its point. Returns the idempotency key, if one is known."""
        assert self._pipe.poll(PATIENCE)
        return self._pipe.recv()

    def go_on(self):
        self._pipe.send(None)

    def signal(self, number):
        os.kill(self._process.pid, number)

    def ended(self):
        self._process.join(PATIENCE)
        return self._process.exitcode


@contextmanager
def worker_process(world, pause_at=None, *, clock_error=0, hang=False, **options):
    """Start a worker with these options of `work`. It pauses once, when it reaches `pause_at`."""
    ours, theirs = _context.Pipe()
    arguments = world.url, world.flavour, theirs, pause_at, clock_error, hang, options
    process = _context.Process(target=_work, args=arguments)
    process.start()
    with ours, theirs:
        try:
            yield Worker(process, ours)
        finally:
            process.kill()
            process.join()


def _work(url, flavour, pipe, pause_at, clock_error, hang, options):
    passed, true_time = [], time.time
    time.time = lambda: true_time() + clock_error
    worker.worker_name = lambda: "the same name"  # Only the fence tells these workers apart.

    def reach(point, attempt=None):
        passed.append(point)
        if point == pause_at and passed.count(point) == 1:
            pipe.send(attempt and attempt.idempotency_key)
            pipe.recv()

    class DoubleAndTell(tasks.DoubleAndTell):
        def read(self, tx):
            reach("recheck" if "compute" in passed else "pin")
            return super().read(tx)

        def evidence_of(self, value):
            reach("about to commit")
            return {}

        def apply(self, tx, value):
            super().apply(tx, value)
            tx.info["applied"] = True
            reach("apply")

    class Notice(tasks.Notice):
        def send(self, facts, attempt):
            reach("send", attempt)

    class Script:
        def play(self, attempt):
            reach("compute", attempt)
            if hang:
                signal.pause()

    engine = spare_the_disk(flavour.engine(url))

    @sa.event.listens_for(getattr(engine, "sync_engine", engine), "checkin")
    def committed(_, record):
        if record.info.pop("applied", False):
            reach("committed")

    known = [tasks.Double, DoubleAndTell, Fatal, *[Notice] * (pause_at == "send")]
    store = flavour.store(engine, tasks=known, deps=Script(), freeze_timeout=1, patience=PATIENCE)

    async def work():
        await store.work(**options)
        await engine.dispose()

    asyncio.run(work()) if flavour.asynchronous else store.work(**options)
