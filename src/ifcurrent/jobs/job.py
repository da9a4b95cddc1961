"""A ledger entry as callers see it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any, Literal

import msgspec
import sqlalchemy as sa

from ifcurrent.backends.records import from_record
from ifcurrent.backends.schema import decisions, job_events
from ifcurrent.backends.unit import SqlUnit
from ifcurrent.guard import clock
from ifcurrent.guard.decision import Change, Decision, Outcome
from ifcurrent.guard.errors import SetupError
from ifcurrent.guard.task import Work
from ifcurrent.jobs import payload
from ifcurrent.jobs.states import State


@dataclass(frozen=True)
class Event:
    """A step in an entry's history: a fault, a recovered lease, or what a person did."""

    at: datetime
    kind: str
    by: str | None
    code: str | None
    error: str | None


@dataclass(frozen=True, kw_only=True)
class Job:
    """A job, proposal or message. A job that holds its result has become a proposal."""

    id: int
    kind: Literal["job", "proposal", "message"]
    task: str
    state: State
    outcome: Outcome | None
    """None until something was decided. Final once the state is "done"."""
    code: str | None
    error: str | None = field(repr=False)
    """The type of the last exception, with its text only if the task has `keep_error_text`."""
    key: str | None = field(repr=False)
    scopes: list[str] = field(repr=False)
    attempts: int = field(repr=False)
    rounds: int = field(repr=False)
    """How many times it was computed again because it had gone stale."""
    approvals: int = field(repr=False)
    """How many different people must approve it."""
    progress: Mapping[str, Any] | None = field(repr=False)
    decision: Decision | None = field(repr=False)
    history: list[Event] = field(repr=False)
    recomputed_as: int | None = field(repr=False)
    enqueued_at: datetime = field(repr=False)
    due_at: datetime = field(repr=False)
    deadline: datetime | None = field(repr=False)
    finished_at: datetime | None = field(repr=False)
    _class: type[Work] | None = field(repr=False)
    _arguments: str = field(repr=False)
    _result: str | None = field(repr=False)

    @property
    def approved_by(self) -> list[str]:
        return [event.by for event in self.history if event.kind == "approved" and event.by]

    @property
    def changes(self) -> list[Change]:
        return self.decision.changes if self.decision else []

    @cached_property
    def instance(self) -> Any:
        """The task or message itself, with its arguments."""
        return payload.load_arguments(self._registered(), self._arguments)

    @cached_property
    def result(self) -> Any:
        """What a proposal would apply; None for other entries."""
        return self._result and payload.load_result(self._registered(), self._result)

    def _registered(self) -> type[Work]:
        if self._class is None:
            raise SetupError(f"This store does not know {self.task}. List it in Store(tasks=...).")
        return self._class


def load(unit: SqlUnit, query: sa.Select[Any], registry: Mapping[str, type[Work]]) -> list[Job]:
    """Run a query for whole ledger rows, and add each one's history and decision."""
    execute = unit.connection.execute
    rows = execute(query).all()
    histories: dict[int, list[Event]] = {row.id: [] for row in rows}
    events = sa.select(job_events).where(job_events.c.job_id.in_(histories))
    for e in execute(events.order_by(job_events.c.id)):
        histories[e.job_id].append(Event(clock.instant(e.at), e.kind, e.actor, e.code, e.error))
    decided = {}
    if ids := [row.decision_id for row in rows if row.decision_id]:
        found = execute(sa.select(decisions).where(decisions.c.id.in_(ids))).mappings()
        decided = {record["id"]: from_record(record) for record in found}
    return [
        Job(
            id=row.id,
            kind=row.kind,
            task=row.task,
            state=State(row.state),
            outcome=row.outcome and Outcome(row.outcome),
            code=row.code,
            error=row.error,
            key=row.key,
            scopes=msgspec.json.decode(row.scopes),
            attempts=row.attempts,
            rounds=row.rounds,
            approvals=row.approvals,
            progress=row.progress and msgspec.json.decode(row.progress),
            decision=decided.get(row.decision_id),
            history=histories[row.id],
            recomputed_as=row.recomputed_as,
            enqueued_at=clock.instant(row.enqueued_at),
            due_at=clock.instant(row.due_at),
            deadline=None if row.deadline is None else clock.instant(row.deadline),
            finished_at=None if row.finished_at is None else clock.instant(row.finished_at),
            _class=registry.get(row.task),
            _arguments=row.arguments,
            _result=row.result,
        )
        for row in rows
    ]
