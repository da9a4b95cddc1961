"""One attempt by an engine's worker: the guard's steps, under the engine's id for the work."""

import hashlib
import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

from ifcurrent.guard.backend import Unit
from ifcurrent.guard.decision import Decision
from ifcurrent.guard.errors import SetupError
from ifcurrent.guard.protocol import Computed, Guard
from ifcurrent.guard.runtime import Signal, is_own_fault
from ifcurrent.guard.task import MAX_CODE_LENGTH, Attempt, Skip, Task
from ifcurrent.guard.ticket import Ticket, subject_of
from ifcurrent.integrations.wire import Failed, Verdict
from ifcurrent.jobs import faults

T = TypeVar("T")

log = logging.getLogger("ifcurrent")


@dataclass(frozen=True, kw_only=True)
class _Attempt(Attempt):
    _listen: Callable[[], object] = field(repr=False)

    @property
    def cancelled(self) -> threading.Event:
        self._listen()
        return super().cancelled


@dataclass
class Delivery:
    guard: Guard
    task: Task
    engine_id: str
    retries: int
    approvals: int
    cancelled: Signal = field(default_factory=Signal)
    listen: Callable[[], object] = lambda: None
    """Called once `compute` shows an interest in `cancelled`."""

    @cached_property
    def key(self) -> str:
        if len(self.engine_id) <= MAX_CODE_LENGTH and self.engine_id.isprintable():
            return self.engine_id
        return hashlib.sha256(self.engine_id.encode()).hexdigest()

    def perform(self, steps: Callable[[], T]) -> T | Verdict | Failed:
        """Turn a hook's `Skip` into a verdict, and its faults into what an engine may record."""
        try:
            try:
                return steps()
            except Skip as skip:
                return self._verdict(self.guard.skip(self.task, self.key, skip.code))
        except BaseException as error:
            if not is_own_fault(error):
                raise
            return error if isinstance(error, Failed) else self._failure(error)

    def pin(self) -> tuple[Any, Ticket] | Verdict:
        def look_and_pin(unit: Unit) -> tuple[Any, Ticket] | Verdict:
            if earlier := unit.applied_with(self.key):
                return self._verdict(replace(earlier, replayed=True))
            return self.guard.pin(self.task, self.key, within=unit)

        return self.guard.backend.snapshot(look_and_pin)

    def compute(self, facts: Any, ticket: Ticket, number: int, previous: Any) -> Computed:
        guard = self.guard
        told = _Attempt(
            number=number + self.retries,
            previous=previous,
            deps=guard.deps,
            idempotency_key=self.key,
            _listen=self.listen,
        )
        computed = guard.compute(self.task, facts, ticket, told, self.cancelled)
        return guard.screen(self.task, computed) if self.approvals else computed

    def decide(self, computed: Computed) -> Verdict:
        return self._verdict(self.guard.decide(self.task, computed))

    def _verdict(self, decision: Decision) -> Verdict:
        if decision.replayed and decision.subject != subject_of(self.task):
            raise Failed("ID_REUSED", "Other work was applied under this id. Give each its own.")
        return Verdict(decision.outcome, decision.code, decision.replayed, decision.id)

    def _failure(self, error: BaseException) -> Failed:
        task, attempt = self.task, self.retries + 1
        with_text = task.keep_error_text or isinstance(error, SetupError)
        message = f"{task.task_name} raised {faults.describe(error, with_text=with_text)}"
        log.warning("Attempt %d: %s%s", attempt, message, faults.frames_of(error))
        final = isinstance(error, faults.PERMANENT) or attempt > len(task.retry_delays)
        delay = None if final else faults.delay_after(type(task), error, attempt)
        return Failed(faults.code_of(error), message, delay)
