"""Appointments as one line of JSON each, which the database writes.

A plan's recheck only has to know whether they changed, and bookings wait while it finds out. Lines
are fetched and fingerprinted several times faster than rows of dates and enums.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from datetime import datetime
from functools import cache
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import ColumnElement, Text, cast, func, literal_column, type_coerce

from ifcurrent_apps.clinic.appointments.states import Status
from ifcurrent_apps.clinic.appointments.tables import appointments
from ifcurrent_apps.clinic.policies.heads import Effective
from ifcurrent_apps.clinic.schedule.model import Appointment, Clinic, Equipment, Provider, Schedule
from ifcurrent_apps.clinic.schedule.spans import Span


class Needs(NamedTuple):
    """Of a treatment."""

    specialty: str | None = None
    equipment: tuple[int, ...] = ()


@dataclass(frozen=True)
class Packed:
    """A `Schedule` whose appointments are still lines. Each field is a premise of a re-plan."""

    clinic: Clinic
    span: Span
    providers: Mapping[int, Provider]
    appointments: Mapping[int, str]
    treatments: Mapping[int, Needs]
    closures: tuple[Span, ...]
    equipment: Mapping[int, Equipment]
    elsewhere: Mapping[int, tuple[Span, ...]]
    policy: Effective

    def unpack(self) -> Schedule:
        same = {each.name: getattr(self, each.name) for each in fields(Schedule)}
        same["appointments"] = _unpacked(self.appointments, self.treatments)
        return Schedule(**same)


class _Line(msgspec.Struct, array_like=True):
    provider_id: int
    patient_id: int | None
    treatment_id: int | None
    specialty: str | None
    starts_at: datetime
    ends_at: datetime
    status: Status
    version: int
    flag: str | None


_decode = msgspec.json.Decoder(_Line).decode
_ISO: ColumnElement[str] = literal_column("""'YYYY-MM-DD"T"HH24:MI:SS.US"Z"'""")


@cache
def line(dialect: str) -> ColumnElement[str]:
    """The expression for an appointment's line. It is the same in every session's time zone."""
    columns: dict[str, Any] = {name: appointments.c[name] for name in _Line.__struct_fields__}
    for name in ("starts_at", "ends_at"):
        if dialect == "sqlite":
            columns[name] = type_coerce(columns[name], Text) + "Z"
        else:
            columns[name] = func.to_char(func.timezone("UTC", columns[name]), _ISO)
    array = func.json_array if dialect == "sqlite" else func.json_build_array
    return cast(array(*columns.values()), Text)


def _unpacked(lines: Mapping[int, str], needs: Mapping[int, Needs]) -> dict[int, Appointment]:
    found, nothing = {}, Needs()
    for n, it in zip(lines, map(_decode, lines.values()), strict=True):
        usual, equipment = needs[it.treatment_id] if it.treatment_id else nothing
        place = it.provider_id, it.patient_id, it.starts_at, it.ends_at
        kind = it.specialty or usual, equipment, it.treatment_id
        found[n] = Appointment(n, *place, it.status, *kind, it.version, it.flag)
    return found
