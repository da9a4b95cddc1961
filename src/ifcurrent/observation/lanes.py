"""The action queue's index. Each item is in one lane, and a lane is one range of an index."""

from collections.abc import Iterable, Sequence
from enum import StrEnum
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec
import sqlalchemy as sa

from ifcurrent.backends.schema import items, jobs
from ifcurrent.backends.unit import SqlUnit
from ifcurrent.observation import bulk, provenance
from ifcurrent.observation.audience import EVERYONE, indexable


class Lane(StrEnum):
    APPLIED = "APPLIED"
    SKIPPED = "SKIPPED"
    STALE_REJECTED = "STALE_REJECTED"
    RETRYABLE = "RETRYABLE"
    FAILED = "FAILED"
    CANCELLED = "CANCELLED"
    MISSED = "MISSED"
    # Apart from tasks, because a silent leader moves all of them to review at once.
    RETRYABLE_MESSAGE = "RETRYABLE message"
    FAILED_MESSAGE = "FAILED message"
    PARKED = "parked"
    UNPROVEN = "unproven"
    # The ways to leave the queue.
    SETTLED = "settled"
    RECOMPUTED = "recomputed"
    DISMISSED = "dismissed"


CLOSED = {Lane.SETTLED, Lane.RECOMPUTED, Lane.DISMISSED}
_UNSETTLED = [
    Lane.STALE_REJECTED,
    Lane.FAILED,
    Lane.FAILED_MESSAGE,
    Lane.CANCELLED,
    Lane.MISSED,
    Lane.UNPROVEN,
]
DECISION_ID_LENGTH = 32


class Listing(NamedTuple):
    id: str
    """A ledger entry's id in digits, or the id of a decision made outside the ledger."""
    lane: str
    task: str
    at: float
    subject: str
    scopes: tuple[str, ...]


def lane_of(entry: sa.Row[Any]) -> Lane | None:
    """Place a ledger entry, unless nothing has become of it yet."""
    if entry.state == Lane.PARKED:
        return Lane.PARKED
    if entry.outcome is None:
        return None
    if entry.recomputed_as:
        return Lane.RECOMPUTED
    if provenance.lacks_decision(entry) or provenance.mismatch(entry):
        return Lane.UNPROVEN
    if entry.kind == "message" and entry.outcome in (Lane.RETRYABLE, Lane.FAILED):
        return Lane(f"{entry.outcome} message")
    return Lane(entry.outcome)


def time_of(entry: sa.Row[Any]) -> float:
    return float(entry.finished_at or entry.started_at or entry.enqueued_at)


def add(unit: SqlUnit, listings: Sequence[Listing]) -> None:
    rows: list[tuple[Any, ...]] = []
    for id_, lane, task, at, subject, scopes in listings:
        name, spelt, files = _filing(task, scopes)
        rows.append((id_, lane, name, at, EVERYONE, subject, spelt))
        rows += [(id_, lane, name, at, file, None, None) for file in files]
    if rows:
        bulk.insert(unit, items, ("id", "lane", "task", "at", "scope", "subject", "scopes"), rows)
        _settle(unit, {listing.subject for listing in listings})


@lru_cache(maxsize=1024)
def _filing(task: str, scopes: tuple[str, ...]) -> tuple[str, str, frozenset[str]]:
    return indexable(task), msgspec.json.encode(scopes).decode(), frozenset(map(indexable, scopes))


def _first_later(lane: Lane) -> sa.ScalarSelect[Any]:
    later = items.alias("later")
    same = (later.c.subject == items.c.subject, later.c.lane == lane.value)
    query = sa.select(later.c.id).where(*same, later.c.at > items.c.at)
    return query.order_by(later.c.at).limit(1).scalar_subquery()


# The stale rounds of one `run` are one item, the last. An entry is not replaced like that: it
# may hold a result of its own.
_SETTLERS = sa.select(
    items.c.id,
    sa.func.coalesce(
        _first_later(Lane.APPLIED),
        _first_later(Lane.SKIPPED),
        sa.case(
            (sa.func.length(items.c.id) == DECISION_ID_LENGTH, _first_later(Lane.STALE_REJECTED))
        ),
    ),
).where(items.c.lane.in_([lane.value for lane in _UNSETTLED]))
_MOVE = items.update().where(items.c.id == sa.bindparam("item"))


def _settle(unit: SqlUnit, subjects: set[str]) -> None:
    """Compare times, not order of arrival: the run that settles an item may be seen before it."""
    query = _SETTLERS.where(bulk.among(unit, items.c.subject, subjects))
    found = unit.connection.execute(query).all()
    lane = Lane.SETTLED.value
    if moves := [{"item": id_, "lane": lane, "settled_by": by} for id_, by in found if by]:
        unit.connection.execute(_MOVE, moves)


def move(unit: SqlUnit, ids: Iterable[str], lane: Lane) -> None:
    if moves := [{"item": id_, "lane": lane.value} for id_ in ids]:
        unit.connection.execute(_MOVE, moves)


def forget(unit: SqlUnit, ids: Iterable[str]) -> None:
    if listed := list(ids):
        unit.connection.execute(items.delete().where(items.c.id.in_(listed)))


def mark_unproven(unit: SqlUnit) -> None:
    """Move stale entries to review once their decisions have been pruned."""
    stale = Lane.STALE_REJECTED.value
    bereft = sa.select(sa.cast(jobs.c.id, sa.Text)).select_from(provenance.WITH_DECISION)
    bereft = bereft.where(jobs.c.outcome == stale, provenance.COLUMNS[1].is_(None))
    update = items.update().where(items.c.id.in_(bereft), items.c.lane == stale)
    unit.connection.execute(update.values(lane=Lane.UNPROVEN.value))
