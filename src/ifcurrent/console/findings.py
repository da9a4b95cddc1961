"""What is wrong, in an operator's words, and which runbook deals with it."""

from collections.abc import Iterator
from dataclasses import dataclass

from ifcurrent.backends.postgres import sqlstate
from ifcurrent.console.vitals import SILENT_LEADER, Vitals
from ifcurrent.console.words import duration, plural
from ifcurrent.guard.errors import SetupError
from ifcurrent.jobs.housekeeping import RETENTION_TICK
from ifcurrent.observation.audience import digest

NOTIFICATIONS = "degraded-notifications"
OUTAGE = "database-outage"
ROLLBACK = "roll-back-a-release"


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


def finding_for(error: Exception) -> Finding:
    """A driver's own words are left out: they name hosts, users and sometimes values."""
    cause = getattr(error, "orig", None)
    if isinstance(error, SetupError):
        return Finding("SCHEMA", "database", str(error), ROLLBACK)
    if sqlstate(error) in ("42P01", "42703") or "no such " in str(cause):
        return Finding("SCHEMA", "database", "An ifcurrent table or column is missing.", ROLLBACK)
    text = f"The database cannot be used ({type(cause or error).__name__})."
    return Finding("DATABASE", "database", text, OUTAGE)


def findings_in(seen: Vitals) -> Iterator[Finding]:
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
        elif tick.error and tick.lease_until > seen.now - SILENT_LEADER:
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
        f"of {duration(seen.old_backlog)}."
    )
