"""Every feature's pages and API, and the console, as one ASGI app."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import sqlalchemy as sa
from fastapi import FastAPI, Request

from ifcurrent.console import Operator, create_console
from ifcurrent_apps.rules.approval import api as approval_api
from ifcurrent_apps.rules.approval import pages as approval_pages
from ifcurrent_apps.rules.audit import api as audit_api
from ifcurrent_apps.rules.audit import pages as audit_pages
from ifcurrent_apps.rules.audit.log import Edit
from ifcurrent_apps.rules.delivery import api as delivery_api
from ifcurrent_apps.rules.delivery import pages as delivery_pages
from ifcurrent_apps.rules.drafting import api as drafting_api
from ifcurrent_apps.rules.drafting import pages as drafting_pages
from ifcurrent_apps.rules.findings import api as findings_api
from ifcurrent_apps.rules.findings import pages as findings_pages
from ifcurrent_apps.rules.rulebook import api as rulebook_api
from ifcurrent_apps.rules.rulebook import pages as rulebook_pages
from ifcurrent_apps.rules.scanning import api as scanning_api
from ifcurrent_apps.rules.scanning import pages as scanning_pages
from ifcurrent_apps.rules.scope import workspace_scope
from ifcurrent_apps.rules.service import Service
from ifcurrent_apps.rules.web import wording
from ifcurrent_apps.rules.workspaces import api as workspaces_api
from ifcurrent_apps.rules.workspaces import pages as workspaces_pages
from ifcurrent_apps.rules.workspaces.roles import ADMIN, ROLES
from ifcurrent_apps.site import web

_HERE = Path(__file__).parent


def make_app(service: Service, *, hosts: Iterable[str] = ()) -> FastAPI:
    product = web.Product(
        name="Rules",
        accent="#4f46e5",
        roles=ROLES,
        tenant_noun="workspace",
        navigation=[
            web.Link("Findings", "/findings", icon="search"),
            web.Link("Proposals", "/versions", icon="diff"),
            web.Link("Rules", "/rules", icon="file"),
            web.Link("Repositories", "/repositories", icon="folder"),
            web.Link("Automatic approval", "/approval", icon="shield"),
            web.Link("Audit log", "/audit", icon="clock"),
            web.Link("Console", "/console/", icon="activity", role=ADMIN),
            web.Link("Workspace", "/workspace", icon="settings", role=ADMIN),
        ],
        pages=[
            workspaces_pages.router,
            drafting_pages.router,  # before the rulebook's, or /rules/new would be read as an id
            rulebook_pages.router,
            findings_pages.router,
            scanning_pages.router,
            approval_pages.router,
            delivery_pages.router,
            audit_pages.router,
        ],
        api=[
            workspaces_api.router,
            rulebook_api.router,
            findings_api.router,
            scanning_api.router,
            drafting_api.router,
            approval_api.router,
            delivery_api.router,
            audit_api.router,
        ],
        templates=sorted(_HERE.parent.glob("*/templates")),
        filters=wording.FILTERS,
        static=_HERE / "static",
        furnish=_audit_first_run,
        audit=_audit_person,
        body_limit=4 * 1024 * 1024,  # the longest rule, with every byte of it escaped
    )
    app = web.make_app(product, service.engine, hosts=hosts)
    app.state.service = service
    console = create_console(service.store, _operator, home=("Rules", "/"))
    app.mount("/console", web.protect(console, ADMIN))
    return app


async def _operator(request: Request) -> Operator:
    me = web.require(request, ADMIN)
    return Operator(me.name, scopes=[workspace_scope(me.tenant_id)])


def _audit_first_run(tx: sa.Connection, workspace_id: int, answers: Mapping[str, str]) -> None:
    detail = f"{answers['tenant']}, with {answers['name']} as admin"
    Edit(tx, workspace_id, None).record("workspace.created", detail)


def _audit_person(tx: sa.Connection, by: web.Person, action: str, person: web.Person) -> None:
    edit = Edit(tx, by.tenant_id, by.id)
    if action == "PASSWORD_RESET":
        edit.record("person.password_set", person.name)
    else:
        standing = f"{person.name} as {person.role}{'' if person.active else ', deactivated'}"
        edit.record("person.added" if action == "PERSON_ADDED" else "person.changed", standing)
