"""The worker: claims entries as slots come free, and keeps their leases while they run."""

import logging
import signal
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from functools import cache, partial
from typing import Protocol, TypeVar

from ifcurrent.backends.dialect import Mode
from ifcurrent.backends.unit import SqlUnit
from ifcurrent.guard.runtime import Signal, join, sleep
from ifcurrent.jobs.claims import Claim, LeaseLost, Queue
from ifcurrent.jobs.ledger import Ledger, worker_name
from ifcurrent.jobs.message import Message
from ifcurrent.jobs.slots import Slots
from ifcurrent.jobs.states import State
from ifcurrent.jobs.sweep import sweep
from ifcurrent.jobs.ticks import Leadership, Tick
from ifcurrent.jobs.wakeup import Listener

T = TypeVar("T")

log = logging.getLogger("ifcurrent")

MAX_BATCH = 100
POLL_WHEN_LISTENING = 0.5
POLL_OTHERWISE = 0.05
BEAT = 0.5
LINGER = 0.001


class Flag(Protocol):
    def is_set(self) -> bool: ...


class Worker:
    def __init__(self, ledger: Ledger, concurrency: int, lease: float, stop: Flag | None) -> None:
        if not (isinstance(concurrency, int) and concurrency >= 1 and lease > 0):
            raise ValueError("`concurrency` must be at least 1, and `lease` more than 0 seconds.")
        name, backend = worker_name(), ledger.backend
        self._ledger = ledger
        self._runtime = backend.runtime
        self._spawn = backend.runtime.spawner()
        self._concurrency = concurrency
        self._beat = min(BEAT, lease / 4)
        self._stop = stop
        self._terminated = False
        self._wake, self._over = Signal(), Signal()
        self._slots = Slots(ledger, concurrency, self._wake)
        self._queue_of = cache(lambda tasks: Queue(tasks, name, lease, backend.is_postgres))
        tasks = frozenset(ledger.registry)
        messages = frozenset(task for task in tasks if issubclass(ledger.registry[task], Message))
        self._queue: Queue = self._queue_of(tasks)
        self._kinds = (
            [messages, tasks - messages]
            if concurrency > 1 and frozenset() < messages < tasks
            else []
        )
        self._leadership = Leadership(backend, ledger.ticks, name, lease)
        self._listener = Listener(backend.handle.engine, self._runtime, self._wake, self._over)
        self._suspect: Claim | None = None
        self._suspects_due = self._starved_due = True
        self._backlogged = False

    def run(self, until_idle: bool, grace: float) -> None:
        with _on_sigterm(self._terminate):
            self._write(self._leadership.register)  # A store that cannot work at all says so here.
            log.info("Working on %s", ", ".join(self._ledger.registry) or "ticks alone: no tasks")
            self._upkeep()
            helpers = [self._spawn(self._keep_up)]
            if not until_idle:
                helpers.append(self._spawn(self._listener.run))
            self._ledger.idlers.append(self._wake)
            try:
                self._dispatch(until_idle)
            finally:
                self._terminate()
                self._ledger.idlers.remove(self._wake)
                self._wind_down(grace, helpers)

    def _dispatch(self, until_idle: bool) -> None:
        woken, failing = True, False
        while not self._stopping():
            self._wake.clear()
            was_idle = not self._busy()
            try:
                claimed = self._claim(surely=woken)
                # Recovered leases and unparked messages are work as well.
                if until_idle and was_idle and not claimed:
                    if not (self._upkeep(ticks=False) or self._claim(surely=True)):
                        return
                    continue
                failing = False
            except Exception as error:
                if until_idle:
                    raise
                if not failing:
                    log.warning("Cannot claim work (%s); still trying", type(error).__name__)
                claimed, failing = 0, True
            patient = failing or (self._listener.listening and not self._slots.convoys())
            pause = POLL_WHEN_LISTENING if patient else POLL_OTHERWISE
            woken = claimed >= MAX_BATCH or self._runtime.wait(self._wake, pause)
            if woken and claimed:
                self._gather_slots()

    def _gather_slots(self) -> None:
        """Quick jobs end close together, and one claim for all their slots costs no more."""
        busy = self._concurrency + 1
        while 0 < len(self._slots.running) < busy and not self._slots.convoys():
            busy = len(self._slots.running)
            sleep(self._runtime, LINGER)

    def _claim(self, *, surely: bool) -> int:
        """Fill the free slots. On a mere poll, look before taking SQLite's write lock."""
        slots = self._slots
        slots.tend()
        if unwanted := slots.unwanted.copy():
            self._write(partial(_hand_back, claims=unwanted))
            del slots.unwanted[: len(unwanted)]
            slots.held.difference_update(unwanted)
        started = self._claim_for_starved() if self._backlogged and self._starved_due else 0
        if self._suspects_due and self._suspect not in slots.held and slots.free:
            claims = self._write(self._queue.claim_suspect)
            self._suspect, self._suspects_due = next(iter(claims), None), bool(claims)
            started += slots.start(claims)
        free, claimed, wanted = min(slots.free, MAX_BATCH), 0, slots.wanted()
        queue = self._queue_of(wanted)
        if free and wanted and (surely or self._ledger.backend.snapshot(queue.any_due)):
            claimed = slots.start(*self._write(partial(self._claim_due, queue=queue, free=free)))
        self._backlogged = claimed >= free
        return started + claimed

    def _claim_due(self, unit: SqlUnit, queue: Queue, free: int) -> tuple[list[Claim], list[str]]:
        """Return the claims and, given a backlog, the tasks of which they hold a convoy's worth."""
        claims, together = queue.claim(unit, free), []
        if len(claims) == free:
            for task, count in Counter(claim.task for claim in claims).items():
                if seats := self._slots.seats(task):
                    together.append(task)
                    claims += self._queue_of(frozenset([task])).claim(unit, max(0, seats - count))
        return claims, together

    def _claim_for_starved(self) -> int:
        """Behind a backlog of jobs, messages still get a slot, and the other way round."""
        slots, started = self._slots, 0
        for tasks in self._kinds:
            starved = tasks.isdisjoint(claim.task for claim in list(slots.held))
            if starved and len(slots.running) <= self._concurrency:
                started += slots.start(self._write(partial(self._queue_of(tasks).claim, limit=1)))
        self._starved_due = bool(started)
        return started

    def _busy(self) -> bool:
        return bool(self._slots.held or self._slots.running or self._leadership.running())

    def _keep_up(self) -> None:
        failing = False
        while not self._runtime.wait(self._over, self._beat):
            try:
                self._upkeep(ticks=not self._stopping())
                failing = False
            except Exception as error:
                if not failing:
                    log.warning("Cannot renew leases (%s); still trying", type(error).__name__)
                failing = True

    def _upkeep(self, *, ticks: bool = True) -> int:
        claims = list(self._slots.held)

        def upkeep(unit: SqlUnit) -> tuple[int, list[Tick]]:
            # Renewal comes first: after an outage, our own leases have lapsed too.
            if claims:
                self._queue.renew(unit, claims)
            return sweep(unit), self._leadership.lead(unit) if ticks else []

        swept, due = self._write(upkeep)
        self._leadership.start(due)
        self._suspects_due = self._starved_due = True
        if swept:
            self._wake.set()
        return swept

    def _wind_down(self, grace: float, helpers: list[Future[None]]) -> None:
        """Let running work finish. What takes too long goes back, at no cost to its attempts."""
        give_up_at = time.monotonic() + grace
        try:
            while (
                self._slots.tend() or self._leadership.running()
            ) and time.monotonic() < give_up_at:
                self._runtime.wait(self._wake, POLL_OTHERWISE)
                self._wake.clear()
        finally:
            self._over.set()
            abandoned = list(self._slots.held)
            for claim in abandoned:
                claim.lose()
            for run in [*self._slots.running.copy().values(), *self._leadership.running()]:
                run.cancel()
        try:
            for helper in helpers:
                join(self._runtime, helper)
            self._write(partial(self._leave, claims=abandoned))
        except Exception as error:
            log.warning("Could not hand back leases (%s); they will lapse", type(error).__name__)

    def _leave(self, unit: SqlUnit, claims: list[Claim]) -> None:
        self._leadership.resign(unit)
        _hand_back(unit, claims)

    def _terminate(self) -> None:
        self._terminated = True  # Only a flag: a signal handler must take no lock.

    def _stopping(self) -> bool:
        return self._terminated or bool(self._stop and self._stop.is_set())

    def _write(self, body: Callable[[SqlUnit], T]) -> T:
        return self._ledger.backend.run(body, Mode.LATEST)


def _hand_back(unit: SqlUnit, claims: list[Claim]) -> None:
    for claim in claims:
        with suppress(LeaseLost), unit.connection.begin_nested():
            claim.update(unit, state=State.WAITING.value, attempts=claim.attempts - 1)


@contextmanager
def _on_sigterm(stop: Callable[[], None]) -> Iterator[None]:
    """Stop gracefully on SIGTERM, unless the application handles that signal itself."""
    ours = threading.current_thread() is threading.main_thread()
    if ours := ours and signal.getsignal(signal.SIGTERM) is signal.SIG_DFL:
        signal.signal(signal.SIGTERM, lambda *_: stop())
    try:
        yield
    finally:
        if ours:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
