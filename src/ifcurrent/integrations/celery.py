"""A task as one late-acknowledged Celery task. See docs/engines.md.

Pin, compute and commit run in one delivery, so neither facts nor results pass through the broker.
"""

import hashlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any

import msgspec

from ifcurrent.backends.sql import SqlBackend
from ifcurrent.guard.decision import Outcome
from ifcurrent.guard.errors import SetupError
from ifcurrent.guard.runtime import Signal, is_own_fault
from ifcurrent.guard.task import Attempt, Task
from ifcurrent.guard.ticket import Ticket
from ifcurrent.guard.watch import Watch
from ifcurrent.integrations import steps
from ifcurrent.integrations.steps import Failed, Verdict
from ifcurrent.store import Store

try:
    import celery
    from celery.exceptions import Ignore, Reject
    from celery.result import AsyncResult
    from celery.signals import worker_process_init
except ModuleNotFoundError as error:
    raise steps.missing("celery") from error

__all__ = ["cancel", "register", "signature"]

NAME = "ifcurrent.run"
MOST_CRASHES = 10
SHORTEST_DELAY = 1
"""Celery stores RETRY after it has sent the retry, so that could overwrite a quick FAILURE."""


def signature(app: celery.Celery, task: Task, *, approvals: int = 0) -> "celery.Signature[Any]":
    """Make a signature to send or to put in a canvas. Its result is a `Verdict` as a dict."""
    arguments = (task.task_name, steps.arguments_to_send(task, approvals), approvals)
    # Without an argsrepr, Celery would show the arguments in logs and events.
    return app.signature(NAME, arguments, immutable=True, argsrepr=task.task_name)


def cancel(result: "AsyncResult[Any]") -> None:
    """Revoke a task, even one that is computing. Once its commit has begun, that decides."""
    if not result.ready():
        result.backend.mark_as_revoked(result.id)  # `revoke` leaves a running task unaware.
        result.revoke()


def register(app: celery.Celery, store: Store, tasks: Iterable[type[Task]]) -> None:
    """Let the app's workers run the classes in `tasks`, and no others."""
    if not isinstance(store, Store):
        raise SetupError("Celery's workers block, so give them an ifcurrent.Store.")
    known = steps.Steps(store._guard, tasks)
    if isinstance(backend := store._guard.backend, SqlBackend):
        # A forked child must not talk over the connections of its parent.
        engine = backend.handle.engine
        worker_process_init.connect(lambda **_: engine.dispose(close=False), weak=False)

    @app.task(
        name=NAME,
        bind=True,
        shared=False,
        acks_late=True,
        reject_on_worker_lost=True,
        retry_on_worker_lost=True,  # Counts the crashes, which a plain requeue would not.
        max_retries=MOST_CRASHES,
        default_retry_delay=SHORTEST_DELAY,
    )
    def run(self: Any, name: str, arguments: str, approvals: int, number: int = 1) -> Any:
        request, results = self.request, self.backend
        task, id_, retries = known.load(name, arguments), request.id, request.retries
        eager = request.is_eager
        if approvals and not isinstance(backend, SqlBackend):
            raise Failed("SETUP", "On Celery, approvals need the ledger: SQLite or PostgreSQL.")

        def revoked() -> bool:
            with suppress(Exception):  # With no answer from a result backend, the work goes on.
                return not eager and results.get_state(id_) == "REVOKED"
            return False

        delivery = _Delivery(store, known, task, steps.key_of(id_), approvals, number, revoked)
        try:
            return asdict(delivery.finish(retries))
        except Ignore:
            raise
        except BaseException as error:
            if not is_own_fault(error):
                raise
            failed = steps.failure_of(task, error, retries + 1)
        if failed.retry_in is None:
            raise failed
        delay = max(failed.retry_in, SHORTEST_DELAY)
        again = {"args": (name, arguments, approvals, delivery.number), "argsrepr": name}
        try:
            raise self.retry(exc=failed, countdown=delay, max_retries=retries + 1, **again)
        except Reject:  # The broker is away, and Celery would drop the task.
            raise Reject("The retry could not be sent.", requeue=True) from None


@dataclass
class _Delivery:
    store: Store
    steps: steps.Steps
    task: Task
    key: str
    approvals: int
    number: int
    revoked: Callable[[], bool]
    previous: Any = None

    def finish(self, retries: int) -> Verdict:
        while True:
            verdict = self._round(retries)
            if verdict.outcome is not Outcome.STALE_REJECTED or self.number > self.task.recomputes:
                return verdict
            self.number += 1

    def _round(self, retries: int) -> Verdict:
        task, guard, cancelled = self.task, self.steps.guard, Signal()
        if isinstance(pinned := self.steps.pin(task, self.key), Verdict):
            return pinned
        facts, ticket = pinned[0], self._of_this_round(pinned[1])
        attempt = Attempt(
            number=self.number + retries,
            previous=self.previous,
            deps=guard.deps,
            idempotency_key=self.key,
        )
        with Watch(guard.runtime, self.revoked, cancelled) as watch:
            watch.start()
            self.previous, verdict = self.steps.compute(
                task, facts, ticket, attempt, cancelled, held=bool(self.approvals)
            )
        if watch.finding or self.revoked():
            raise Ignore  # Which leaves it REVOKED.
        if verdict:
            return verdict
        if self.approvals:
            held = self.store.propose(task, ticket.spell(), self.previous, approvals=self.approvals)
            return Verdict(None, job_id=held)
        return self.steps.commit(task, ticket, self.previous)

    def _of_this_round(self, ticket: Ticket) -> Ticket:
        """Every delivery gives a round the same ticket id, so none can undo a stale decision."""
        name = f"{ticket.subject} {self.number} {self.key}"
        return msgspec.structs.replace(ticket, id=hashlib.sha256(name.encode()).hexdigest()[:32])
