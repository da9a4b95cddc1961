"""A clinic's own settings."""

from dataclasses import replace
from typing import Any

from sqlalchemy import Connection

from ifcurrent_apps.clinic.blame import blaming
from ifcurrent_apps.clinic.clinics import setup
from ifcurrent_apps.clinic.clinics.clock import zone_named
from ifcurrent_apps.clinic.clinics.hours import format_hours, parse_hours
from ifcurrent_apps.clinic.clinics.setup import Clinic
from ifcurrent_apps.clinic.schedule.spans import Hours
from ifcurrent_apps.clinic.settings.values import ClinicSettings
from ifcurrent_apps.site.database import lock


def settings_of(tx: Connection, clinic: Clinic) -> ClinicSettings:
    stored = setup.find_clinic(tx, clinic.tenant_id, clinic.id)
    return ClinicSettings.model_construct(
        name=stored.name,
        timezone=stored.zone.key,
        hours=format_hours(setup.hours_of(tx, clinic.id)),
        grid_minutes=stored.grid_minutes,
        max_patients=stored.max_patients,
    )


def add(tx: Connection, tenant_id: int, given: ClinicSettings) -> Clinic:
    values, hours = _parsed(given)
    _lock_names(tx, tenant_id)
    return setup.create_clinic(tx, tenant_id, hours=hours, **values)


def edit(tx: Connection, clinic: Clinic, version: int, changes: dict[str, Any]) -> None:
    """`tx` holds the clinic's scope."""
    stored = settings_of(tx, clinic)
    stored.check_version(version)
    values, hours = _parsed(stored.model_copy(update=changes))
    _lock_names(tx, clinic.tenant_id)
    setup.update_clinic(tx, replace(clinic, **values))
    setup.set_hours(tx, clinic.id, hours)


def _parsed(given: ClinicSettings) -> tuple[dict[str, Any], list[Hours]]:
    with blaming("timezone"):
        zone = zone_named(given.timezone)
    with blaming("hours"):
        hours = parse_hours(given.hours)
    return given.model_dump(exclude={"timezone", "hours"}) | {"zone": zone}, hours


def _lock_names(tx: Connection, tenant_id: int) -> None:
    lock(tx, f"clinics of {tenant_id}")
