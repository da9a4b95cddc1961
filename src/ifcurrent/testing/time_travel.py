"""Moving the library's clock."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from ifcurrent.guard import clock


@contextmanager
def advance(by: timedelta | float) -> Iterator[None]:
    """Inside this block every store in the process finds the time later by so much (or seconds).

    That moves ticket expiry, due times, deadlines, leases and retention, but not `datetime.now`.
    """
    before = clock.skew
    clock.skew += by.total_seconds() if isinstance(by, timedelta) else by
    try:
        yield
    finally:
        clock.skew = before
