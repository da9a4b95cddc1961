"""What a worker has claimed, and the slots in which that runs, alone or as a convoy."""

import logging
import math
import time
from collections import Counter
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
MOST_SEATS = 100
CONVOY_SECONDS = 0.1
QUICK_IN_A_ROW = 16
SETBACK = 100
"""How many more quick jobs it takes, after a convoy that did more harm than good."""
CROWD = 3
"""So many single jobs beside a task's first convoy would make it look slow, so they end first."""
SETTLING = 0.1
"""Seconds without one of them ending, after which the convoy sets out all the same."""
SLOT_WAIT = 1.0
"""Seconds that the jobs left by a convoy wait in vain, before other workers may have them."""


@dataclass
class Pace:
    """How one task's jobs have gone lately, and so how many of them one slot may take."""

    streak: int = 0
    fitting: int = MOST_SEATS
    settling_until: float = 0.0

    @property
    def seats(self) -> int:
        streak = self.streak
        return min(streak, self.fitting) if streak >= QUICK_IN_A_ROW else 1

    @property
    def settling(self) -> bool:
        """The task has just proven quick, and its single jobs are still ending one by one."""
        return self.seats > 1 and time.monotonic() < self.settling_until

    def after_run(self, run: Run) -> None:
        if run.quick is not None:
            self.streak = self.streak + 1 if run.quick else min(self.streak, 0)
        if self.settling or (run.quick and self.streak == QUICK_IN_A_ROW):
            self.settling_until = time.monotonic() + SETTLING

    def after_convoy(self, convoy: Convoy) -> None:
        fitting = int(convoy.size * CONVOY_SECONDS / max(convoy.age, 0.001))
        self.fitting = max(FEWEST_SEATS, min(fitting, MOST_SEATS))
        self.streak += len(convoy.applied)
        if convoy.size >= FEWEST_SEATS > fitting:  # Alone they would wait side by side.
            self.set_back()

    def set_back(self) -> None:
        self.streak = -SETBACK


class Slots:
    """Only the dispatcher starts work, but it ends on threads of its own: so iterate on copies."""

    def __init__(self, ledger: Ledger, size: int, wake: Signal) -> None:
        self.size = size
        self.held: set[Claim] = set()
        """Every claim whose lease is to be renewed."""
        self.running: dict[Run | Convoy, Future[None]] = {}
        self._ledger = ledger
        self._wake = wake
        self._spawn = ledger.backend.runtime.spawner()
        self._left: dict[Run, float] = {}
        """The jobs that convoys have left, and until when each waits for a slot of its own."""
        self._moving_until = 0.0
        """Put off each time that one of them gets a slot, so that no good result is dropped."""
        self._unwanted: set[Claim] = set()
        self._paces = {
            name: Pace() for name, kind in ledger.registry.items() if size > 1 and _may_share(kind)
        }

    @property
    def free(self) -> int:
        return max(0, self.size - len(self.running) - len(self._left))

    def convoys(self) -> list[Convoy]:
        return [work for work in self.running.copy() if isinstance(work, Convoy)]

    def _singles(self) -> list[Run]:
        return [work for work in self.running.copy() if isinstance(work, Run)]

    def need_tending(self) -> bool:
        """Whether something is due soon that no ending job would announce."""
        return bool(self.convoys()) or any(pace.settling for pace in self._paces.values())

    def wanted(self) -> frozenset[str]:
        """The tasks to claim. Beside their convoy, more jobs would only fight it for the GIL."""
        moving = {c.task for c in self.convoys() if not (c.late or c.landing)}
        alone = Counter(run.claim.task for run in self._singles())
        crowded = {t for t, pace in self._paces.items() if alone[t] >= CROWD and pace.settling}
        in_line = {run.claim.task for run in self._left.copy() if run.in_turn}
        return frozenset(self._ledger.registry.keys() - moving - crowded - in_line)

    def seats(self, task: str) -> int:
        return self._paces[task].seats if task in self._paces else 1

    def start(self, claims: list[Claim]) -> None:
        """Give these claims one slot."""
        runs = list(map(self._ledger.run_of, claims))
        if len(runs) == 1:
            self._launch(runs[0], claims)
        else:
            self._launch(Convoy(self._ledger.backend, runs, self._wake), claims)
            self._wake.set()  # There may be slots to spare.

    def tend(self) -> list[Claim]:
        """Start the jobs that convoys have left. Return those to give back, and then `forget`."""
        for convoy in self.convoys():
            if convoy.late:
                self._unload(convoy)
        for run, give_up_at in self._left.copy().items():
            if len(self.running) < self.size and not (run.in_turn and self._turn_taken()):
                self._launch(run, [run.claim])
                if not run.in_turn:
                    self._moving_until = time.monotonic() + SLOT_WAIT
            elif time.monotonic() > max(give_up_at, self._moving_until):
                self._give_back(run)
            else:
                continue
            del self._left[run]
        return list(self._unwanted)

    def forget(self, claims: list[Claim]) -> None:
        self._unwanted.difference_update(claims)
        self.held.difference_update(claims)

    def _turn_taken(self) -> bool:
        return any(run.in_turn for run in self._singles())

    def _launch(self, work: Run | Convoy, claims: list[Claim]) -> None:
        self.running[work] = future = self._spawn(work.finish)
        self.held.update(claims)  # Only now: if there was no thread for them, they must lapse.
        future.add_done_callback(partial(self._ended, work))

    def _unload(self, convoy: Convoy) -> None:
        for run in convoy.unload():
            if run.ahead is None and not run.in_turn:
                self._give_back(run)
            else:
                dear = run.computing > SLOT_WAIT
                self._left[run] = math.inf if dear else time.monotonic() + SLOT_WAIT

    def _give_back(self, run: Run) -> None:
        self._paces[run.claim.task].set_back()  # Or the next convoy would leave it again.
        self._unwanted.add(run.claim)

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
    """A companion's write can make a job stale, so it must have a round to spare."""
    unscoped = kind.scopes is Work.scopes
    return issubclass(kind, Task) and all([kind.shares_transactions, kind.recomputes, unscoped])
