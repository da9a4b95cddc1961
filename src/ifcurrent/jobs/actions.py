"""What people do to an entry. Each action locks it and rechecks its state, so it can repeat."""

import os
from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa

from ifcurrent.backends.schema import job_events, jobs
from ifcurrent.backends.unit import SqlUnit
from ifcurrent.guard.decision import Outcome
from ifcurrent.guard.task import Work
from ifcurrent.jobs import submit
from ifcurrent.jobs.errors import JobError
from ifcurrent.jobs.states import State, announce, finished, note
from ifcurrent.jobs.sweep import DEADLINE_PASSED


def checked(job_id: object) -> int:
    if isinstance(job_id, bool) or not isinstance(job_id, int) or not 0 < job_id < 2**63:
        raise JobError("A job's id is the positive int that enqueue() or propose() returned.")
    return job_id


def by_id(job_id: object) -> sa.Select[Any]:
    return sa.select(jobs).where(jobs.c.id == checked(job_id))


def unknown(job_id: int) -> JobError:
    return JobError(f"There is no job {job_id}. Finished ones are deleted after their retention.")


def is_late(entry: sa.Row[Any], now: float) -> bool:
    return entry.deadline is not None and bool(entry.deadline < now)


def approve(unit: SqlUnit, job_id: int, by: str) -> str | None:
    """Record an approval. If the proposal is now to be committed, return its task's name."""
    entry = _lock(unit, job_id)
    _require_approvable(entry)
    if entry.state != State.DONE and entry.ticket is None:
        raise JobError(f"Job {job_id} has no result to approve yet. Wait until it is held.")
    if entry.state != State.HELD:
        return None
    if is_late(entry, unit.now):
        _set(unit, job_id, **finished(Outcome.MISSED, DEADLINE_PASSED, unit.now))
        return None
    approvers = _approvers(unit, job_id)
    if by not in approvers:
        note(unit, [job_id], "approved", actor=by)
    if len(approvers | {by}) < entry.approvals:
        return None
    _set(unit, job_id, state=State.WAITING.value, due_at=max(entry.due_at, unit.now))
    announce(unit)
    return str(entry.task) if entry.due_at <= unit.now else None


def reject(unit: SqlUnit, job_id: int, by: str) -> None:
    entry = _lock(unit, job_id)
    _require_approvable(entry)
    _withdraw(unit, entry, "rejected", by)


def cancel(unit: SqlUnit, job_id: int, by: str | None) -> None:
    _withdraw(unit, _lock(unit, job_id), "cancelled", by)


def retry(unit: SqlUnit, job_id: int, by: str | None) -> None:
    """Bring a scheduled attempt forward, or give a failed entry a fresh set of attempts."""
    entry = _lock(unit, job_id)
    if entry.outcome == Outcome.FAILED:
        _require_time(unit, entry)
        again = {"outcome": "RETRYABLE", "finished_at": None, "attempts": 0}
        _set(unit, job_id, **again, state=State.WAITING.value, due_at=unit.now)
    elif entry.outcome != Outcome.RETRYABLE:
        raise JobError(
            f"Job {job_id} is {entry.outcome or entry.state}; only a RETRYABLE or FAILED one can "
            "be retried. A stale result is recomputed, never retried."
        )
    elif entry.state == State.WAITING and entry.due_at > unit.now:
        _set(unit, job_id, due_at=unit.now)
    else:
        return
    note(unit, [job_id], "retried", actor=by)
    announce(unit)


def recompute(
    unit: SqlUnit, job_id: int, by: str | None, registry: Mapping[str, type[Work]]
) -> int:
    """Enqueue a stale entry's task afresh, with the same approvals, deadline and ticket's key."""
    entry = _lock(unit, job_id)
    if entry.recomputed_as:
        return int(entry.recomputed_as)
    if entry.outcome != Outcome.STALE_REJECTED:
        raise JobError(f"Job {job_id} is {entry.outcome or entry.state}, not STALE_REJECTED.")
    if entry.task not in registry or not submit.computes(registry[entry.task]):
        raise JobError(f"This store has no task {entry.task} with a `compute` to run again.")
    _require_time(unit, entry)
    fresh = dict(entry._mapping) | {
        "kind": "job",
        "state": State.WAITING.value,
        "token": os.urandom(16).hex(),
        **dict.fromkeys(["key", "ticket", "result", "due_at"]),
    }
    new_id = submit.insert(unit.connection, fresh)
    _set(unit, job_id, recomputed_as=new_id)
    note(unit, [job_id], "recomputed", actor=by)
    return new_id


def _lock(unit: SqlUnit, job_id: int) -> sa.Row[Any]:
    entry: sa.Row[Any] | None = unit.connection.execute(by_id(job_id).with_for_update()).first()
    if entry is None:
        raise unknown(job_id)
    return entry


def _require_approvable(entry: sa.Row[Any]) -> None:
    if not entry.approvals:
        raise JobError(f"Job {entry.id} needs no approval. To withdraw it, use cancel().")


def _require_time(unit: SqlUnit, entry: sa.Row[Any]) -> None:
    """A deadline is the application's rule, so no operator's action lifts or moves it."""
    if is_late(entry, unit.now):
        raise JobError(f"The deadline of job {entry.id} has passed. Enqueue the work anew.")


def _withdraw(unit: SqlUnit, entry: sa.Row[Any], how: str, by: str | None) -> None:
    if entry.state != State.DONE:
        _set(unit, entry.id, **finished(Outcome.CANCELLED, how.upper(), unit.now))
        note(unit, [entry.id], how, actor=by)


def _approvers(unit: SqlUnit, job_id: int) -> set[str]:
    c = job_events.c
    query = sa.select(c.actor).where(c.job_id == job_id, c.kind == "approved")
    return set(unit.connection.scalars(query))


def _set(unit: SqlUnit, job_id: int, **values: Any) -> None:
    unit.connection.execute(jobs.update().where(jobs.c.id == job_id).values(values))
