"""Which entries a worker claims next, and giving back those that it will not run."""

import time
from collections import defaultdict
from collections.abc import Callable
from functools import lru_cache, partial
from itertools import chain
from typing import TypeAlias

from ifcurrent.backends.dialect import Mode
from ifcurrent.backends.unit import SqlUnit
from ifcurrent.jobs.claims import Claim, Queue, hand_back, tasks_due
from ifcurrent.jobs.ledger import Ledger
from ifcurrent.jobs.message import Message
from ifcurrent.jobs.slots import Slots

Loads: TypeAlias = list[list[Claim]]
"""Claims, grouped by the slot that they are to run in."""

MAX_BATCH = 100
UNLISTED_EVERY = 5.0


class Intake:
    def __init__(self, ledger: Ledger, slots: Slots, worker: str, lease: float) -> None:
        self._ledger = ledger
        self._backend = backend = ledger.backend
        self._slots = slots
        self._queue_of = lru_cache(lambda tasks: Queue(tasks, worker, lease, backend.is_postgres))
        tasks = frozenset(ledger.registry)
        self.queue: Queue = self._queue_of(tasks)
        messages = frozenset(task for task in tasks if issubclass(ledger.registry[task], Message))
        both_kinds = slots.size > 1 and frozenset() < messages < tasks
        self._kinds = [messages, tasks - messages] if both_kinds else []
        self._suspect: Claim | None = None
        self._suspects_due = self._starved_due = True
        self._backlogged = False
        self._unlisted_due_at = 0.0

    def fill(self, *, surely: bool) -> int:
        """Fill the free slots. On a mere poll, look before taking SQLite's write lock."""
        self.tend()
        if time.monotonic() >= self._unlisted_due_at:
            self.report_unlisted()
        started = self._start_starved() + self._start_suspect()
        wanted, claimed = self._slots.wanted(), 0
        # No more than one convoy can take: several at once would all look slow.
        seats = [count for count in map(self._slots.seats, wanted) if count > 1]
        free = min(self._slots.free, MAX_BATCH, *seats)
        queue = self._queue_of(wanted)
        if free and wanted and (surely or self._backend.snapshot(queue.any_due)):
            claimed = len(self._start(partial(self._claim_due, queue=queue, free=free)))
        self._backlogged = claimed >= free
        return started + claimed

    @property
    def has_more(self) -> bool:
        """The last claim got all that it asked for, and there are slots left."""
        return self._backlogged and self._slots.free > 0

    def tend(self) -> None:
        """See to the jobs that convoys have left: each gets a slot, or goes back to the queue."""
        if unwanted := self._slots.tend():
            self._backend.run(partial(hand_back, claims=unwanted), Mode.LATEST)
            self._slots.forget(unwanted)

    def look_further(self) -> None:
        """Suspects and starved entries are rare, so `fill` asks for them only after this."""
        self._suspects_due = self._starved_due = True

    def report_unlisted(self) -> None:
        self._unlisted_due_at = time.monotonic() + UNLISTED_EVERY
        for task in self._backend.snapshot(tasks_due):
            self._ledger.report_if_unlisted(task)

    def _start_starved(self) -> int:
        """Behind a backlog of jobs, messages still get a slot, and the other way round."""
        if not (self._backlogged and self._starved_due):
            return 0
        slots, started = self._slots, 0
        for tasks in self._kinds:
            starved = tasks.isdisjoint(claim.task for claim in slots.held.copy())
            if starved and len(slots.running) <= slots.size:
                started += len(self._start_one(partial(self._queue_of(tasks).claim, limit=1)))
        self._starved_due = bool(started)
        return started

    def _start_suspect(self) -> int:
        if not (self._suspects_due and self._slots.free) or self._suspect in self._slots.held:
            return 0
        claims = self._start_one(self.queue.claim_suspect)
        self._suspect, self._suspects_due = next(iter(claims), None), bool(claims)
        return len(claims)

    def _start_one(self, take: Callable[[SqlUnit], list[Claim]]) -> list[Claim]:
        return self._start(lambda unit: [[claim] for claim in take(unit)])

    def _start(self, take: Callable[[SqlUnit], Loads]) -> list[Claim]:
        loads: Loads = []

        def once(unit: SqlUnit) -> None:
            # If the last try's COMMIT arrived unanswered, its claims are ours and must be run.
            if not (loads and self.queue.holds_any(unit, chain(*loads))):
                loads[:] = take(unit)

        self._backend.run(once, Mode.LATEST)
        for load in loads:
            self._slots.start(load)
        return list(chain(*loads))

    def _claim_due(self, unit: SqlUnit, queue: Queue, free: int) -> Loads:
        claims = queue.claim(unit, free)
        backlog = len(claims) == free
        loads: Loads = []
        companions: dict[str, list[Claim]] = defaultdict(list)
        for claim in claims:
            if backlog and claim.is_routine and self._slots.seats(claim.task) > 1:
                companions[claim.task].append(claim)
            else:
                loads.append([claim])
        for task, first in companions.items():
            loads.append(self._fill_convoy(unit, task, first))
        return loads

    def _fill_convoy(self, unit: SqlUnit, task: str, claims: list[Claim]) -> list[Claim]:
        spare = max(0, self._slots.seats(task) - len(claims))
        more = self._queue_of(frozenset([task])).claim(unit, spare)
        hand_back(unit, [claim for claim in more if not claim.is_routine])
        return claims + [claim for claim in more if claim.is_routine]
