"""A circuit breaker for each channel, shared by all workers. A healthy channel has no row.

While a breaker is open its messages are parked, and use up none of their attempts.
"""

from collections.abc import Sequence

import sqlalchemy as sa

from ifcurrent.backends.schema import breakers, jobs
from ifcurrent.backends.unit import SqlUnit
from ifcurrent.jobs.states import State, announce, unlocked

THRESHOLD = 5
"""Failures in a row that open a breaker."""
COOLDOWN = 30.0
"""Seconds between the single messages that try an open channel."""

OPEN = breakers.c.opened_at.is_not(None)

_LISTED = breakers.c.channel.in_(sa.bindparam("channels", expanding=True))
_FIND = sa.select(breakers.c.channel, breakers.c.opened_at).where(_LISTED)
_FAIL = sa.text("""
    INSERT INTO ifcurrent_breakers AS breaker (channel, failures, code, probe_at)
    VALUES (:channel, 1, :code, :probe_at)
    ON CONFLICT (channel) DO UPDATE SET
        failures = breaker.failures + 1, code = :code, probe_at = :probe_at,
        opened_at = coalesce(breaker.opened_at, CASE WHEN breaker.failures + 1 >= :threshold
                                                     THEN CAST(:now AS DOUBLE PRECISION) END)""")


def troubled(unit: SqlUnit, channels: Sequence[str]) -> dict[str, bool]:
    """Of these channels, those that failed last time, and whether that has opened the breaker."""
    found = unit.connection.execute(_FIND, {"channels": list(channels)})
    return {channel: opened_at is not None for channel, opened_at in found}


def barring(unit: SqlUnit, channels: Sequence[str]) -> str | None:
    """Name an open channel that is not due for a probe. If there is none, take the probe."""
    query = sa.select(breakers.c.channel, breakers.c.probe_at).where(_LISTED, OPEN)
    listed = {"channels": list(channels)}
    found = unit.connection.execute(query.order_by(breakers.c.channel).with_for_update(), listed)
    for channel, probe_at in found.all():
        if probe_at > unit.now:
            return str(channel)
    probing = breakers.update().where(_LISTED, OPEN).values(probe_at=unit.now + COOLDOWN)
    unit.connection.execute(probing, listed)
    return None


def succeed(unit: SqlUnit, channels: Sequence[str]) -> None:
    unit.connection.execute(breakers.delete().where(_LISTED), {"channels": list(channels)})


def fail(unit: SqlUnit, channel: str, code: str, after: float) -> None:
    probe_at = unit.now + max(COOLDOWN, after)
    values = {"channel": channel, "code": code, "probe_at": probe_at, "now": unit.now}
    unit.connection.execute(_FAIL, values | {"threshold": THRESHOLD})


def unpark(unit: SqlUnit) -> int:
    """Release a batch from each channel that has recovered, and one message to probe another."""
    released = 0
    for channel in _parked_channels(unit):
        probe_at = unit.connection.scalar(
            sa.select(breakers.c.probe_at).where(breakers.c.channel == channel, OPEN)
        )
        if probe_at is None or probe_at <= unit.now:
            batch = unlocked(jobs.c.parked_on == channel, limit=1 if probe_at else 2000)
            release = jobs.update().where(batch).values(state=State.WAITING.value, parked_on=None)
            released += unit.connection.execute(release).rowcount
    if released:
        announce(unit)
    return released


def _parked_channels(unit: SqlUnit) -> list[str]:
    """Hop through the index from channel to channel, however long each backlog is."""
    channels = [""]
    following = sa.select(sa.func.min(jobs.c.parked_on))
    while found := unit.connection.scalar(following.where(jobs.c.parked_on > channels[-1])):
        channels.append(found)
    return channels[1:]
