"""Periodic work. Each tick has one leader, so workers may differ in the ticks they know."""

import logging
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from typing import Any

import msgspec
import sqlalchemy as sa

from ifcurrent.backends.dialect import Mode
from ifcurrent.backends.schema import ticks
from ifcurrent.backends.sql import SqlBackend
from ifcurrent.backends.unit import SqlUnit
from ifcurrent.guard.runtime import is_own_fault

log = logging.getLogger("ifcurrent")

RETRY_WITHIN = 60.0

_REGISTER = sa.text(
    "INSERT INTO ifcurrent_ticks (name, due_at, lease_until) VALUES (:name, 0, 0) "
    "ON CONFLICT DO NOTHING"
)


@dataclass(frozen=True)
class Tick:
    name: str
    every: float
    function: Callable[[], Any]
    builtin: bool = False
    """Written in the library's blocking style, and what it returns is recorded."""


class Leadership:
    """One worker's part in running ticks."""

    def __init__(
        self, backend: SqlBackend, known: Mapping[str, Tick], worker: str, lease: float
    ) -> None:
        self._backend = backend
        self._known = dict(known)
        self._worker = worker
        self._lease = lease
        self._spawn = backend.runtime.spawner()
        self._running: dict[str, Future[None]] = {}

    def register(self, unit: SqlUnit) -> None:
        unit.connection.execute(_REGISTER, [{"name": name} for name in sorted(self._known)])

    def lead(self, unit: SqlUnit) -> list[Tick]:
        """Take or renew the lead where it is to be had, and return the ticks that are due."""
        c, running = ticks.c, {name for name, run in self._running.items() if not run.done()}
        available = sa.select(c.name, c.leader, c.lease_until, c.due_at).where(
            c.name.in_(self._known), (c.leader == self._worker) | (c.lease_until < unit.now)
        )
        led = unit.connection.execute(available.with_for_update(skip_locked=True)).all()
        if lapsing := [row.name for row in led if row.lease_until - unit.now < self._lease * 3 / 4]:
            renewal = {"leader": self._worker, "lease_until": unit.now + self._lease}
            unit.connection.execute(ticks.update().where(c.name.in_(lapsing)), renewal)
        due = [(self._known[row.name], row.due_at) for row in led if row.name not in running]
        # A due time more than a period away was set under a longer period.
        return [tick for tick, at in due if not unit.now < at <= unit.now + tick.every + 1]

    def start(self, due: list[Tick]) -> None:
        for tick in due:
            self._running[tick.name] = self._spawn(partial(self._run, tick))

    def running(self) -> list[Future[None]]:
        return [run for run in list(self._running.values()) if not run.done()]

    def resign(self, unit: SqlUnit) -> None:
        resignation = ticks.update().where(ticks.c.leader == self._worker)
        unit.connection.execute(resignation.values(leader=None, lease_until=0))

    def _run(self, tick: Tick) -> None:
        began, runtime = self._backend.now(), self._backend.runtime
        try:
            returned = tick.function() if tick.builtin else runtime.compute(tick.function)
        except BaseException as error:
            if not is_own_fault(error):
                raise
            log.warning("The tick %s failed with %s", tick.name, type(error).__name__)
            record: dict[str, Any] = {"failed_at": began, "error": type(error).__name__}
            record["due_at"] = began + min(tick.every, RETRY_WITHIN)
        else:
            record = {"succeeded_at": began, "error": None, "due_at": began + tick.every}
            record["detail"] = msgspec.json.encode(returned).decode() if tick.builtin else None
        update = ticks.update().where(ticks.c.name == tick.name).values(record)
        self._backend.run(lambda unit: unit.connection.execute(update), Mode.LATEST)
