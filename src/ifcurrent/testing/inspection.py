"""Looking at a database from outside a paused task."""

from collections import Counter
from typing import Any

import sqlalchemy as sa

from ifcurrent.backends.dialect import Mode, quoted
from ifcurrent.backends.sql import SqlBackend
from ifcurrent.backends.unit import SqlUnit

# A refusal is recorded, and a job's row says how it ended. Only a new job is a write.
_BOOKKEEPING = "ifcurrent_"

_WAITING = sa.text("""
    SELECT count(*) FROM pg_stat_activity
    WHERE datname = current_database() AND cardinality(pg_blocking_pids(pid)) > 0""")


def contents(backend: SqlBackend) -> dict[str, Counter[Any]]:
    """Read every row of every table in the default schema."""

    def read(unit: SqlUnit) -> dict[str, Counter[Any]]:
        found = {}
        for table in sa.inspect(unit.connection).get_table_names():
            if table == "ifcurrent_jobs" or not table.startswith(_BOOKKEEPING):
                columns = "id" if table == "ifcurrent_jobs" else "*"
                rows = unit.connection.exec_driver_sql(
                    f"SELECT {columns} FROM {quoted(table)}",
                    execution_options={"no_parameters": True},
                )
                found[table] = Counter(repr(tuple(map(_comparable, row))) for row in rows)
        return found

    return backend.snapshot(read)


def waiting_writers(backend: SqlBackend) -> int:
    """Count the PostgreSQL sessions that are waiting for a lock."""
    return int(backend.run(lambda unit: unit.connection.scalar(_WAITING), Mode.SNAPSHOT))


def _comparable(value: object) -> object:
    return bytes(value) if isinstance(value, memoryview) else value
