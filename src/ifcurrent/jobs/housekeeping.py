"""The library's own ticks: observing the backlog, and deleting what is past its retention."""

from collections.abc import Mapping
from datetime import timedelta
from functools import partial
from typing import Any

import sqlalchemy as sa

from ifcurrent.backends.dialect import Mode
from ifcurrent.backends.schema import job_events, jobs
from ifcurrent.backends.sql import SqlBackend
from ifcurrent.backends.unit import SqlUnit
from ifcurrent.guard.decision import Outcome
from ifcurrent.jobs.states import State, unlocked
from ifcurrent.jobs.ticks import Tick

OBSERVATION = "ifcurrent.observation"
RETENTION_TICK = "ifcurrent.retention"
BATCH = 500

RETENTION = {
    Outcome.APPLIED: timedelta(days=7),
    Outcome.SKIPPED: timedelta(days=7),
    Outcome.STALE_REJECTED: timedelta(days=30),
    Outcome.FAILED: timedelta(days=30),
    Outcome.CANCELLED: timedelta(days=30),
    Outcome.MISSED: timedelta(days=30),
}


def ticks(backend: SqlBackend, retention: Mapping[Outcome, timedelta]) -> list[Tick]:
    return [
        Tick(OBSERVATION, 10.0, partial(observe, backend), builtin=True),
        Tick(RETENTION_TICK, 3600.0, partial(retain, backend, retention), builtin=True),
    ]


def observe(backend: SqlBackend) -> dict[str, Any]:
    backend.run(lambda unit: backend.dialect.fold_changes(unit.connection, 50_000), Mode.LATEST)
    return backend.snapshot(backlog)


def backlog(unit: SqlUnit) -> dict[str, Any]:
    """Count the unfinished entries of each state, and say since when the oldest has been due."""
    found = {}
    for state in State:
        if state is not State.DONE:
            query = sa.select(sa.func.count(), sa.func.min(jobs.c.due_at)).where(state.rows)
            count, due_at = unit.connection.execute(query).one()
            found[state.value] = {"count": count, "oldest_due_at": due_at}
    return found


def retain(backend: SqlBackend, retention: Mapping[Outcome, timedelta]) -> dict[str, int]:
    """Delete in small transactions, so that other writers never wait long."""
    deleted = 0
    for outcome, kept_for in retention.items():
        delete = partial(_delete_batch, outcome=outcome, kept_for=kept_for)
        while count := backend.run(delete, Mode.LATEST):
            deleted += count
    while backend.prune(BATCH) >= BATCH:
        pass
    return {"deleted": deleted}


def _delete_batch(unit: SqlUnit, outcome: Outcome, kept_for: timedelta) -> int:
    old = jobs.c.finished_at < unit.now - kept_for.total_seconds()
    batch = unlocked(jobs.c.outcome == outcome.value, old, limit=BATCH)
    ids = unit.connection.scalars(jobs.delete().where(batch).returning(jobs.c.id)).all()
    if ids:
        unit.connection.execute(job_events.delete().where(job_events.c.job_id.in_(ids)))
    return len(ids)
