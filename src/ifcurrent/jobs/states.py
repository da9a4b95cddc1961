"""The states of a ledger entry, and the SQL that every part of the ledger shares."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Any

import sqlalchemy as sa

from ifcurrent.backends.schema import job_events, jobs
from ifcurrent.backends.unit import SqlUnit
from ifcurrent.guard.decision import Outcome

CHANNEL = "ifcurrent"
"""Where PostgreSQL announces new work."""


class State(StrEnum):
    WAITING = "waiting"
    """For its due time, and then for a worker."""
    RUNNING = "running"
    HELD = "held"
    """A stored result, waiting for approvals."""
    PARKED = "parked"
    """A message behind an open breaker."""
    SUSPECT = "suspect"
    """Its worker kept dying. It now runs apart from other suspects, to find the culprit."""
    DONE = "done"

    @property
    def rows(self) -> sa.ColumnElement[bool]:
        # Spelt out, so that the planner can tell that a partial index applies.
        return jobs.c.state == sa.literal_column(f"'{self.value}'")


UNFINISHED = jobs.c.state != sa.literal_column("'done'")


def finished(outcome: Outcome, code: str | None, now: float) -> dict[str, Any]:
    """The values that end an entry. Whoever was running it can then no longer commit."""
    return {
        "state": State.DONE.value,
        "outcome": outcome.value,
        "code": code,
        "finished_at": now,
        "merge_key": None,
        "parked_on": None,
    }


def unlocked(*conditions: sa.ColumnElement[bool], limit: int = 1000) -> sa.ColumnElement[bool]:
    """Match a batch of entries, passing over any that another transaction is busy with."""
    batch = sa.select(jobs.c.id).where(*conditions).limit(limit).with_for_update(skip_locked=True)
    return jobs.c.id.in_(batch.correlate(None))


def note(unit: SqlUnit, job_ids: Iterable[int], kind: str, **details: str | None) -> None:
    """Add to the history of these entries."""
    if events := [{"job_id": id_, "at": unit.now, "kind": kind, **details} for id_ in job_ids]:
        unit.connection.execute(job_events.insert(), events)


def announce(unit: SqlUnit) -> None:
    if unit.connection.dialect.name == "postgresql":
        unit.connection.exec_driver_sql(f"NOTIFY {CHANNEL}")
