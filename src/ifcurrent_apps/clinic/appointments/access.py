"""Who may see and change which appointments.

Staff work with all of their tenant's. A user with the role "provider" is the provider of the same
name, sees that one's appointments alone, and may only begin and end them.
"""

from typing import Annotated

from fastapi import Depends, Request
from sqlalchemy import Connection

from ifcurrent_apps.clinic import names
from ifcurrent_apps.clinic.appointments.listing import Listed, select_appointments
from ifcurrent_apps.clinic.appointments.states import Status
from ifcurrent_apps.clinic.appointments.tables import appointments
from ifcurrent_apps.clinic.desk import Desk
from ifcurrent_apps.clinic.providers.setup import Provider, list_providers
from ifcurrent_apps.clinic.web.visit import Clinics, Serving, desk_at
from ifcurrent_apps.site import web
from ifcurrent_apps.site.errors import Forbidden, NotFound


def providers_seen(
    tx: Connection, clinic_id: int, me: web.Person, only: str | None = None
) -> list[Provider]:
    """The providers whose appointments this person sees, or `only` the one of that id or name."""
    seen = list_providers(tx, clinic_id)
    if me.role == "provider":
        namesakes = [each for each in seen if names.fold(each.name) == names.fold(me.name)]
        seen = namesakes if len(namesakes) == 1 else []
    return [names.pick(seen, only, "provider")] if only else seen


def may_set(me: web.Person, status: Status | None) -> bool:
    return me.role != "provider" or status in (Status.IN_PROGRESS, Status.COMPLETED)


def check_may_change(me: web.Person, status: Status | None, *, moves: bool) -> None:
    if not may_set(me, None if moves else status):
        raise Forbidden("A provider may begin and complete a visit. Ask the desk for the rest.")


def _opened(
    request: Request, service: Serving, clinics: Clinics, me: web.SignedIn, appointment_id: web.Id
) -> tuple[Desk, Listed]:
    own = {each.id: each for each in clinics}
    with service.engine.connect() as tx:
        found = list(select_appointments(tx, appointments.c.id == appointment_id))
        for it in (each for each in found if each.clinic_id in own):
            if any(each.id == it.provider_id for each in providers_seen(tx, it.clinic_id, me)):
                return desk_at(request, own[it.clinic_id]), it
    raise NotFound(f"There is no appointment {appointment_id}.")


Opened = Annotated[tuple[Desk, Listed], Depends(_opened)]
"""The appointment in the route's path, and the desk of its clinic."""
