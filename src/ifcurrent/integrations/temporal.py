"""A task as a Temporal workflow of pin, compute and commit activities. See docs/engines.md.

Facts never enter the history: `compute` reads them again, and holds them against the ticket.
"""

import asyncio
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Any

import msgspec

from ifcurrent.async_store import AsyncStore, blocking_store
from ifcurrent.guard.decision import Outcome
from ifcurrent.guard.premises import Fingerprint
from ifcurrent.guard.runtime import Signal, is_own_fault
from ifcurrent.guard.task import Attempt, Result, Task, check_label
from ifcurrent.guard.ticket import Ticket
from ifcurrent.integrations import steps
from ifcurrent.integrations.steps import Failed, Verdict
from ifcurrent.jobs import payload
from ifcurrent.jobs.errors import PayloadError
from ifcurrent.store import Store

try:
    from temporalio import activity, workflow
    from temporalio.common import RetryPolicy
    from temporalio.exceptions import ApplicationError
except ModuleNotFoundError as error:
    raise steps.missing("temporal") from error

__all__ = ["Activities", "Guarded", "order"]

# With the arguments, these stay under the 2 MB that Temporal allows as an activity's input.
MAX_TICKET = 256 * 2**10
MAX_RESULT = 2**20
SPARE_ATTEMPTS = 2
"""For workers that die: even a task with no retries must find out whether it was applied."""


@dataclass(frozen=True)
class Order:
    task: str
    arguments: str
    recomputes: int
    retries: int
    approvals: int
    compute_queue: str | None
    timeout: float
    lease: float


def order(
    task: Task,
    *,
    approvals: int = 0,
    compute_queue: str | None = None,
    timeout: float = 3600.0,
    lease: float = 30.0,
) -> Order:
    """Make the argument of `Guarded.run`.

    An activity may take `timeout` seconds, and passes on if its worker is silent for `lease`.
    """
    if not (timeout > 0 and lease > 0):
        raise ValueError("`timeout` and `lease` are positive numbers of seconds.")
    arguments = steps.arguments_to_send(task, approvals)
    budget = task.recomputes, len(task.retry_delays)
    return Order(task.task_name, arguments, *budget, approvals, compute_queue, timeout, lease)


@dataclass(frozen=True)
class Round:
    """What passes between the workflow and its activities. Each fills in only what is needed."""

    number: int = 1
    ticket: str | None = None
    result: str | None = None
    verdict: Verdict | None = None


@dataclass
class Proposal:
    """A result that waits for approvals. They name its `id`, so none carries over to the next."""

    id: str
    encoded: str
    approved_by: list[str] = field(default_factory=list)
    verdict: Verdict | None = None

    def result(self, kind: type[Task[Any, Result]]) -> Result:
        return payload.load_result(kind, self.encoded)  # type: ignore[no-any-return]


