"""Inserting thousands of rows, several times faster than with bound parameters for each."""

from collections.abc import Sequence
from typing import Any

import msgspec
import sqlalchemy as sa

from ifcurrent.backends.unit import SqlUnit


def insert(
    unit: SqlUnit,
    table: sa.Table,
    names: Sequence[str],
    rows: list[tuple[Any, ...]],
    on_conflict: str = "",
) -> None:
    if not rows:
        return
    connection, into = unit.connection, f"INSERT INTO {table.name} ({', '.join(names)})"
    if connection.dialect.name == "sqlite":
        marks = ", ".join("?" * len(names))
        connection.exec_driver_sql(f"{into} VALUES ({marks}) {on_conflict}", rows)
        return
    types = [table.c[name].type.compile(connection.dialect) for name in names]
    fields = ", ".join(f"CAST(r ->> {n} AS {type_})" for n, type_ in enumerate(types))
    source = f"SELECT {fields} FROM jsonb_array_elements(CAST(CAST(:rows AS text) AS jsonb)) AS r"
    spelt = msgspec.json.encode(rows).decode()
    connection.execute(sa.text(f"{into} {source} {on_conflict}"), {"rows": spelt})
