"""What the guard's benchmarks share: taking turns, and a real PostgreSQL."""

import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2]))

from tests.support.postgres import Postgres

__all__ = ["Postgres", "compare", "timed"]


def timed(work: Callable[[], object], times: int = 1) -> Callable[[], float]:
    """Make a side for `compare` that measures the seconds for one call of `work`."""

    def side() -> float:
        began = time.perf_counter()
        for _ in range(times):
            work()
        return (time.perf_counter() - began) / times

    return side


def compare(ours: Callable[[], float], theirs: Callable[[], float], rounds: int):
    """Return the median of each side and of their ratio. They take turns, so noise hits both."""
    ours(), theirs()
    pairs = [(ours(), theirs()) if turn % 2 else (theirs(), ours())[::-1] for turn in range(rounds)]
    ratio = statistics.median(mine / other for mine, other in pairs)
    return (*map(statistics.median, zip(*pairs, strict=True)), ratio)