# The sandbox would import SQLAlchemy anew for every run. Nothing here does I/O or reads a clock.
@workflow.defn(name="ifcurrent.Guarded", sandboxed=False, failure_exception_types=[TypeError])
class Guarded:
    """Runs one order. Under one workflow id, at most one result is ever applied."""

    @workflow.init
    def __init__(self, order: Order) -> None:
        self._order = order
        self._held: Proposal | None = None
        self._ended = False

    @workflow.run
    async def run(self, order: Order) -> Verdict:
        number, previous = 1, None
        try:
            while True:
                verdict, previous = await self._round(number, previous)
                if verdict.outcome != Outcome.STALE_REJECTED or number > order.recomputes:
                    return verdict
                number += 1
        finally:
            self._held, self._ended = None, True
            await workflow.wait_condition(workflow.all_handlers_finished)

    async def _round(self, number: int, previous: str | None) -> tuple[Verdict, str | None]:
        pinned = await self._call("pin", Round(number))
        if pinned.verdict:
            return pinned.verdict, previous
        inputs = Round(number, pinned.ticket, previous)
        computed = await self._call("compute", inputs, self._order.compute_queue)
        if computed.verdict:
            return computed.verdict, computed.result or previous
        proposal = Proposal(workflow.uuid4().hex, computed.result or "")
        if self._order.approvals:
            self._held = proposal
            await workflow.wait_condition(lambda: self._held is None)
        if not proposal.verdict:
            proposal.verdict = await self._commit(replace(inputs, result=computed.result))
        return proposal.verdict, computed.result

    async def _commit(self, inputs: Round) -> Verdict:
        """A cancellation that comes now waits, lest the workflow disown what was applied."""
        committing = asyncio.ensure_future(self._call("commit", inputs))
        cancelled = False
        while not committing.done():
            try:
                await asyncio.shield(committing)
            except asyncio.CancelledError:
                cancelled = True
        verdict = committing.result().verdict
        assert verdict
        if cancelled and verdict.outcome != Outcome.APPLIED:
            raise asyncio.CancelledError
        return verdict

    async def _call(self, step: str, inputs: Round, queue: str | None = None) -> Round:
        reply: Round = await workflow.execute_activity(
            f"ifcurrent.{step}",
            args=[self._order, inputs],
            result_type=Round,
            task_queue=queue,
            start_to_close_timeout=timedelta(seconds=self._order.timeout),
            heartbeat_timeout=timedelta(seconds=self._order.lease),
            retry_policy=RetryPolicy(maximum_attempts=1 + self._order.retries + SPARE_ATTEMPTS),
        )
        return reply

    @workflow.query
    def proposal(self) -> Proposal | None:
        return self._held

    @workflow.update
    async def approve(self, proposal_id: str, by: str) -> Verdict:
        """Add one person's approval. The last one waits for the commit, and returns its verdict."""
        proposal = self._approved(proposal_id, by)
        if proposal is not self._held:
            await workflow.wait_condition(lambda: bool(proposal.verdict) or self._ended)
            if not proposal.verdict:
                raise ApplicationError("The workflow failed or was cancelled.", type="ENDED")
        return proposal.verdict or Verdict(None)

    @workflow.signal(name="approve")
    def send_approval(self, proposal_id: str, by: str) -> None:
        """As `approve`, with no answer: one that comes too late is dropped."""
        with suppress(ApplicationError):
            self._approved(proposal_id, by)

    @workflow.update
    def reject(self, proposal_id: str, by: str) -> Verdict:
        proposal = self._waiting(proposal_id, by)
        self._held, proposal.verdict = None, Verdict(Outcome.CANCELLED, "REJECTED")
        return proposal.verdict

    def _approved(self, proposal_id: str, by: str) -> Proposal:
        proposal = self._waiting(proposal_id, by)
        if by not in proposal.approved_by:
            proposal.approved_by.append(by)
        if len(proposal.approved_by) >= self._order.approvals:
            self._held = None
        return proposal

    def _waiting(self, proposal_id: str, by: str) -> Proposal:
        try:
            check_label(by, "`by`")
        except ValueError as error:
            raise ApplicationError(str(error), type="INVALID_APPROVER") from None
        if not (self._held and self._held.id == proposal_id):
            message = "That proposal is not waiting for approval. Query for the current one."
            raise ApplicationError(message, type="NOT_WAITING")
        return self._held


@dataclass
class _Call:
    """One attempt at an activity, as its thread and the heartbeat both see it."""

    task: Task
    key: str
    attempt: int
    cancelled: Signal = field(default_factory=Signal)
    progress: tuple[Any, ...] = ()

    def report(self, progress: Mapping[str, Any]) -> None:
        self.progress = (msgspec.json.decode(payload.dump_progress(progress)),)


