"""What a worker has claimed, and which of it runs alone or in a convoy."""

import logging
from collections import defaultdict, deque
from collections.abc import Collection
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial

from ifcurrent.guard.runtime import Signal
from ifcurrent.guard.task import Task, Work
from ifcurrent.jobs.claims import Claim
from ifcurrent.jobs.convoy import Convoy
from ifcurrent.jobs.ledger import Ledger
from ifcurrent.jobs.runner import Run

log = logging.getLogger("ifcurrent")

FEWEST_SEATS = 12
MOST_SEATS = 50
CONVOY_SECONDS = 0.1
QUICK_IN_A_ROW = 16
SETBACK = 100


@dataclass
class Pace:
    """How one task's jobs have gone lately, and so how many of them one convoy may take."""

    streak: int = 0
    fitting: int = MOST_SEATS

    @property
    def seats(self) -> int:
        return min(self.streak, self.fitting) if self.streak >= QUICK_IN_A_ROW else 0

    def after_run(self, run: Run) -> None:
        if run.quick is not None:
            self.streak = self.streak + 1 if run.quick else min(self.streak, 0)

    def after_convoy(self, convoy: Convoy) -> None:
        fitting = int(convoy.size * CONVOY_SECONDS / max(convoy.age, 0.001))
        self.fitting = max(FEWEST_SEATS, min(fitting, MOST_SEATS))
        self.streak += len(convoy.applied)
        if convoy.size >= FEWEST_SEATS > fitting:  # Alone they would wait side by side.
            self.streak = -SETBACK


class Slots:
    def __init__(self, ledger: Ledger, size: int, wake: Signal) -> None:
        self.held: set[Claim] = set()
        self.running: dict[Run | Convoy, Future[None]] = {}
        self.unwanted: list[Claim] = []
        """Held but never started, and to be given back."""
        self._ledger = ledger
        self._size = size
        self._wake = wake
        self._spawn = ledger.backend.runtime.spawner()
        self._next: deque[Run] = deque()
        self._paces = {
            name: Pace() for name, kind in ledger.registry.items() if size > 1 and _may_share(kind)
        }

    @property
    def free(self) -> int:
        return max(0, self._size - len(self.running) - len(self._next))

    def convoys(self) -> list[Convoy]:
        return [work for work in list(self.running) if isinstance(work, Convoy)]

    def wanted(self) -> frozenset[str]:
        """The tasks to claim. Beside their convoy, more jobs would only fight it for the GIL."""
        moving = {c.task for c in self.convoys() if not (c.late or c.landing)}
        return frozenset(self._ledger.registry.keys() - moving)

    def seats(self, task: str) -> int:
        return self._paces[task].seats if task in self._paces else 0

    def start(self, claims: list[Claim], together: Collection[str] = ()) -> int:
        """Give each claim a slot, but the plain jobs of a task in `together` one for all."""
        groups: dict[object, list[Run]] = defaultdict(list)
        for claim in claims:
            self.held.add(claim)
            run = self._ledger.run_of(claim)
            if claim.task not in together:
                self._launch(run)
            elif claim.ticket or claim.ticket_key or claim.approvals:
                self._next.append(run)
            else:
                groups[claim.task].append(run)
        for runs in groups.values():
            self._launch(Convoy(self._ledger.backend, runs, self._wake) if runs[1:] else runs[0])
        if together:
            self._wake.set()  # There are slots to spare.
        return len(claims)

    def tend(self) -> bool:
        """Unload late convoys, start the jobs that convoys left, and say if any work goes on."""
        for convoy in self.convoys():
            if convoy.late:
                self._unload(convoy)
        while self._next and len(self.running) < self._size:
            self._launch(self._next.popleft())
        return bool(self.running or self._next)

    def _launch(self, work: Run | Convoy) -> None:
        self.running[work] = future = self._spawn(work.finish)
        future.add_done_callback(partial(self._ended, work))

    def _unload(self, convoy: Convoy) -> None:
        for run in convoy.unload():
            if run.ahead is not None:
                self._next.append(run)
            else:
                self._paces[convoy.task].streak = -SETBACK
                self.unwanted.append(run.claim)

    def _ended(self, work: Run | Convoy, future: Future[None]) -> None:
        if isinstance(work, Convoy):
            self._paces[work.task].after_convoy(work)
            self._unload(work)
            self.held.difference_update(work.applied)
        else:
            if pace := self._paces.get(work.claim.task):
                pace.after_run(work)
            self.held.discard(work.claim)
            if not future.cancelled() and (error := future.exception()):
                log.warning(
                    "Job %d could not be recorded (%s). It runs again when its lease has lapsed",
                    work.claim.id,
                    type(error).__name__,
                )
        del self.running[work]
        self._wake.set()


def _may_share(kind: type[Work]) -> bool:
    """A crash costs every claimed job an attempt, so one without a second is never taken early."""
    unscoped = kind.scopes is Work.scopes
    return (
        issubclass(kind, Task) and kind.shares_transactions and unscoped and bool(kind.retry_delays)
    )
