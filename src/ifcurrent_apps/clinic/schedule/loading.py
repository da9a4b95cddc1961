"""From the tables to a `Schedule`, by queries whose cost does not grow with stored history."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from datetime import timedelta
from typing import Any, TypeVar

from sqlalchemy import Connection, Row, Select, Table, exists, select

from ifcurrent_apps.clinic.appointments.states import OCCUPYING, Status
from ifcurrent_apps.clinic.appointments.tables import appointments, overlapping
from ifcurrent_apps.clinic.clinics.tables import clinics, closures, opening_hours
from ifcurrent_apps.clinic.policies.heads import effective_policy
from ifcurrent_apps.clinic.providers.tables import (
    absences,
    provider_specialties,
    providers,
    shifts,
    weekly_shifts,
)
from ifcurrent_apps.clinic.schedule.model import (
    Appointment,
    Clinic,
    Equipment,
    Provider,
    Schedule,
    Shifts,
)
from ifcurrent_apps.clinic.schedule.spans import Hours, Span
from ifcurrent_apps.clinic.treatments.tables import (
    downtime,
    equipment,
    treatment_equipment,
    treatments,
)
from ifcurrent_apps.site.errors import NotFound

T = TypeVar("T", Span, Hours, int, str)

# A dated shift replaces the weekly ones of its whole day, and a day can have 25 hours.
_DAY = timedelta(hours=25)


def load(
    tx: Connection, clinic_id: int, span: Span, *, patient_ids: Collection[int] | None = None
) -> Schedule:
    """What bears on one clinic during `span`. Cancelled and missed appointments do not.

    Visits to other clinics are loaded for `patient_ids`, by default all who have an appointment
    here. To check a booking, name its patient.
    """
    row = tx.execute(select(clinics).where(clinics.c.id == clinic_id)).one_or_none()
    if row is None:
        raise NotFound(f"There is no clinic {clinic_id}.")
    hours = tuple(sorted(map(_hours, tx.execute(_of(opening_hours, clinic_id)))))
    return Schedule(
        clinic=Clinic(clinic_id, row.timezone, hours, row.grid_minutes, row.max_patients),
        span=span,
        providers=_providers(tx, clinic_id, span),
        appointments=_appointments(tx, clinic_id, span),
        closures=tuple(sorted(map(_span, tx.execute(_during(closures, clinic_id, span))))),
        equipment=_equipment(tx, clinic_id, span),
        elsewhere=_elsewhere(tx, clinic_id, span, patient_ids),
        policy=effective_policy(tx, clinic_id),
    )


def _providers(tx: Connection, clinic_id: int, span: Span) -> dict[int, Provider]:
    def by_provider(query: Select[Any], value: Callable[[Row[Any]], T]) -> dict[int, tuple[T, ...]]:
        return _grouped((row.provider_id, value(row)) for row in tx.execute(query))

    near = shifts.c.starts_at.between(span.start - _DAY, span.end + _DAY)
    dated = by_provider(_of(shifts, clinic_id).where(near), _span)
    weekly = by_provider(_of(weekly_shifts, clinic_id), _hours)
    away = by_provider(_during(absences, clinic_id, span), _span)
    skills = by_provider(_of(provider_specialties, clinic_id), lambda row: str(row.specialty))
    rostered = exists().where(shifts.c.provider_id == providers.c.id)
    query = select(providers.c.id, providers.c.capacity, rostered)
    return {
        id_: Provider(
            id_,
            frozenset(skills.get(id_, ())),
            capacity,
            Shifts(weekly.get(id_, ()), dated.get(id_, ())) if any_dated or id_ in weekly else None,
            away.get(id_, ()),
        )
        for id_, capacity, any_dated in tx.execute(query.where(providers.c.clinic_id == clinic_id))
    }


def _appointments(tx: Connection, clinic_id: int, span: Span) -> dict[int, Appointment]:
    links = tx.execute(_of(treatment_equipment, clinic_id))
    needs = _grouped((row.treatment_id, int(row.equipment_id)) for row in links)
    usual = {row.id: row.specialty for row in tx.execute(_of(treatments, clinic_id))}
    a = appointments.c
    query = select(
        *(a.id, a.provider_id, a.patient_id, a.starts_at, a.ends_at, a.status),
        *(a.version, a.flag, a.specialty, a.treatment_id),
    ).where(
        a.clinic_id == clinic_id,
        overlapping(span.start, span.end),
        a.status.not_in([Status.CANCELLED, Status.NO_SHOW]),
    )
    loaded = {}
    for id_, who, patient, start, end, status, version, flag, field, kind in tx.execute(query):
        specialty, kit = field or usual.get(kind), needs.get(kind, ())
        loaded[id_] = Appointment(
            id_, who, patient, start, end, status, specialty, kit, kind, version, flag
        )
    return loaded


def _equipment(tx: Connection, clinic_id: int, span: Span) -> dict[int, Equipment]:
    rows = tx.execute(_during(downtime, clinic_id, span))
    down = _grouped((row.equipment_id, _span(row)) for row in rows for _ in range(row.units))
    return {
        row.id: Equipment(row.id, row.quantity, down.get(row.id, ()))
        for row in tx.execute(_of(equipment, clinic_id))
    }


def _elsewhere(
    tx: Connection, clinic_id: int, span: Span, patient_ids: Collection[int] | None
) -> dict[int, tuple[Span, ...]]:
    a, during = appointments.c, overlapping(span.start, span.end)
    here = select(a.patient_id).where(a.clinic_id == clinic_id, during).correlate(None)
    query = select(appointments).where(
        a.patient_id.in_(here if patient_ids is None else patient_ids),
        a.clinic_id != clinic_id,
        a.status.in_(sorted(OCCUPYING)),
        during,
    )
    return _grouped((row.patient_id, _span(row)) for row in tx.execute(query))


def _of(table: Table, clinic_id: int) -> Select[Any]:
    return select(table).where(table.c.clinic_id == clinic_id)


def _during(table: Table, clinic_id: int, span: Span) -> Select[Any]:
    return _of(table, clinic_id).where(table.c.ends_at > span.start, table.c.starts_at < span.end)


def _span(row: Row[Any]) -> Span:
    return Span(row.starts_at, row.ends_at)


def _hours(row: Row[Any]) -> Hours:
    return Hours(row.weekday, row.start_minute, row.end_minute)


def _grouped(pairs: Iterable[tuple[int, T]]) -> dict[int, tuple[T, ...]]:
    """Values by key, sorted so that the order in which rows arrive cannot make a plan stale."""
    groups: defaultdict[int, list[T]] = defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    return {key: tuple(sorted(values)) for key, values in groups.items()}
