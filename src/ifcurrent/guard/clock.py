"""Time as the library keeps it: seconds since the epoch, by the database's clock."""

import time
from datetime import UTC, datetime

skew = 0.0
"""Added to every reading of a clock. Only `ifcurrent.testing` moves it."""


def local() -> float:
    return time.time() + skew


def instant(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def seconds_of(moment: datetime, name: str) -> float:
    if not isinstance(moment, datetime) or moment.utcoffset() is None:
        raise ValueError(f"`{name}` must be a datetime with a time zone, as datetime.now(UTC) is.")
    return moment.timestamp()
