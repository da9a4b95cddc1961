"""The statements that several features share."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, TypeVar

from sqlalchemy import ColumnElement, Connection, Row, Select, Table, delete, insert, select

from ifcurrent_apps.clinic.names import as_id
from ifcurrent_apps.clinic.schedule.spans import Span
from ifcurrent_apps.site.errors import NotFound

T = TypeVar("T")


def add(tx: Connection, table: Table, **values: object) -> int:
    row_id: int = tx.execute(insert(table).values(values).returning(table.c.id)).scalar_one()
    return row_id


def add_all(tx: Connection, table: Table, rows: Sequence[Mapping[str, object]]) -> None:
    if rows:  # with none, SQLAlchemy would insert one row of defaults
        tx.execute(insert(table), rows)


def add_once(tx: Connection, table: Table, span: Span, reason: str, **owner: int) -> int:
    """Add a closure or an absence, unless its owner has one for exactly this span."""
    values = {**owner, "starts_at": span.start, "ends_at": span.end}
    same: int | None = tx.scalar(select(table.c.id).filter_by(**values).limit(1))
    return same or add(tx, table, reason=reason, **values)


def during(tx: Connection, table: Table, clinic_id: int, span: Span | None) -> Sequence[Row[Any]]:
    """The rows that share time with a span, or all of them, in order of their start."""
    query = select(table).where(table.c.clinic_id == clinic_id)
    if span:
        query = query.where(table.c.ends_at > span.start, table.c.starts_at < span.end)
    return tx.execute(query.order_by(table.c.starts_at, table.c.id)).all()


def remove(tx: Connection, table: Table, clinic_id: int, row_id: int, what: str) -> None:
    statement = delete(table).where(table.c.clinic_id == clinic_id, table.c.id == as_id(row_id))
    if not tx.execute(statement).rowcount:
        raise NotFound(f"There is no {what} {row_id}.")


def batches(items: Iterable[T]) -> Iterator[list[T]]:
    """Few enough at a time for a statement's parameters, and for memory."""
    remaining = iter(items)
    while batch := list(islice(remaining, 5_000)):
        yield batch


def where_in(
    tx: Connection, query: Select[Any], column: ColumnElement[T], values: Iterable[T]
) -> Iterator[Row[Any]]:
    for batch in batches(values):
        yield from tx.execute(query.where(column.in_(batch)))
