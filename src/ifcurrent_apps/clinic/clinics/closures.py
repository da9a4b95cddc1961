"""Holidays and other times at which a whole clinic is shut."""

from dataclasses import dataclass

from sqlalchemy import Connection

from ifcurrent_apps.clinic import names, rows
from ifcurrent_apps.clinic.clinics.clock import Period, check_order
from ifcurrent_apps.clinic.clinics.tables import closures


@dataclass(frozen=True)
class Closure:
    id: int
    period: Period
    reason: str


def add_closure(tx: Connection, clinic_id: int, period: Period, reason: str = "") -> int:
    """Returns the closure's id. Adding the same period again changes nothing."""
    check_order(period)
    return rows.add_once(tx, closures, period, names.clean(reason), clinic_id=clinic_id)


def list_closures(tx: Connection, clinic_id: int, period: Period | None = None) -> list[Closure]:
    return [
        Closure(row.id, Period(row.starts_at, row.ends_at), row.reason)
        for row in rows.during(tx, closures, clinic_id, period)
    ]


def remove_closure(tx: Connection, clinic_id: int, closure_id: int) -> None:
    rows.remove(tx, closures, clinic_id, closure_id, "closure")
