"""Outcomes over time, the premises that most often make work stale, and the latest actions."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import sqlalchemy as sa

from ifcurrent.backends.schema import audit
from ifcurrent.console.items import View
from ifcurrent.guard.decision import Outcome
from ifcurrent.observation import tallies
from ifcurrent.observation.audience import scopes_in
from ifcurrent.observation.tallies import Tally

PLOTTED = [
    Outcome.APPLIED,
    Outcome.SKIPPED,
    Outcome.STALE_REJECTED,
    Outcome.FAILED,
    Outcome.MISSED,
    Outcome.CANCELLED,
]
"""From the bottom of a bar to its top."""


class Period(NamedTuple):
    title: str
    bars: int
    hours_each: int


PERIODS = {
    "day": Period("24 hours", 24, 1),
    "week": Period("7 days", 28, 6),
    "month": Period("30 days", 30, 24),
}


@dataclass(frozen=True)
class Overview:
    bars: dict[float, Counter[str]]
    """Outcomes, by the time at which each bar begins."""
    tasks: dict[str, Counter[str]]
    discarded: dict[str, float]
    premises: list[tuple[tuple[str, str], int]]
    """Task and premise, with the number of refusals in which that premise had changed."""

    @property
    def totals(self) -> Counter[str]:
        return sum(self.tasks.values(), Counter())

    @property
    def ceiling(self) -> int:
        """A round number to end the axis on, whose half is whole too."""
        highest = max(2, *(bar.total() for bar in self.bars.values()))
        unit = 10 ** int(math.log10(highest))
        steps = (2, 4, 6, 8, 10) if unit == 1 else (1, 2, 3, 4, 6, 8, 10)
        return int(next(step * unit for step in steps if step * unit >= highest))


def read(view: View, period: Period) -> Overview:
    size, now = period.hours_each, tallies.hour_of(view.unit.now)
    first = (now // size - period.bars + 1) * size
    bars: dict[float, Counter[str]] = {h * 3600.0: Counter() for h in range(first, now + 1, size)}
    tasks: dict[str, Counter[str]] = defaultdict(Counter)
    discarded: dict[str, float] = defaultdict(float)
    premises: Counter[tuple[str, str]] = Counter()
    sums = tallies.read(view.unit, view.audience, (first, now))
    for (hour, task, name, label), amount in sums.items():
        if name == Tally.OUTCOMES:
            bars[hour // size * size * 3600.0][label] += int(amount)
            tasks[task][label] += int(amount)
        elif name == Tally.PREMISES:
            premises[task, label] += int(amount)
        elif name == Tally.DISCARDED:
            discarded[task] += amount
    return Overview(bars, dict(sorted(tasks.items())), dict(discarded), premises.most_common(10))


def activity(view: View, limit: int) -> list[sa.Row[Any]]:
    """The latest actions on items that the operator may see."""

    def newest_first() -> Iterator[sa.Row[Any]]:
        query, before = sa.select(audit).order_by(audit.c.id.desc()).limit(500), 2**62
        while rows := view.unit.connection.execute(query.where(audit.c.id < before)).all():
            yield from rows
            before = rows[-1].id

    seen = (row for row in newest_first() if view.audience.sees(scopes_in(row.scopes)))
    return list(islice(seen, limit))
