"""The console's way to a store of either kind: off the event loop, and quick to give up."""

import asyncio
import logging
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

import sqlalchemy as sa

from ifcurrent.backends.dialect import Mode
from ifcurrent.backends.retrying import Progress
from ifcurrent.backends.unit import SqlUnit
from ifcurrent.guard.errors import Busy, SetupError
from ifcurrent.observation import observer
from ifcurrent.store import Store

T = TypeVar("T")

log = logging.getLogger("ifcurrent")

FAULTS = (sa.exc.DBAPIError, sa.exc.TimeoutError, OSError, Busy, SetupError)
"""What a database that cannot be used may raise."""

PATIENCE = 10.0
WAIT_FOR_COUNTING = 3.0


class Database:
    def __init__(self, store: Store) -> None:
        self.backend = store._sql
        self.ledger = store._ledger
        self._counting: Future[bool] | None = None
        self._counting_since = 0.0

    async def call(self, work: Callable[[], T], within: float | None = None) -> T:
        """Past `within`, raise TimeoutError without waiting for a driver that may be stuck."""
        return await asyncio.wait_for(asyncio.wrap_future(self._start(work)), within)

    async def glance(
        self, body: Callable[[SqlUnit], T], mode: Mode = Mode.SNAPSHOT, within: float = PATIENCE
    ) -> T:
        """Run a transaction without the store's patience for a database that has gone."""

        def once() -> T:
            with self.backend.open(mode, Progress()) as unit:
                return body(unit)

        def twice() -> T:
            try:
                return once()
            except sa.exc.DBAPIError as error:
                if not error.connection_invalidated:
                    raise
            return once()  # The pool's connections dated from before a restart.

        return await self.call(twice, within)

    async def catch_up(self) -> bool:
        """Bring the queue and the counts up to date, and say whether they are.

        A long backlog is worked off in the background, and only its first seconds are waited for.
        """
        ours = False
        while not ours:
            # A pass that is under way began before this request, and may miss its newest rows.
            if ours := self._counting is None or self._counting.done():
                if not await self.glance(observer.is_behind):
                    return True
                if ours := self._counting is None or self._counting.done():
                    self._counting = self._start(self._count)
                    self._counting_since = time.monotonic()
            assert self._counting
            if not await self._await_counting(self._counting):
                return False
        return True

    async def _await_counting(self, counting: Future[bool]) -> bool:
        left = self._counting_since + WAIT_FOR_COUNTING - time.monotonic()
        if left > 0:
            await asyncio.wait([asyncio.wrap_future(counting)], timeout=left)
        return counting.done() and not counting.cancelled() and counting.result()

    def _count(self) -> bool:
        try:
            return observer.catch_up(self.backend)
        except FAULTS as error:
            log.warning("The console could not count new rows (%s)", type(error).__name__)
            return False

    def _start(self, work: Callable[[], T]) -> Future[T]:
        return self.backend.runtime.spawner()(work)
