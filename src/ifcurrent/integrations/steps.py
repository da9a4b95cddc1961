"""What the adapters share: the protocol's steps, and what an engine may learn of them."""

import hashlib
import json
import logging
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import msgspec

from ifcurrent.guard.decision import Decision, Outcome
from ifcurrent.guard.errors import Error, SetupError
from ifcurrent.guard.premises import compare
from ifcurrent.guard.protocol import Guard, Refusal
from ifcurrent.guard.runtime import Signal
from ifcurrent.guard.task import MAX_CODE_LENGTH, Attempt, Skip, Stale, Task
from ifcurrent.guard.ticket import Ticket, subject_of
from ifcurrent.jobs import faults, payload
from ifcurrent.jobs.errors import PayloadError
from ifcurrent.jobs.ledger import registry_of

log = logging.getLogger("ifcurrent")

MAX_ARGUMENTS = 256 * 2**10


@dataclass(frozen=True)
class Verdict:
    """What the engine keeps of a decision. `store.decisions(key=...)` has the rest."""

    outcome: Outcome | None
    """None while the result waits for approvals."""
    code: str | None = None
    replayed: bool = False
    decision_id: str | None = None
    job_id: int | None = None


class Failed(Error):
    """A fault as an engine may record it. With `retry_in`, it passes: try again in that time."""

    def __init__(self, code: str, message: str, retry_in: float | None = None) -> None:
        super().__init__(code, message)
        self.code, self.message, self.retry_in = code, message, retry_in

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"


class Steps:
    def __init__(self, guard: Guard, tasks: Iterable[type[Task]]) -> None:
        self.guard = guard
        self._kinds = registry_of(tasks)

    def load(self, name: str, arguments: str) -> Task:
        kind = self._kinds.get(str(name))
        if kind is None or not issubclass(kind, Task):
            advice = "Add its class to the tasks of every worker on this queue."
            raise Failed("UNKNOWN_TASK", f"No task is called {name!r:.{MAX_CODE_LENGTH}}. {advice}")
        try:
            return payload.load_arguments(kind, arguments)
        except PayloadError:
            message = f"The arguments do not fit this worker's class {name}."
            raise Failed("INVALID_ARGUMENTS", message) from None

    def pin(self, task: Task, key: str) -> tuple[Any, Ticket] | Verdict:
        """Return facts and a ticket, or the verdict if there is nothing to compute."""
        if earlier := self.guard.applied_with(key):
            return verdict_of(task, earlier)
        try:
            facts, ticket = self.guard.pin(task, None)  # With the key it would look once more.
        except Skip as skip:
            return verdict_of(task, self.guard.skip(task, key, skip.code))
        return facts, msgspec.structs.replace(ticket, key=key)

    def reread(self, task: Task, ticket: Ticket) -> Any:
        """Return the facts that the ticket was pinned on, or the verdict if they are gone."""
        try:
            facts, current = self.guard.pin(task, None)
        except (Skip, Stale) as skip:
            refusal = Refusal("read", skip.code)
        else:
            if not (changes := compare(ticket.premises, current.premises)):
                return facts
            refusal = Refusal("premises", task.stale_code, current.premises, changes)
        return verdict_of(task, self.guard.refuse(task, ticket, None, refusal))

    def compute(
        self, task: Task, facts: Any, ticket: Ticket, attempt: Attempt, stop: Signal, held: bool
    ) -> tuple[Any, Verdict | None]:
        """Return the result and, if it is known to be stale already, the verdict."""
        computed = self.guard.compute(task, facts, ticket, attempt, stop)
        if held:
            computed = self.guard.screen(task, computed)
        if computed.refusal:
            return computed.result, verdict_of(task, self.guard.decide(task, computed))
        return computed.result, None

    def commit(self, task: Task, ticket: Ticket, result: Any) -> Verdict:
        return verdict_of(task, self.guard.commit(task, ticket, result))


def verdict_of(task: Task, decision: Decision) -> Verdict:
    if decision.replayed and decision.subject != subject_of(task):
        raise Failed("ID_REUSED", "Other work was applied under this id. Give each its own.")
    return Verdict(decision.outcome, decision.code, decision.replayed, decision.id)


def key_of(engine_id: str) -> str:
    if len(engine_id) <= MAX_CODE_LENGTH and engine_id.isprintable():
        return engine_id
    return hashlib.sha256(engine_id.encode()).hexdigest()


def arguments_to_send(task: Task, approvals: int) -> str:
    arguments = payload.dump_arguments(task)
    if not isinstance(task, Task):
        raise PayloadError(f"{task.task_name} is a message. Engines run tasks; enqueue this.")
    if size_in_transit(arguments) > MAX_ARGUMENTS:
        raise PayloadError(
            f"The arguments of {task.task_name} are larger than the {MAX_ARGUMENTS // 2**10} KiB "
            "that are sent through an engine. Keep the data in your own tables, and pass its id."
        )
    if not (isinstance(approvals, int) and approvals >= 0):
        raise ValueError("`approvals` must be a whole number that is not negative.")
    return arguments


def size_in_transit(text: str) -> int:
    return len(json.dumps(text))


def failure_of(task: Task, error: BaseException, attempt: int) -> Failed:
    """Word a fault without its text, which may quote personal data, and say when to retry."""
    if isinstance(error, Failed):
        return error
    with_text = task.keep_error_text or isinstance(error, SetupError)
    message = f"{task.task_name} raised {faults.describe(error, with_text=with_text)}"
    log.warning("Attempt %d: %s%s", attempt, message, faults.frames_of(error))
    if isinstance(error, faults.PERMANENT) or attempt > len(task.retry_delays):
        return Failed(faults.code_of(error), message)
    return Failed(faults.code_of(error), message, faults.delay_after(type(task), error, attempt))


def missing(extra: str) -> ImportError:
    return ImportError(f"This adapter needs an extra. Install ifcurrent[{extra}].")
