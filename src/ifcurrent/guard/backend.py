"""All that the protocol asks of a database."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Protocol, TypeVar

from ifcurrent.guard.decision import Decision, Outcome
from ifcurrent.guard.task import Task, Work

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class Selection:
    """Which decisions to list, newest first."""

    task: str | None = None
    outcome: Outcome | None = None
    key: str | None = None
    job_id: int | None = None
    since: datetime | None = None
    before: Decision | datetime | None = None
    limit: int


class Unit(Protocol):
    """One open transaction."""

    @property
    def now(self) -> float:
        """The database's time, in seconds since the epoch."""

    def reserve(self, decision: Decision, keep_until: float) -> Decision | None:
        """Record `decision` with this transaction, or return the one that came first.

        That is the decision on the same ticket or, failing that, the applied one with the
        same key. Two transactions can never both succeed for one ticket or one applied key.
        """

    def applied_with(self, key: str) -> Decision | None:
        """The decision that applied with this key."""

    def shut_out_writers(self, task: Task) -> None:
        """From now until the end, let nobody else commit a change to the task's scopes."""

    def read(self, task: Work) -> Any:
        """Call the task's `read`, refusing any write."""

    def call(self, hook: Callable[..., Any], *arguments: Any) -> Any:
        """Call a hook with this transaction as its `tx`."""


class Backend(Protocol):
    def now(self) -> float:
        """The database's time as last seen, moved on by the local clock."""

    def snapshot(self, body: Callable[[Unit], T]) -> T:
        """Run `body` on one read-only snapshot."""

    def commit(self, body: Callable[[Unit], T], *, gated: bool) -> T:
        """Run `body` in a transaction, again from the start after any passing fault.

        With `gated`, the caller needs no isolation beyond `shut_out_writers` and `reserve`.
        """

    def decisions(self, selection: Selection) -> list[Decision]: ...

    def migrate(self) -> None: ...

    def prune(self, limit: int) -> int:
        """Delete up to `limit` records that nothing needs any more, and say how many."""

    def close(self) -> None:
        """Close the connections, if it was this backend that opened the pool."""
