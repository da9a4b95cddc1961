"""One SQL transaction, and the `tx` through which hooks see it."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NoReturn

import sqlalchemy as sa
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine
from sqlalchemy.orm import Session

from ifcurrent.backends.dialect import Dialect, Fault
from ifcurrent.backends.records import from_record, to_record
from ifcurrent.backends.schema import decisions
from ifcurrent.backends.scope import Cover, covers_of, scope_keys
from ifcurrent.guard.decision import Decision
from ifcurrent.guard.errors import SetupError, TaskError
from ifcurrent.guard.runtime import Runtime
from ifcurrent.guard.task import Task, Work

# On a conflict with a transaction still in flight this waits for it, and so learns who won.
_RESERVE = sa.text(
    "INSERT INTO ifcurrent_decisions (id, task, subject, key, job_id, outcome, code, detail, "
    "pinned_at, decided_at, keep_until) VALUES (:id, :task, :subject, :key, :job_id, :outcome, "
    ":code, :detail, :pinned_at, :decided_at, :keep_until) ON CONFLICT DO NOTHING"
).execution_options(preserve_rowcount=True)
_SAME_TICKET = sa.select(decisions).where(decisions.c.id == sa.bindparam("id"))
_SAME_KEY = sa.select(decisions).where(
    decisions.c.key == sa.bindparam("key"), decisions.c.outcome == sa.literal_column("'APPLIED'")
)


@dataclass(frozen=True)
class Handle:
    """What the user handed to the store."""

    engine: sa.Engine
    async_engine: AsyncEngine | None = None
    sessions: Callable[..., Any] | None = None
    owned: bool = False


def _refuse_to_end(*_: object) -> NoReturn:
    raise TaskError(
        "The store ends its own transaction: remove the call to tx.commit(), tx.rollback() or "
        "tx.close(). To refuse a result from apply, raise ifcurrent.Stale(code)."
    )


class _WriteAttempt(Exception):
    pass


class LentConnection(sa.Connection):
    """A connection that a hook can use but not commit, and not write to while it is reading."""

    reading = False
    commit = rollback = _refuse_to_end

    def execute(self, statement: Any, *arguments: Any, **options: Any) -> Any:
        if self.reading and getattr(statement, "is_dml", False):
            raise _WriteAttempt
        return self._only_read(super().execute(statement, *arguments, **options))

    def exec_driver_sql(self, *arguments: Any, **options: Any) -> Any:
        return self._only_read(super().exec_driver_sql(*arguments, **options))

    def _only_read(self, result: Any) -> Any:
        if self.reading and not result.returns_rows and result.rowcount > 0:
            raise _WriteAttempt
        return result


class SqlUnit:
    def __init__(
        self,
        connection: LentConnection,
        now: float,
        handle: Handle,
        dialect: Dialect,
        runtime: Runtime,
    ) -> None:
        self.connection = connection
        self.now = now
        self._transaction = connection.get_transaction() or connection.begin()
        self._handle = handle
        self._dialect = dialect
        self._runtime = runtime
        self._session: Session | None = None
        self._lent = False

    def reserve(self, decision: Decision, keep_until: float) -> Decision | None:
        execute = self.connection.execute
        while not execute(_RESERVE, to_record(decision, keep_until)).rowcount:
            for query in (_SAME_TICKET, _SAME_KEY):
                if row := execute(query, {"id": decision.id, "key": decision.key}).first():
                    return from_record(row._mapping)
        return None

    def shut_out_writers(self, task: Task) -> None:
        if keys := scope_keys(task.scopes()):
            self._dialect.gate(self.connection, keys)

    def read(self, task: Work) -> Any:
        covers = covers_of(scope_keys(task.scopes())) if isinstance(task, Task) else []
        if covers:
            self.require_triggers(covers)
        with self._dialect.reading(self.connection, covers) as uncovered:
            facts = self._read(task)
        if uncovered:
            _require_unguarded(task, uncovered)
        return facts

    def call(self, hook: Callable[..., Any], *arguments: Any) -> Any:
        wants_async = self._handle.async_engine and inspect.iscoroutinefunction(hook)
        returned = self._runtime.resolve(hook(self.lend(asynchronous=wants_async), *arguments))
        if self._session and not self.connection.reading:
            self._session.flush()
        return returned

    def lend(self, *, asynchronous: object) -> Any:
        """Return the `tx` for user code: a connection or session, sync or async."""
        self._lent = True
        tx = self._tx
        return tx if asynchronous else self._session or self.connection

    def require_intact(self) -> None:
        """Make sure that a COMMIT now would commit what the hooks wrote, and all of it."""
        if not self._lent:
            return
        if not self._transaction.is_active:
            raise TaskError("A hook ended the store's transaction, or hid the error that did.")
        if self._session:
            self._session.flush()
        self._dialect.require_intact(self.connection)

    def commit(self) -> None:
        if self._session:
            Session.commit(self._session)  # Through the session, so that its listeners run.
        else:
            self._transaction.commit()

    def close(self) -> None:
        if self._session:
            Session.close(self._session)

    def require_triggers(self, covers: list[Cover]) -> None:
        if missing := self._dialect.without_triggers(self.connection, covers):
            raise SetupError(
                f"The triggers of the scope {missing[0].scope!r} are missing or disabled on the "
                f"table {missing[0]}. List the scope in Store(scopes=...) and call store.migrate()."
            )

    @cached_property
    def _tx(self) -> Any:
        handle = self._handle
        bind: Any = self.connection
        if handle.async_engine:
            bind = AsyncConnection(handle.async_engine, self.connection)
        if handle.sessions is None:
            return bind
        tx = handle.sessions(
            bind=bind, join_transaction_mode="control_fully", expire_on_commit=False
        )
        session = self._session = getattr(tx, "sync_session", tx)
        session.connection()
        session.commit = session.rollback = session.close = _refuse_to_end
        return tx

    def _read(self, task: Work) -> Any:
        self.connection.reading = True
        try:
            facts = self.call(task.read)
            if session := self._session:
                if session.new or session.deleted or any(map(session.is_modified, session.dirty)):
                    raise _WriteAttempt
                session.expunge_all()
        except Exception as error:
            if isinstance(error, _WriteAttempt) or self._dialect.fault(error) is Fault.READ_ONLY:
                raise TaskError(
                    f"{task.task_name}.read tried to write or to lock rows, but it is read-only "
                    "and runs more than once. Move the write to apply."
                ) from None
            raise
        finally:
            self.connection.reading = False
        return facts


def _require_unguarded(task: Work, tables: set[str]) -> None:
    def bare(table: Any) -> str:
        name = getattr(getattr(table, "__table__", table), "fullname", table)
        return str(name).replace('"', "").lower()

    listed = getattr(task, "unguarded", ())
    allowed = set(map(bare, listed if isinstance(listed, list | tuple | set) else [listed]))
    allowed |= {name.rpartition(".")[2] for name in allowed}
    if uncovered := sorted(table for table in tables if bare(table) not in allowed):
        raise TaskError(
            f"{task.task_name}.read reads the table {', '.join(uncovered)}, which none of its "
            "scopes covers. Add the table to a scope, or accept a write that lands between the "
            f"recheck and COMMIT by setting unguarded = {uncovered!r} on the task."
        )
