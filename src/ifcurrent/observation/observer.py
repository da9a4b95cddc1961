"""Turning new decisions, entries and events into queue items and counts, each exactly once.

A row is marked in the transaction that counts it. No position in time or in a sequence is
remembered, so it does not matter in which order rows commit.
"""

import math
import time
from collections import Counter
from collections.abc import Sequence
from typing import Any

import msgspec
import sqlalchemy as sa

from ifcurrent.backends import postgres_triggers, schema
from ifcurrent.backends.dialect import Mode
from ifcurrent.backends.schema import decisions, job_events, jobs
from ifcurrent.backends.sql import SqlBackend
from ifcurrent.backends.unit import SqlUnit
from ifcurrent.guard.decision import Outcome
from ifcurrent.guard.runtime import sleep
from ifcurrent.observation import bulk, lanes, provenance
from ifcurrent.observation.audience import scopes_in
from ifcurrent.observation.lanes import Lane, Listing
from ifcurrent.observation.tallies import Counts, Sheet, Tally, hour_of

BATCH = 2000

ENTRY_COUNTED = sa.and_(
    sa.text(f"NOT ({schema.ENTRY_UNOBSERVED})"),
    ~sa.exists().where(job_events.c.job_id == jobs.c.id, job_events.c.observed.is_(None)),
)

# Statistics never expect a backlog, so for every batch PostgreSQL would fetch and sort all of it.
_INDEXES_ONLY = "SELECT " + ", ".join(
    f"set_config('{name}', 'off', true)" for name in ("enable_bitmapscan", "enable_seqscan", "jit")
)

# Newest first, so that a queue which is far behind is right at the top.
_NEW_DECISIONS = (
    sa.select(decisions)
    .where(decisions.c.observed.is_(None))
    .order_by(decisions.c.pinned_at.desc())
)
_NEW_ENTRIES = (
    sa.select(jobs.c.id).where(sa.text(schema.ENTRY_UNOBSERVED)).order_by(jobs.c.enqueued_at.desc())
)
_NEW_EVENTS = (
    sa.select(job_events).where(job_events.c.observed.is_(None)).order_by(job_events.c.at.desc())
)
_FIRSTS = sa.select(
    *(
        query.with_only_columns(query.selected_columns.id).limit(1).scalar_subquery()
        for query in (_NEW_DECISIONS, _NEW_ENTRIES, _NEW_EVENTS)
    )
)
_COUNTED = ("id", "task", "subject", "job_id", "outcome", "decided_at", "gate_seconds", "detail")
_PAYLOAD = {"arguments", "result", "progress", "ticket"}
ENTRIES = sa.select(*(c for c in jobs.c if c.name not in _PAYLOAD), *provenance.COLUMNS)
ENTRIES = ENTRIES.select_from(provenance.WITH_DECISION)


class _Detail(msgspec.Struct):
    changes: list[tuple[str, str, msgspec.Raw]] = []
    scopes: tuple[str, ...] = ()


_detail_in = msgspec.json.Decoder(_Detail).decode


def is_behind(unit: SqlUnit) -> bool:
    _keep_to_indexes(unit)
    return any(first is not None for first in unit.connection.execute(_FIRSTS).one())


def catch_up(backend: SqlBackend, within: float = math.inf) -> bool:
    """Observe until little or nothing is left, and say whether that happened in time."""
    give_up_at = time.monotonic() + within
    if not backend.snapshot(is_behind):
        return True
    while True:
        began = time.monotonic()
        if backend.run(observe_batch, Mode.LATEST) < BATCH:
            return True
        if not backend.is_postgres:  # Writers in other processes get the lock only in a gap.
            sleep(backend.runtime, min((time.monotonic() - began) / 3, 0.1))
        if time.monotonic() >= give_up_at:
            return False


def take_turn(unit: SqlUnit) -> None:
    """One writer of items at a time, or two could each miss the run that settles the other's."""
    if unit.connection.dialect.name == "postgresql":
        space = postgres_triggers.lock_space("")
        unit.connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({space}, -2)")


def _keep_to_indexes(unit: SqlUnit) -> None:
    if unit.connection.dialect.name == "postgresql":
        unit.connection.exec_driver_sql(_INDEXES_ONLY)


def observe_batch(unit: SqlUnit) -> int:
    """Return the size of the largest of the three batches."""
    take_turn(unit)
    _keep_to_indexes(unit)
    sheet = Sheet()
    sizes = [step(unit, sheet) for step in (_decisions, _entries, _events)]
    sheet.save(unit)
    return max(sizes)


