"""The store: the library's front door. `AsyncStore` awaits these same methods."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, ClassVar, Generic, TypeVar

from ifcurrent.backends.connect import connect
from ifcurrent.backends.scope import Scope, ScopeKey, scope_keys
from ifcurrent.backends.sql import SqlBackend
from ifcurrent.guard.backend import Selection
from ifcurrent.guard.decision import Change, Decision, Outcome
from ifcurrent.guard.errors import SetupError
from ifcurrent.guard.protocol import Guard
from ifcurrent.guard.runtime import Awaiting, Blocking
from ifcurrent.guard.task import Facts, Result, Task
from ifcurrent.guard.ticket import Ticket, arguments_of

T = TypeVar("T")


@dataclass(frozen=True)
class Pin(Generic[Facts]):
    """What `read` returned, and the ticket that proves it at commit."""

    facts: Facts = field(repr=False)
    ticket: str


class Store:
    """Guards tasks on one database: a URL, an Engine or a sessionmaker.

    `deps` reaches every `compute` as `attempt.deps`. A transaction that meets contention or a
    lost connection is tried again for `patience` seconds. PostgreSQL ends a commit that sends
    nothing for `freeze_timeout` seconds, so that a frozen process cannot keep writers waiting.
    """

    _asynchronous: ClassVar[bool] = False

    def __init__(
        self,
        database: Any,
        *,
        scopes: Sequence[Scope] = (),
        deps: Any = None,
        patience: float = 10.0,
        freeze_timeout: float = 5.0,
    ) -> None:
        names = {scope.name.lower() for scope in scopes if isinstance(scope, Scope)}
        if len(names) < len(scopes):
            raise SetupError("`scopes` takes ifcurrent.Scope objects, each with its own name.")
        if not (patience >= 0 and 0.001 <= freeze_timeout <= 86400):
            raise ValueError("`patience` and `freeze_timeout` are positive numbers of seconds.")
        runtime = Awaiting() if self._asynchronous else Blocking()
        handle = connect(database, asynchronous=self._asynchronous)
        self._sql = SqlBackend(handle, runtime, scopes, patience, freeze_timeout)
        self._guard = Guard(self._sql, runtime, deps)

    def migrate(self) -> None:
        """Create or upgrade the ifcurrent_* tables and the scopes' triggers. Safe to repeat."""
        self._guard.backend.migrate()

    def ddl(self, *, remove: bool = False) -> list[str]:
        """Return the statements that install, or remove, the scopes' triggers. Runs nothing."""
        return self._sql.ddl(remove=remove)

    def run(self, task: Task, *, key: str | None = None) -> Decision:
        """Pin, compute and commit; while that is stale, again, up to `task.recomputes` times."""
        arguments_of(task)
        return self._guard.run(task, key, task.recomputes)

    def pin(self, task: Task[Facts, Any], key: str | None = None) -> Pin[Facts]:
        """Read the task's premises. Of all tickets with one `key`, at most one applies."""
        arguments_of(task)
        facts, ticket = self._guard.pin(task, key)
        return Pin(facts, ticket.spell())

    def check(self, task: Task, ticket: str) -> list[Change]:
        """Say what has changed so far. This is advice: only `commit` decides.

        If the ticket has expired or `read` now skips, the one change names the premise "*".
        """
        refusal = self._guard.check(task, Ticket.parse(ticket).bound_to(task))
        return refusal.changes or [Change("*", "changed")] if refusal else []

    def commit(self, task: Task[Any, Result], ticket: str, result: Result) -> Decision:
        """Apply the result if its premises are still current. A ticket is decided only once."""
        return self._guard.commit(task, Ticket.parse(ticket).bound_to(task), result)

    def decisions(
        self,
        *,
        task: type[Task] | str | None = None,
        outcome: Outcome | str | None = None,
        key: str | None = None,
        job_id: int | None = None,
        since: datetime | None = None,
        before: Decision | datetime | None = None,
        limit: int = 100,
    ) -> list[Decision]:
        """List the record, newest first. For the next page, pass the last one as `before`."""
        if not (isinstance(limit, int) and 0 <= limit < 2**31):
            raise ValueError("`limit` must be a whole number that is not negative.")
        selection = Selection(
            task=task if task is None or isinstance(task, str) else task.task_name,
            outcome=None if outcome is None else Outcome(outcome),
            key=key,
            job_id=job_id,
            since=since,
            before=before,
            limit=limit,
        )
        return self._guard.backend.decisions(selection)

    @contextmanager
    def transaction(self, *scopes: ScopeKey | Scope) -> Iterator[Any]:
        """Yield a `tx` that has these scopes to itself. Raises `Busy` if it cannot get them."""
        with self._sql.transaction(scope_keys(scopes)) as unit:
            yield unit.lend(asynchronous=self._asynchronous)

    def transact(self, function: Callable[[Any], T], *scopes: ScopeKey | Scope) -> T:
        """Call `function(tx)` with these scopes to itself, again from the start if it must yield.

        This is the place for an application's own check-then-write.
        """
        return self._sql.transact(function, scope_keys(scopes))

    def prune(self) -> None:
        """Delete decisions whose tickets have expired. A running worker does this by itself."""
        while self._guard.backend.prune(1000) >= 1000:
            pass

    def close(self) -> None:
        """Close the connections of a store that was made from a URL."""
        self._guard.backend.close()
