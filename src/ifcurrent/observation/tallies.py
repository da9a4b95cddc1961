"""Running totals. They outlast the rows they counted, and cost the same to read at any size."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, TypeAlias

import msgspec
import sqlalchemy as sa

from ifcurrent.backends.schema import tallies
from ifcurrent.backends.unit import SqlUnit
from ifcurrent.observation import bulk
from ifcurrent.observation.audience import (
    EVERYONE,
    Audience,
    digest,
    indexable,
    name_of,
    scopes_in,
)

ALL_TIME = 0
HOURS_KEPT = 35 * 24
SUM = "sum"
"""The label under which a histogram keeps the sum of its values."""


class Tally(StrEnum):
    DECISIONS = "decisions"
    ENTRIES = "entries"
    DISCARDED = "discarded"
    RETRIES = "retries"
    SUPPRESSIONS = "suppressions"
    EXHAUSTIONS = "exhaustions"
    RECOVERIES = "recoveries"
    GATE = "gate"
    ATTEMPTS = "attempts"
    LATENCY = "latency"
    OUTCOMES = "outcomes"
    PREMISES = "premises"


BUCKETS: dict[Tally, Sequence[float]] = {
    Tally.GATE: (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, float("inf")),
    Tally.ATTEMPTS: (1, 2, 3, 5, 10, float("inf")),
    Tally.LATENCY: (0.1, 0.5, 1, 5, 15, 60, 300, 900, 3600, float("inf")),
}

_ADD = """ON CONFLICT (scope, hour, task, name, label, scopes_digest)
    DO UPDATE SET amount = ifcurrent_tallies.amount + excluded.amount"""

Key: TypeAlias = tuple[int, str, str, str]
"""Hour, task, name and label."""


@dataclass
class Counts:
    """What one batch adds for one task in one set of scopes."""

    amounts: dict[tuple[int, Tally, str], float] = field(default_factory=lambda: defaultdict(float))

    def add(self, name: Tally, label: str = "", amount: float = 1, hour: int = ALL_TIME) -> None:
        if amount > 0:
            self.amounts[hour, name, label] += amount

    def measure(self, name: Tally, value: float, times: int = 1) -> None:
        bounds = BUCKETS[name]
        self.add(name, str(bounds[bisect_left(bounds, value)]), times)
        self.add(name, SUM, value * times)


class Sheet:
    """All that one batch adds."""

    def __init__(self) -> None:
        self._counts: dict[tuple[str, tuple[str, ...]], Counts] = defaultdict(Counts)

    def of(self, task: str, scopes: Sequence[str]) -> Counts:
        return self._counts[task, tuple(scopes)]

    def save(self, unit: SqlUnit) -> None:
        merged: dict[tuple[Any, ...], float] = defaultdict(float)
        for (task, scopes), counts in self._counts.items():
            files = list(_files(sorted(scopes)))
            for (hour, name, label), amount in counts.amounts.items():
                what = hour, indexable(task), name.value, indexable(label)
                for file in files:
                    merged[file + what] += amount
        names = ("scope", "scopes_digest", "scopes", "hour", "task", "name", "label", "amount")
        bulk.insert(unit, tallies, names, [(*key, sum_) for key, sum_ in merged.items()], _ADD)


def _files(scopes: Sequence[str]) -> Iterator[tuple[str, str, str]]:
    """One key of each scope's name will do: whoever may see the count holds one of those."""
    yield EVERYONE, "", "[]"
    spelt = msgspec.json.encode(scopes).decode()
    for scope in {name_of(scope): scope for scope in scopes}.values():
        yield indexable(scope), digest(spelt), spelt


def hour_of(moment: float) -> int:
    return int(moment // 3600)


def read(unit: SqlUnit, audience: Audience, hours: tuple[int, int]) -> dict[Key, float]:
    """Sum what the audience may see, from the first hour to the last."""
    c = tallies.c
    query = sa.select(c.hour, c.task, c.name, c.label, c.scopes, c.amount)
    query = query.where(c.scope.in_(audience.files), c.hour.between(*hours))
    sums: dict[Key, float] = defaultdict(float)
    # A count with two of the audience's scopes is filed under both.
    for hour, task, name, label, scopes, amount in unit.connection.execute(query.distinct()):
        if audience.sees(scopes_in(scopes)):
            sums[hour, task, name, label] += amount
    return sums


def forget_oldest_hour(unit: SqlUnit) -> int:
    hourly = tallies.c.hour > sa.literal_column(str(ALL_TIME))
    oldest = unit.connection.scalar(sa.select(sa.func.min(tallies.c.hour)).where(hourly))
    if oldest is None or oldest >= hour_of(unit.now) - HOURS_KEPT:
        return 0
    delete = tallies.delete().where(hourly, tallies.c.hour == oldest)
    return int(unit.connection.execute(delete).rowcount)