def _decisions(unit: SqlUnit, sheet: Sheet) -> int:
    """This loop runs a million times for a console that comes late, so it does little."""
    batch = _NEW_DECISIONS.with_only_columns(*decisions.c[_COUNTED]).limit(BATCH)
    rows = unit.connection.execute(batch).all()
    alike: Counter[tuple[str, tuple[str, ...], str, int, float]] = Counter()
    listings, stale = [], {}
    for id_, task, subject, job_id, outcome, at, gate_seconds, spelt in reversed(rows):
        detail = _detail_in(spelt)
        alike[task, detail.scopes, outcome, hour_of(at), gate_seconds or 0.0] += 1
        if outcome == Outcome.STALE_REJECTED:
            stale[id_] = detail
        if job_id is None:
            listings.append(Listing(id_, outcome, task, at, subject, detail.scopes))
    for (task, scopes, outcome, hour, gate_seconds), count in alike.items():
        counts = sheet.of(task, scopes)
        counts.add(Tally.DECISIONS, outcome, count)
        counts.add(Tally.OUTCOMES, outcome, count, hour)
        if scopes and outcome == Outcome.APPLIED:
            counts.measure(Tally.GATE, gate_seconds, count)
    _count_refusals(unit, sheet, stale)
    lanes.add(unit, listings)
    return _mark(unit, decisions, rows, True)


def _count_refusals(unit: SqlUnit, sheet: Sheet, details: dict[str, _Detail]) -> None:
    c = decisions.c
    # The days that a result waited for approval were not spent computing it.
    proposed_at = sa.select(jobs.c.enqueued_at).where(
        jobs.c.id == c.job_id, jobs.c.decision_id == c.id, jobs.c.kind == "proposal"
    )
    computing = sa.func.coalesce(proposed_at.scalar_subquery(), c.decided_at) - c.pinned_at
    query = sa.select(c.id, c.task, c.decided_at, computing).where(bulk.among(unit, c.id, details))
    for id_, task, at, seconds in unit.connection.execute(query) if details else ():
        counts, hour = sheet.of(task, details[id_].scopes), hour_of(at)
        counts.add(Tally.DISCARDED, amount=seconds)
        counts.add(Tally.DISCARDED, amount=seconds, hour=hour)
        for premise in {premise for premise, _, _ in details[id_].changes}:
            counts.add(Tally.PREMISES, premise, hour=hour)


def _entries(unit: SqlUnit, sheet: Sheet) -> int:
    batch = _NEW_ENTRIES.limit(BATCH).with_for_update(skip_locked=True)
    if not (ids := unit.connection.scalars(batch).all()):
        return 0
    rows, listings = unit.connection.execute(ENTRIES.where(jobs.c.id.in_(ids))).all(), []
    for row in rows:
        scopes = scopes_in(row.scopes)
        if row.finished_at is not None:
            _count_ending(sheet.of(row.task, scopes), row)
        if lane := lanes.lane_of(row):
            at = lanes.time_of(row)
            listings.append(
                Listing(str(row.id), lane.value, row.task, at, row.subject, tuple(scopes))
            )
    lanes.forget(unit, [str(row.id) for row in rows if row.observed])
    lanes.add(unit, listings)
    return _mark(unit, jobs, rows, sa.text(schema.ENTRY_STAGE))


def _count_ending(counts: Counts, entry: sa.Row[Any]) -> None:
    counts.add(Tally.ENTRIES, entry.outcome)
    if entry.decision_id is None:
        counts.add(Tally.OUTCOMES, entry.outcome, hour=hour_of(entry.finished_at))
    if entry.kind == "message" and entry.outcome == Outcome.SKIPPED:
        counts.add(Tally.SUPPRESSIONS)
    if entry.outcome == Outcome.FAILED and entry.attempts >= entry.attempts_allowed:
        counts.add(Tally.EXHAUSTIONS)
    if entry.attempts and entry.outcome not in (Outcome.CANCELLED, Outcome.MISSED):
        counts.measure(Tally.ATTEMPTS, entry.attempts)
        counts.measure(Tally.LATENCY, entry.finished_at - entry.due_at)


def _events(unit: SqlUnit, sheet: Sheet) -> int:
    if not (rows := unit.connection.execute(_NEW_EVENTS.limit(BATCH)).all()):
        return 0
    query = sa.select(jobs.c.id, jobs.c.task, jobs.c.scopes, jobs.c.finished_at)
    found = unit.connection.execute(query.where(jobs.c.id.in_({row.job_id for row in rows})))
    entries = {entry.id: entry for entry in found}
    for row in rows:
        if entry := entries.get(row.job_id):
            counts = sheet.of(entry.task, scopes_in(entry.scopes))
            if row.kind == "recovered":
                counts.add(Tally.RECOVERIES)
            elif row.kind == "fault" and row.at != entry.finished_at:
                counts.add(Tally.RETRIES)
    lanes.move(unit, [str(r.job_id) for r in rows if r.kind == "recomputed"], Lane.RECOMPUTED)
    return _mark(unit, job_events, rows, True)


def _mark(unit: SqlUnit, table: sa.Table, rows: Sequence[sa.Row[Any]], seen: object) -> int:
    if ids := [row[0] for row in rows]:
        marked = table.update().where(bulk.among(unit, table.c.id, ids))
        unit.connection.execute(marked.values(observed=seen))
    return len(rows)
