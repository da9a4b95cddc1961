"""Learning which tables a `read` touches on SQLite.

An authorizer tells, but setting one makes SQLite compile all the connection's statements again.
So it is set only for a statement that has not been seen before.
"""

import sqlite3
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

from ifcurrent.backends.lending import LentConnection
from ifcurrent.guard.runtime import Runtime

Known: TypeAlias = dict[Hashable, set[str]]
"""The tables that each statement reads."""

MAX_KNOWN = 1000


class Audit:
    def __init__(self, connection: LentConnection, runtime: Runtime, known: Known) -> None:
        self.tables: set[str] = set()
        self._connection = connection
        self._runtime = runtime
        self._known = known
        self._new: Known = {}
        self._compiling: set[str] = set()

    @contextmanager
    def running(self) -> Iterator[None]:
        self._connection.onlooker = self._starting
        try:
            yield
        finally:
            self._connection.onlooker = None
            if self._new and not self._connection.invalidated:
                self._set_authorizer(None)
        self.tables.update(*self._new.values())
        self._new.pop(None, None)
        if len(self._known) > MAX_KNOWN:
            self._known.clear()
        self._known.update(self._new)

    def _starting(self, statement: Any) -> None:
        shape = _shape(statement)
        if (tables := self._known.get(shape)) is not None:
            self._compiling = set()
            self.tables |= tables
        else:
            self._compiling = self._new.setdefault(shape, set())
            self._set_authorizer(self._note)

    def _set_authorizer(self, authorizer: object) -> None:
        driver: Any = self._connection.connection.driver_connection
        self._runtime.resolve(driver.set_authorizer(authorizer))

    def _note(self, action: int, table: str | None, *_: object) -> int:
        if action == sqlite3.SQLITE_READ and table:
            self._compiling.add(table.lower())
        return sqlite3.SQLITE_OK


def _shape(statement: Any) -> Hashable:
    """A statement without its values, as SQLAlchemy's own cache knows it; None if it does not."""
    if isinstance(statement, str):
        return statement
    cached_as = getattr(statement, "_generate_cache_key", lambda: None)()
    return cached_as.key if cached_as else None
