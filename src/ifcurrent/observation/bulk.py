"""Thousands of rows at once, several times faster than with bound parameters for each."""

from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
import sqlalchemy as sa

from ifcurrent.backends.unit import SqlUnit


def among(unit: SqlUnit, column: sa.Column[Any], values: Iterable[Any]) -> sa.ColumnElement[bool]:
    if unit.connection.dialect.name == "postgresql":
        return column == sa.any_(sa.literal(list(values), sa.ARRAY(column.type)))
    listed = sa.func.json_each(msgspec.json.encode(list(values)).decode()).table_valued("value")
    return column.in_(sa.select(listed.c.value))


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
