"""A backlog of quick jobs, run on one thread: one snapshot for all, and then one transaction.

Each job still does its own recheck and `apply`, one after the other, so the result is that of
committing them in a row. A convoy records nothing but success. A job that is stale, fails or has
to wait is left for the worker, which runs it alone from where it had got to.
"""

import logging
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TypeAlias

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
from ifcurrent.jobs.sharing import Seat, SharedUnit

Pins: TypeAlias = dict[Run, tuple[Any, Ticket]]

log = logging.getLogger("ifcurrent")

LATE_AFTER = 0.25
TRIES = 3


class Unshareable(Exception):
    """A hook left something in the transaction that the next job would meet."""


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
            if not is_own_fault(error):
                raise
            # A fault happens again to the job it belongs to, when that is alone.
            log.debug("A convoy of %s broke up (%s)", self.task, type(error).__name__)

    def unload(self) -> list[Run]:
        """Take away every job that is neither applied nor in a hook right now."""
        return [*_popped(self._waiting), *_popped(self._computed)]

    def _pin(self, unit: SqlUnit, runs: list[Run]) -> Pins:
        pins: Pins = {}
        for run in runs:
            with suppress(Skip):
                pins[run] = run.guard.pin(run.task, None, within=unit)
            if not unit.connection.shareable:
                raise Unshareable
            if self.late:
                raise TimeoutError
        return pins

    def _compute(self, pins: Pins) -> None:
        for run in _popped(self._waiting):
            try:
                if run in pins:
                    run.ahead = run.compute(*pins[run])
                else:  # A skip gets no recheck, so it reads again after its companions' writes.
                    run.in_turn = True
            except BaseException as error:
                run.ahead = error
                if not is_own_fault(error):
                    raise
            finally:
                self._computed.append(run)

    def _commit(self) -> None:
        runs, applied = list(_popped(self._computed)), []
        try:
            if not self.late:
                applied = self._persist(runs)
        finally:
            self.applied = [run.claim for run in applied]
            self._computed.extend(run for run in runs if run not in applied)

    def _persist(self, runs: list[Run]) -> list[Run]:
        """Only a few tries: alone, just the job that is in another's way has to wait."""
        for _ in range(TRIES):
            try:
                with self._backend.open(Mode.SERIAL, Progress()) as unit:
                    return self._apply_all(unit, runs)
            except Exception as error:
                if self.late or self._backend.dialect.fault(error) is not Fault.CONTENDED:
                    raise
        return []

    def _apply_all(self, unit: SqlUnit, runs: list[Run]) -> list[Run]:
        shared = SharedUnit(unit)
        applied = [run for run in runs if not self.late and _apply(unit, shared, run)]
        self.landing = True
        self._wake.set()
        shared.write_up()
        return applied


def _apply(unit: SqlUnit, shared: SharedUnit, run: Run) -> bool:
    """Say whether the job applied, or raise if the transaction has to be given up."""
    computed, claim = run.ahead, run.claim
    if not isinstance(computed, Computed) or computed.refusal:
        return False
    if claim.lost or claim.is_late(unit.now):
        return False
    applied = False
    try:
        run.guard.commit(run.task, computed.ticket, computed.result, Seat(claim.id), within=shared)
        shared.end(claim)
        applied = True
    except Refusal as refusal:
        if refusal.by == "apply":  # It may have written something.
            raise
        run.in_turn = True
    finally:
        if not unit.connection.shareable:
            run.ahead = None  # The rollback would take the edits out of an ORM instance in it.
    unit.require_intact()
    if not unit.connection.shareable:
        raise Unshareable
    return applied


def _popped(runs: deque[Run]) -> Iterator[Run]:
    with suppress(IndexError):
        while True:
            yield runs.popleft()
