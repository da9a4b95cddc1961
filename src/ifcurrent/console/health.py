"""DOWN means that work cannot be done. Degraded means that it is late, or needs a look."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Sequence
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
from ifcurrent.console.findings import OUTAGE, Finding, finding_for, findings_in
from ifcurrent.console.vitals import Census, Vitals
from ifcurrent.guard.runtime import in_thread
from ifcurrent.observation.audience import Audience

DEADLINE = 1.5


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
    old_backlog: float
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
            degraded += findings_in(seen)
        elif isinstance(seen, Finding):
            down.append(seen)
        for check, finding in zip(self.checks, failed, strict=True):
            if isinstance(finding, Finding):
                (down if check.critical else degraded).append(finding)
        return Report(down, degraded, seen if isinstance(seen, Vitals) else None)

    async def _read(self, audience: Audience, within: float | None) -> Vitals | Finding:
        def read(unit: SqlUnit) -> Vitals:
            migrations.require_current(unit.connection)
            return vitals.read(unit, audience, self.old_backlog, vitals.SAMPLE)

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
