"""What a route asks for: the person, the chosen clinic, the store and the clock."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, Form, Query, Request, Response
from jinja2 import pass_context
from jinja2.runtime import Context

from ifcurrent_apps.clinic import names
from ifcurrent_apps.clinic.clinics.setup import Clinic, list_clinics
from ifcurrent_apps.clinic.desk import Desk
from ifcurrent_apps.clinic.store import Service
from ifcurrent_apps.site import web
from ifcurrent_apps.site.errors import Invalid, NotFound

_COOKIE = "clinic"

router = APIRouter()


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


Serving = Annotated[Service, Depends(_service)]
Staff = Annotated[web.Person, web.needs("staff")]


def _clinics(request: Request, service: Serving, me: web.SignedIn) -> list[Clinic]:
    with service.engine.connect() as tx:
        found = list_clinics(tx, me.tenant_id)
    if not found:
        raise NotFound(f"{me.tenant_name} has no clinic yet.")
    request.state.clinics = found
    return found


Clinics = Annotated[list[Clinic], Depends(_clinics)]
"""All of the person's tenant."""


def desk_at(request: Request, clinic: Clinic) -> Desk:
    """Work at this clinic, which the caller has found among the person's own."""
    service: Service = request.app.state.service
    desk = Desk(service.engine, service.store, clinic, service.now or datetime.now(UTC))
    request.state.desk = desk
    # A form belongs to the clinic that its page showed, whatever another tab has chosen since.
    web.carry(request, _clinic=clinic.id)
    return desk


async def _desk(
    request: Request,
    clinics: Clinics,
    clinic: Annotated[
        str | None, Query(description="An id or a name. Needed if the tenant has several.")
    ] = None,
) -> Desk:
    if named := clinic or web.carried(request, "_clinic"):
        return desk_at(request, names.pick(clinics, named, "clinic"))
    if web.is_api(request) and len(clinics) > 1:
        choices = ", ".join(repr(each.name) for each in clinics)
        raise Invalid(f"Choose one of the clinics with ?clinic=: {choices}.", field="clinic")
    last = request.cookies.get(_COOKIE)
    return desk_at(request, next((each for each in clinics if str(each.id) == last), clinics[0]))


AtDesk = Annotated[Desk, Depends(_desk)]
"""The clinic that the request names or, on a page, the one last chosen."""


@pass_context
def link(context: Context, path: str, kept: Mapping[str, object] = {}, /, **query: object) -> str:
    """For templates: a page's address, which stays with this clinic. Blank values are left out."""
    state = context["request"].state
    clinic = state.desk.clinic.id if len(state.clinics) > 1 else None
    given = {name: value for name, value in {**kept, **query, "clinic": clinic}.items() if value}
    return f"{path}?{urlencode(given)}" if given else path


@router.post("/choose-clinic")
def choose_clinic(request: Request, clinics: Clinics, clinic: Annotated[str, Form()]) -> Response:
    chosen = names.pick(clinics, clinic, "clinic")
    response = web.redirect(request, "/")
    response.set_cookie(_COOKIE, str(chosen.id), max_age=365 * 86400, httponly=True)
    return response
