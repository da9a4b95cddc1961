from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from ifcurrent_apps.rules.approval import api
from ifcurrent_apps.rules.approval.judging import REASONS
from ifcurrent_apps.rules.approval.modes import Mode
from ifcurrent_apps.rules.web.visit import Maintainer, Member, Remark, Served
from ifcurrent_apps.site import web

router = APIRouter()

Typed = Annotated[str, Form()]


@router.get("/versions/{version_id}")
def version_page(
    request: Request, service: Served, me: web.SignedIn, version_id: web.Id
) -> Response:
    return web.render(request, "version.html", **vars(api.get_dossier(service, me, version_id)))


@router.post("/versions/{version_id}/approve")
def approve_form(
    request: Request,
    service: Served,
    me: Maintainer,
    version_id: web.Id,
    ticket: Typed,
    note: Typed = "",
) -> Response:
    version = api.approve_version(service, me, version_id, api.Approval(ticket=ticket, note=note))
    return web.redirect(request, f"/versions/{version_id}", f"v{version.number} is now current.")


@router.post("/versions/{version_id}/reject")
def reject_form(
    request: Request, service: Served, me: Maintainer, version_id: web.Id, note: Typed = ""
) -> Response:
    api.reject_version(service, me, version_id, Remark(note=note))
    return web.redirect(request, "/versions", "Rejected.")


@router.post("/versions/{version_id}/withdraw")
def withdraw_form(request: Request, service: Served, me: Member, version_id: web.Id) -> Response:
    api.withdraw_version(service, me, version_id)
    return web.redirect(request, "/versions", "Withdrawn.")


@router.post("/versions/{version_id}/rollback")
def roll_back_form(
    request: Request,
    service: Served,
    me: Maintainer,
    version_id: web.Id,
    current: Annotated[web.Id, Form()],
) -> Response:
    version = api.roll_back(service, me, version_id, api.Rollback(current=current))
    return web.redirect(request, f"/versions/{version.id}", f"v{version.number} is now current.")


@router.get("/approval")
def approval_page(request: Request, service: Served, me: web.SignedIn) -> Response:
    return web.render(
        request,
        "approval.html",
        mode=api.get_mode(service.engine, me).mode,
        reviewed=api.list_reviews(service, me),
        judge=service.models.judge,
        reasons=REASONS,
    )


@router.post("/approval")
def set_mode_form(
    request: Request, service: Served, me: web.Admin, mode: Annotated[Mode, Form()]
) -> Response:
    api.set_mode(service, me, api.Setting(mode=mode))
    return web.redirect(request, "/approval", f"The mode is {mode}, for proposals from now on.")
