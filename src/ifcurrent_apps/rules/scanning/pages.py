from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from ifcurrent_apps.rules.scanning import api
from ifcurrent_apps.rules.terminal import count
from ifcurrent_apps.rules.web.visit import Maintainer, Served
from ifcurrent_apps.site import web

router = APIRouter()


@router.post("/repositories/{repository_id}/scan")
def scan_form(
    request: Request,
    service: Served,
    me: Maintainer,
    repository_id: web.Id,
    rule_id: Annotated[web.Id | None, Form()] = None,
) -> Response:
    """After stale work on one rule, go on to what the scan says of that rule."""
    found = api.scan_repository(service, me, repository_id).findings
    if rule_id is None:
        news = f"Scanned: {count(len(found), 'finding')}."
        return web.redirect(request, f"/repositories/{repository_id}", news)
    its = [finding for finding in found if finding.rule_id == rule_id]
    onward = f"/findings/{its[0].id}" if len(its) == 1 else f"/rules/{rule_id}"
    news = f"Scanned: {count(len(its), 'finding')} on the current version."
    return web.redirect(request, onward, news)
