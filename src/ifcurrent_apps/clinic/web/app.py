"""Every feature's pages and API, and the console, as one ASGI app."""

from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path

from fastapi import APIRouter, FastAPI, Request
from sqlalchemy import Connection

from ifcurrent.console import Operator, create_console
from ifcurrent_apps.clinic.appointments import api as appointments_api
from ifcurrent_apps.clinic.appointments import pages as appointments_pages
from ifcurrent_apps.clinic.booking import api as booking_api
from ifcurrent_apps.clinic.booking import pages as booking_pages
from ifcurrent_apps.clinic.calendar import pages as calendar_pages
from ifcurrent_apps.clinic.clinics.clock import zone_named
from ifcurrent_apps.clinic.clinics.hours import DEFAULT_HOURS, parse_hours
from ifcurrent_apps.clinic.clinics.setup import create_clinic, list_clinics
from ifcurrent_apps.clinic.exporting import api as exporting_api
from ifcurrent_apps.clinic.exporting import pages as exporting_pages
from ifcurrent_apps.clinic.importing import api as importing_api
from ifcurrent_apps.clinic.importing import pages as importing_pages
from ifcurrent_apps.clinic.notices import api as notices_api
from ifcurrent_apps.clinic.notices import pages as notices_pages
from ifcurrent_apps.clinic.patients import api as patients_api
from ifcurrent_apps.clinic.patients import pages as patients_pages
from ifcurrent_apps.clinic.planning import api as planning_api
from ifcurrent_apps.clinic.planning import pages as planning_pages
from ifcurrent_apps.clinic.policies import api as policies_api
from ifcurrent_apps.clinic.policies import pages as policies_pages
from ifcurrent_apps.clinic.scopes import clinic_scope, policy_scope
from ifcurrent_apps.clinic.settings import api as settings_api
from ifcurrent_apps.clinic.settings import pages as settings_pages
from ifcurrent_apps.clinic.store import Service
from ifcurrent_apps.clinic.time_off import api as time_off_api
from ifcurrent_apps.clinic.time_off import pages as time_off_pages
from ifcurrent_apps.clinic.users import ROLES
from ifcurrent_apps.clinic.web import visit, wording
from ifcurrent_apps.site import web

_HERE = Path(__file__).parent

PAGES: list[APIRouter] = [
    planning_pages.router,
    settings_pages.router,
    time_off_pages.router,
    notices_pages.router,
    visit.router,
    calendar_pages.router,
    exporting_pages.router,
    importing_pages.router,
    booking_pages.router,
    appointments_pages.router,
    patients_pages.router,
    policies_pages.router,
]
API: list[APIRouter] = [
    appointments_api.router,
    booking_api.router,
    exporting_api.router,
    importing_api.router,
    notices_api.router,
    patients_api.router,
    planning_api.router,
    settings_api.router,
    time_off_api.router,
    policies_api.router,
]
NAVIGATION = [
    web.Link("Calendar", "/calendar", icon="calendar", also=["/appointments"]),
    web.Link("Book", "/book", icon="plus", role="staff"),
    web.Link("Attention", "/attention", icon="warning", role="staff"),
    web.Link("Time off", "/absences", icon="clock", role="staff", also=["/closures", "/downtime"]),
    web.Link("Plans", "/plans", icon="swap", role="staff", also=["/misfits"]),
    web.Link("Patients", "/patients", icon="search", role="staff"),
    web.Link("Notices", "/notices", icon="mail", role="staff"),
    web.Link("Policies", "/policies", icon="shield", role="staff"),
    web.Link("Set-up", "/settings", icon="settings", role="admin", also=["/import", "/export"]),
    web.Link("Console", "/console", icon="activity", role="admin"),
]


def make_app(service: Service, *, hosts: Iterable[str] = ()) -> FastAPI:
    product = web.Product(
        name="Clinic",
        accent="#0f766e",
        roles=ROLES,
        tenant_noun="clinic",
        navigation=NAVIGATION,
        pages=PAGES,
        api=API,
        templates=sorted(_HERE.parent.glob("*/templates")),
        filters=wording.FILTERS,
        static=_HERE / "static",
        furnish=_first_clinic,
    )
    app = web.make_app(product, service.engine, hosts=hosts)
    app.state.service = service
    app.state.site.templates.globals["link"] = visit.link
    console = create_console(
        service.store, partial(_operator, service), checks=service.checks, home=("Clinic", "/")
    )
    app.mount("/console", web.protect(console, "admin"))
    return app


def _operator(service: Service, request: Request) -> Operator:
    """An admin sees the work of their own tenant's clinics, and no other."""
    me = web.require(request, "admin")
    with service.engine.connect() as tx:
        own = [clinic_scope(each.id) for each in list_clinics(tx, me.tenant_id)]
    return Operator(me.name, scopes=[*own, policy_scope(me.tenant_id), "patient:*"])


def _first_clinic(tx: Connection, tenant_id: int, answers: Mapping[str, str]) -> None:
    zone = zone_named(answers.get("timezone", ""))
    hours = parse_hours(answers.get("hours") or DEFAULT_HOURS)
    create_clinic(tx, tenant_id, answers["tenant"], zone, hours)
