"""What the console calls things."""

from typing import NamedTuple

from ifcurrent.guard.decision import Outcome


class Group(NamedTuple):
    title: str
    meaning: str
    icon: str


GROUPS = {
    Outcome.DEGRADED_REVIEW: Group(
        "Review", "Health is degraded, or evidence is missing. Follow the runbook.", "review"
    ),
    Outcome.STALE_REJECTED: Group(
        "Recompute", "The data changed first, so nothing was written. It is never retried.", "stale"
    ),
    Outcome.FAILED: Group(
        "Fix, then run again", "A permanent error, or no attempts were left.", "failed"
    ),
    Outcome.RETRYABLE: Group(
        "Wait, or retry now", "A passing fault. The next attempt is scheduled.", "retry"
    ),
    Outcome.MISSED: Group(
        "Missed", "The deadline passed. Ask for it anew if it is still wanted.", "missed"
    ),
    Outcome.CANCELLED: Group(
        "Cancelled", "Withdrawn or rejected. Ask for it anew if it is still wanted.", "cancelled"
    ),
    Outcome.APPLIED: Group(
        "Read the record", "Written while still current, or sent. Nothing to do.", "applied"
    ),
    Outcome.SKIPPED: Group("Skipped", "There was nothing to do, or to send.", "skipped"),
}
"""In the order of the queue: the most pressing first."""

_UNITS = [(2 * 86400, 86400, "d"), (2 * 3600, 3600, "h"), (120, 60, "min"), (10, 1, "s")]


def duration(seconds: float) -> str:
    for least, size, unit in _UNITS:
        if seconds >= least:
            return f"{seconds / size:,.0f} {unit}"
    return f"{seconds:.1f} s" if seconds >= 1 else f"{max(seconds, 0) * 1000:.0f} ms"


def plural(count: float, noun: str, nouns: str | None = None) -> str:
    return f"{count:,.0f} {noun if count == 1 else nouns or noun + 's'}"
