"""A backlog of quick jobs, run on one thread: one snapshot for all, and then one transaction.

Each job still does its own recheck and `apply`, one after the other, so the result is that of
committing them in a row. A convoy records nothing but success. A job that is stale, fails or has
to wait is left for the worker, which runs it alone from where it had got to.
"""

import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from ifcurrent.backends.dialect import Mode
from ifcurrent.backends.retrying import Fault, Progress
from ifcurrent.backends.sql import SqlBackend
from ifcurrent.backends.unit import SqlUnit
from ifcurrent.guard.protocol import Computed, Refusal
from ifcurrent.guard.runtime import Signal, is_own_fault
from ifcurrent.guard.task import Skip
from ifcurrent.guard.ticket import Ticket
from ifcurrent.jobs.claims import Claim
from ifcurrent.jobs.runner import Run
from ifcurrent.jobs.sharing import SharedUnit

LATE_AFTER = 0.25
TRIES = 3


class Convoy:
    def __init__(self, backend: SqlBackend, runs: Sequence[Run], wake: Signal) -> None:
        self.task = runs[0].claim.task
        self.size = len(runs)
        self.applied: list[Claim] = []
        self.landing = False
        """Only the database has work left, so the next convoy may set out."""
        self._backend = backend
        self._wake = wake
        self._began = time.monotonic()
        # Whoever pops a job owns it, so the worker can unload them while a hook hangs.
        self._waiting = deque(runs)
        self._computed: deque[Run] = deque()

    @property
    def age(self) -> float:
        return time.monotonic() - self._began

    @property
    def late(self) -> bool:
        return self.age > LATE_AFTER

    def finish(self) -> None:
        try:
            self._compute(self._backend.snapshot(partial(self._pin, runs=list(self._waiting))))
            self._commit()
        except BaseException as error:
            # A fault happens again to the job it belongs to, when that is alone.
            if not is_own_fault(error):
                raise

    def unload(self) -> list[Run]:
        """Take away every job that is neither applied nor in a hook right now."""
        return [*_popped(self._waiting), *_popped(self._computed)]

    def _pin(self, unit: SqlUnit, runs: list[Run]) -> dict[Run, tuple[Any, Ticket] | Skip]:
        pins: dict[Run, tuple[Any, Ticket] | Skip] = {}
        for run in runs:
            try:
                pins[run] = run.guard.pin(run.task, None, within=unit)
            except Skip as skip:
                pins[run] = skip
            _require_shareable(unit)
            if self.late:
                raise TimeoutError
        return pins

    def _compute(self, pins: dict[Run, tuple[Any, Ticket] | Skip]) -> None:
        for run in _popped(self._waiting):
            try:
                pin = pins[run]
                run.ahead = pin if isinstance(pin, Skip) else run.compute(*pin)
            except BaseException as error:
                run.ahead = error
                if not is_own_fault(error):
                    raise
            finally:
                self._computed.append(run)

    def _commit(self) -> None:
        runs, applied = list(_popped(self._computed)), []
        try:
            applied = self._persist(runs)
        finally:
            self.applied = [run.claim for run in applied]
            self._computed.extend(run for run in runs if run not in applied)

    def _persist(self, runs: list[Run]) -> list[Run]:
        """Only a few tries: alone, just the job that is in another's way has to wait."""
        for _ in range(TRIES):
            try:
                with self._backend.open(Mode.SERIAL, Progress()) as unit:
                    return self._apply(unit, runs)
            except Exception as error:
                if self.late or self._backend.dialect.fault(error) is not Fault.CONTENDED:
                    raise
        return []

    def _apply(self, unit: SqlUnit, runs: list[Run]) -> list[Run]:
        shared, applied = SharedUnit(unit), []
        for run in runs:
            computed = run.ahead
            hopeful = not (self.late or run.claim.lost)
            if not (hopeful and isinstance(computed, Computed) and not computed.refusal):
                continue
            try:
                run.guard.commit(run.task, computed.ticket, computed.result, run, within=shared)
            except Refusal as refusal:
                if refusal.by == "apply":  # It may have written something.
                    raise
            else:
                shared.end(run.claim)
                applied.append(run)
            unit.require_intact()
            _require_shareable(unit)
        self.landing = True
        self._wake.set()
        shared.write_up()
        return applied


def _require_shareable(unit: SqlUnit) -> None:
    if not unit.connection.shareable:
        raise RuntimeError("A hook left something in the transaction that the next would meet.")


def _popped(runs: deque[Run]) -> Iterator[Run]:
    with suppress(IndexError):
        while True:
            yield runs.popleft()
