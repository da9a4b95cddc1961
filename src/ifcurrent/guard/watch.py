"""Telling a long computation that it has gone stale. This only saves work; it decides nothing."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Generic, Self, TypeVar

from ifcurrent.guard.runtime import Runtime, Signal, join

Finding = TypeVar("Finding")

SHORTEST_PAUSE = 0.2
LONGEST_PAUSE = 5.0

log = logging.getLogger("ifcurrent")


class Watch(Generic[Finding]):
    """Once started, polls `look` until it finds something, and then sets `alarm`."""

    def __init__(self, runtime: Runtime, look: Callable[[], Finding | None], alarm: Signal) -> None:
        self.finding: Finding | None = None
        self._runtime = runtime
        self._spawn = runtime.spawner()
        self._look = look
        self._alarm = alarm
        self._ended = False
        self._starting = threading.Lock()
        self._polling: tuple[Future[None], Signal] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        with self._starting:
            self._ended = True
        if kind:
            self._alarm.set()  # An abandoned computation may still be running in its thread.
        if self._polling:
            polling, over = self._polling
            over.set()
            if not kind:
                join(self._runtime, polling)

    def start(self) -> None:
        with self._starting:
            if not (self._polling or self._ended):
                over = Signal()
                self._polling = self._spawn(lambda: self._poll(over)), over

    def _poll(self, over: Signal) -> None:
        began, pause = time.monotonic(), SHORTEST_PAUSE
        while not self._runtime.wait(over, pause):
            looked = time.monotonic()
            try:
                finding = self._look()
            except Exception as error:
                log.debug("An early check failed with %s", type(error).__name__)
                finding = None
            if finding and not self._ended:
                self.finding = finding
                self._alarm.set()
                return
            now = time.monotonic()
            # Look less often as the work goes on, and for at most a tenth of the time.
            pause = max(SHORTEST_PAUSE, min((now - began) / 10, LONGEST_PAUSE), (now - looked) * 9)
