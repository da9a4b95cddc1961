"""DOWN means that work cannot be done. Degraded means that it is late, or needs a look."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import sqlalchemy as sa

from ifcurrent.backends import migrations
from ifcurrent.backends.dialect import Mode
from ifcurrent.backends.schema import jobs
from ifcurrent.backends.unit import SqlUnit
from ifcurrent.console import vitals
from ifcurrent.console.database import FAULTS, Database
from ifcurrent.console.vitals import Census, Thresholds, Vitals
from ifcurrent.console.words import duration, plural
from ifcurrent.guard.errors import SetupError
from ifcurrent.guard.runtime import in_thread
from ifcurrent.jobs.housekeeping import RETENTION_TICK
from ifcurrent.observation.audience import Audience, digest

DEADLINE = 1.5

NOTIFICATIONS = "degraded-notifications"
OUTAGE = "database-outage"
ROLLBACK = "roll-back-a-release"


@dataclass(frozen=True)
class Check:
    """An application's own health check.

    `function`, plain or async, returns None if all is well, and otherwise a short reason that
    any operator may read. If it is `critical`, a reason means DOWN, and otherwise degraded.
    """

    name: str
    function: Callable[[], str | Awaitable[str | None] | None]
    critical: bool = False


@dataclass(frozen=True)
class Finding:
    code: str
    about: str
    text: str
    runbook: str | None

    @property
    def id(self) -> str:
        return f"health-{digest(f'{self.code} {self.about}')}"

    def __str__(self) -> str:
        return f"{self.code}: {self.text}"


@dataclass(frozen=True)
class Report:
    down: list[Finding]
    degraded: list[Finding]
    vitals: Vitals | None = None
    """None if the database could not be read."""

    @property
    def status(self) -> str:
        return "DOWN" if self.down else "UP"


@dataclass(frozen=True)
class Health:
    database: Database
    checks: Sequence[Check]
    thresholds: Thresholds
    census: Census

    async def report(
        self, audience: Audience, within: float | None = None, *, claiming: bool = True
    ) -> Report:
        """Ask everything at once, so that the slowest part alone decides how long it takes."""
        seen, refused, *failed = await asyncio.gather(
            self._read(audience, within),
            self._claim(within) if claiming else asyncio.sleep(0),
            *(_run(check, DEADLINE if within is None else within) for check in self.checks),
        )
        down: list[Finding] = []
        degraded: list[Finding] = []
        if isinstance(seen, Vitals):
            down += [refused] if isinstance(refused, Finding) else []
            degraded += findings(seen)
        elif isinstance(seen, Finding):
            down.append(seen)
        for check, finding in zip(self.checks, failed, strict=True):
            if isinstance(finding, Finding):
                (down if check.critical else degraded).append(finding)
        return Report(down, degraded, seen if isinstance(seen, Vitals) else None)

    async def _read(self, audience: Audience, within: float | None) -> Vitals | Finding:
        def read(unit: SqlUnit) -> Vitals:
            migrations.require_current(unit.connection)
            return vitals.read(unit, audience, self.thresholds, vitals.SAMPLE)

        try:
            seen = await self.database.glance(read, within=within)
        except FAULTS as error:
            return finding_for(error)
        return await self.census.complete(seen, audience)

    async def _claim(self, within: float | None) -> Finding | None:
        try:
            await self.database.glance(_claim_nothing, Mode.LATEST, within)
        except FAULTS:
            text = "The ledger cannot be written to: it is read-only, or stays locked."
            return Finding("CLAIMING", "ledger", text, OUTAGE)
        return None


def _claim_nothing(unit: SqlUnit) -> None:
    unit.connection.execute(jobs.update().where(sa.false()).values(fence=jobs.c.fence))


def finding_for(error: Exception) -> Finding:
    """A driver's own words are left out: they name hosts, users and sometimes values."""
    cause = getattr(error, "orig", None)
    if isinstance(error, SetupError):
        return Finding("SCHEMA", "database", str(error), ROLLBACK)
    if getattr(cause, "sqlstate", None) in ("42P01", "42703") or "no such " in str(cause):
        return Finding("SCHEMA", "database", "An ifcurrent table or column is missing.", ROLLBACK)
    text = f"The database cannot be used ({type(cause or error).__name__})."
    return Finding("DATABASE", "database", text, OUTAGE)


async def ask(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call an application's function, plain or async, so that the wait can be abandoned."""
    if inspect.iscoroutinefunction(function):
        return await function(*arguments)
    answer = await asyncio.wrap_future(in_thread(partial(function, *arguments)))
    return await answer if inspect.isawaitable(answer) else answer


async def _run(check: Check, within: float) -> Finding | None:
    try:
        reason = await asyncio.wait_for(ask(check.function), within)
    except Exception as error:
        reason = f"the check failed with {type(error).__name__}"
    return Finding("CHECK", check.name, f"{check.name}: {reason}", None) if reason else None


def findings(seen: Vitals) -> Iterator[Finding]:
    for breaker in seen.open_breakers:
        text = (
            f"The breaker of {breaker.channel} opened {duration(seen.now - breaker.opened_at)} "
            f"ago on {breaker.code}, and holds back "
            f"{plural(seen.parked_on(breaker.channel), 'message')}."
        )
        yield Finding("BREAKER_OPEN", breaker.channel, text, NOTIFICATIONS)
    if seen.backlog_is_old:
        text = f"The oldest entry of the backlog has been due for {duration(seen.backlog_age)}."
        yield Finding("BACKLOG_OLD", "backlog", text, NOTIFICATIONS)
    # An application that only calls `run` has no worker, and needs none.
    if seen.leader_is_silent and (seen.leader or seen.backlog_is_old):
        yield Finding("LEADER_SILENT", "leader", leader_in_words(seen), NOTIFICATIONS)
    for name, tick in seen.ticks.items():
        if tick.error and name == RETENTION_TICK:
            yield Finding("RETENTION_FAILED", "retention", retention_in_words(seen), NOTIFICATIONS)
        # A tick that a release has dropped keeps its last error, but has no leader.
        elif tick.error and tick.lease_until > seen.now - seen.thresholds.silent_leader:
            text = f"The tick {name} failed with {tick.error}."
            yield Finding("TICK_FAILED", name, text, NOTIFICATIONS)


def leader_in_words(seen: Vitals) -> str:
    if seen.leader_silence is None:
        return "No leader has reported yet." + " Start a worker." * seen.leader_is_silent
    if seen.leader_is_silent:
        return f"The leader has been silent for {duration(seen.leader_silence)}. Start a worker."
    return f"The leader reported {duration(seen.leader_silence)} ago."


def retention_in_words(seen: Vitals) -> str:
    tick = seen.retention
    if tick and tick.error:
        return f"Retention failed {duration(seen.now - tick.failed_at)} ago with {tick.error}."
    if tick and tick.succeeded_at:
        return f"Retention last ran {duration(seen.now - tick.succeeded_at)} ago."
    return "Retention has not run yet."


def backlog_in_words(seen: Vitals) -> str:
    if not seen.backlog_age:
        return "Nothing that is due is waiting."
    verdict = "over" if seen.backlog_is_old else "within"
    return (
        f"The oldest entry has been due for {duration(seen.backlog_age)}, {verdict} the limit "
        f"of {duration(seen.thresholds.old_backlog)}."
    )