class Activities:
    """The activities of `Guarded`, on one store. They load only the classes in `tasks`."""

    def __init__(self, store: Store | AsyncStore, tasks: Iterable[type[Task]]) -> None:
        self._steps = steps.Steps(blocking_store(store)._guard, tasks)
        self.all = (self.pin, self.compute, self.commit)

    @activity.defn(name="ifcurrent.pin")
    async def pin(self, order: Order, inputs: Round) -> Round:
        def pin(call: _Call) -> Round:
            pinned = self._steps.pin(call.task, call.key)
            if isinstance(pinned, Verdict):
                return Round(verdict=pinned)
            return Round(ticket=_spell(pinned[1]))

        return await self._perform(pin, order)

    @activity.defn(name="ifcurrent.compute")
    async def compute(self, order: Order, inputs: Round) -> Round:
        def compute(call: _Call) -> Round:
            task, ticket = call.task, Ticket.parse(inputs.ticket).bound_to(call.task)
            if isinstance(facts := self._steps.reread(task, ticket), Verdict):
                return Round(verdict=facts)
            attempt = Attempt(
                number=inputs.number + call.attempt - 1,
                previous=inputs.result and payload.load_result(type(task), inputs.result),
                deps=self._steps.guard.deps,
                idempotency_key=call.key,
                _report=call.report,
            )
            result, verdict = self._steps.compute(
                task, facts, ticket, attempt, call.cancelled, held=bool(order.approvals)
            )
            if verdict and result is None:
                return Round(verdict=verdict)
            try:
                return Round(result=_encode(task, result), verdict=verdict)
            except Failed:
                if verdict:  # It was cut short, and would only have been a warm start.
                    return Round(verdict=verdict)
                raise

        return await self._perform(compute, order)

    @activity.defn(name="ifcurrent.commit")
    async def commit(self, order: Order, inputs: Round) -> Round:
        def commit(call: _Call) -> Round:
            ticket = Ticket.parse(inputs.ticket).bound_to(call.task)
            result = payload.load_result(type(call.task), inputs.result or "")
            return Round(verdict=self._steps.commit(call.task, ticket, result))

        return await self._perform(commit, order)

    async def _perform(self, step: Callable[[_Call], Round], order: Order) -> Round:
        """Run a step beside the event loop, which heartbeats for it."""
        info = activity.info()
        try:
            task = self._steps.load(order.task, order.arguments)
        except Failed as failed:
            raise _for_temporal(failed) from None
        call = _Call(task, steps.key_of(info.workflow_id or ""), info.attempt)

        def guarded() -> Round | Failed:
            try:
                return step(call)
            except BaseException as error:
                if not is_own_fault(error):
                    raise
                return steps.failure_of(task, error, call.attempt)

        running = asyncio.wrap_future(self._steps.guard.runtime.spawner()(guarded))
        try:
            while not (await asyncio.wait([running], timeout=min(1, order.lease / 4)))[0]:
                activity.heartbeat(*call.progress)
        except asyncio.CancelledError:
            call.cancelled.set()
            await asyncio.wait([running])  # It keeps its slot for as long as it keeps a core.
            raise
        reply: Round | Failed = running.result()
        if isinstance(reply, Failed):
            raise _for_temporal(reply)
        return reply


def _for_temporal(failed: Failed) -> ApplicationError:
    if failed.retry_in is None:
        return ApplicationError(failed.message, type=failed.code, non_retryable=True)
    delay = timedelta(seconds=max(failed.retry_in, 0.001))  # Temporal takes 0 for "not set".
    return ApplicationError(failed.message, type=failed.code, next_retry_delay=delay)


def _spell(ticket: Ticket) -> str:
    """A ticket that is too large gives up its keys: then a change names only its premise."""
    if len(spelled := ticket.spell()) > MAX_TICKET:
        whole = {name: Fingerprint(p.digest, p.size) for name, p in ticket.premises.items()}
        spelled = msgspec.structs.replace(ticket, premises=whole).spell()
    if len(spelled) > MAX_TICKET:
        message = f"{ticket.task}.read returned too many premises. Gather them under one name."
        raise Failed(PayloadError.code, message)
    return spelled


def _encode(task: Task, result: object) -> str:
    with suppress(PayloadError):  # Its text names keys of the result.
        if steps.size_in_transit(encoded := payload.dump_result(task, result)) <= MAX_RESULT:
            return encoded
    raise Failed(
        PayloadError.code,
        f"The result of {task.task_name} must fit its annotation and take up to 1 MiB as JSON. "
        "Keep large data in your own storage, and return its id.",
    )
