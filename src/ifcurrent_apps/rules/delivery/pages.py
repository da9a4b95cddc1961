from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from ifcurrent_apps.rules.delivery import api
from ifcurrent_apps.rules.delivery.branches import usual_branch
from ifcurrent_apps.rules.git.branches import has_origin
from ifcurrent_apps.rules.web.visit import Maintainer, Served
from ifcurrent_apps.rules.workspaces.api import get_repository
from ifcurrent_apps.site import web

router = APIRouter(prefix="/repositories/{repository_id}/sync")


@router.get("")
def sync_page(
    request: Request, service: Served, me: web.SignedIn, repository_id: web.Id
) -> Response:
    clone = get_repository(service.engine, me, repository_id)
    due, repository = api.check_sync(service, me, repository_id), clone.open()
    return web.render(
        request,
        "sync.html",
        repository=clone,
        due=due,
        branch=usual_branch(repository),
        can_push=has_origin(repository),
    )


@router.post("")
def sync_form(
    request: Request,
    service: Served,
    me: Maintainer,
    repository_id: web.Id,
    branch: Annotated[str, Form()],
    push: Annotated[bool, Form()] = False,
    overwrite_rejected: Annotated[bool, Form()] = False,
) -> Response:
    given = api.BranchRequest(
        branch=branch.strip(), push=push, overwrite_rejected=overwrite_rejected
    )
    receipt = api.sync_repository(service, me, repository_id, given)
    return web.redirect(request, f"/repositories/{repository_id}/sync", _news(receipt))


def _news(receipt: api.Receipt) -> str:
    if receipt.tip is None:
        return "Nothing was due, so no branch was made."
    step = "It is pushed: open" if receipt.pushed else "Push it from the server's clone, and open"
    left = " Sections that differ there were left alone." if receipt.written.kept else ""
    where = f"{receipt.branch} has the approved text, at {receipt.tip[:7]}."
    return f"{where} {step} a pull request.{left}"
