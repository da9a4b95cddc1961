"""What the breakers, the backlog, retention and the leader say, as far as an audience may know."""

from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import sqlalchemy as sa

from ifcurrent.backends.schema import breakers, jobs, ticks
from ifcurrent.backends.unit import SqlUnit
from ifcurrent.jobs.housekeeping import OBSERVATION, RETENTION_TICK
from ifcurrent.jobs.states import State
from ifcurrent.observation.audience import Audience, scopes_in

ACTIVE = [state for state in State if state is not State.DONE]
_FOR_A_WORKER = {State.WAITING, State.PARKED, State.SUSPECT}


@dataclass(frozen=True)
class Thresholds:
    old_backlog: float
    silent_leader: float


class Pending(NamedTuple):
    """Unfinished entries that have these in common."""

    state: State
    task: str
    channel: str | None
    entries: int
    due_at: float


@dataclass(frozen=True)
class Vitals:
    now: float
    thresholds: Thresholds
    pending: list[Pending]
    breakers: dict[str, sa.Row[Any]]
    """The channels whose last delivery failed."""
    ticks: dict[str, sa.Row[Any]]

    @property
    def open_breakers(self) -> list[sa.Row[Any]]:
        return [row for row in self.breakers.values() if row.opened_at is not None]

    @property
    def backlog_age(self) -> float:
        """For how long the oldest entry that is due has waited to be run."""
        due = [group.due_at for group in self.pending if group.state in _FOR_A_WORKER]
        return self.now - min([self.now, *due])

    @property
    def backlog_is_old(self) -> bool:
        return self.backlog_age > self.thresholds.old_backlog

    @property
    def leader(self) -> sa.Row[Any] | None:
        return self.ticks.get(OBSERVATION)

    @property
    def leader_silence(self) -> float | None:
        """Seconds since a worker last ran the observation tick, or None if none ever has."""
        heard_at = self.leader.succeeded_at if self.leader else None
        return None if heard_at is None else max(0.0, self.now - heard_at)

    @property
    def leader_is_silent(self) -> bool:
        if self.leader_silence is None:
            return not (self.leader and self.leader.lease_until > self.now)
        return self.leader_silence > self.thresholds.silent_leader

    @property
    def retention(self) -> sa.Row[Any] | None:
        return self.ticks.get(RETENTION_TICK)

    def parked_on(self, channel: str) -> int:
        return sum(group.entries for group in self.pending if group.channel == channel)


def read(unit: SqlUnit, audience: Audience, thresholds: Thresholds) -> Vitals:
    execute, limited = unit.connection.execute, audience.scopes is not None
    pending = [
        Pending(State(state), task, channel, entries, due_at)
        for state, task, channel, entries, due_at, *scopes in execute(_pending(limited))
        if not limited or audience.sees(scopes_in(scopes[0]))
    ]
    # A channel may be one tenant's own, so a limited audience hears only of those that hold it up.
    ours = {group.channel for group in pending}
    found = execute(sa.select(breakers).order_by(breakers.c.channel))
    troubled = {row.channel: row for row in found if not limited or row.channel in ours}
    ticking = {row.name: row for row in execute(sa.select(ticks).order_by(ticks.c.name))}
    return Vitals(unit.now, thresholds, pending, troubled, ticking)


@cache
def _pending(by_scopes: bool) -> sa.CompoundSelect[Any]:
    def of(state: State) -> Any:
        # For the one state that is often large, name only what its index holds.
        channel: list[Any] = [] if state is State.WAITING else [jobs.c.parked_on]
        scopes = [jobs.c.scopes] if by_scopes else []
        query: Any = sa.select(
            sa.literal_column(f"'{state.value}'"),
            jobs.c.task,
            *(channel or [sa.null()]),
            sa.func.count(),
            sa.func.min(jobs.c.due_at),
            *scopes,
        )
        return query.where(state.rows).group_by(jobs.c.task, *channel, *scopes)

    return sa.union_all(*map(of, ACTIVE))
