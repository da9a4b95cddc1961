from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from ifcurrent_apps.rules.findings.findings import list_findings
from ifcurrent_apps.rules.rulebook import api
from ifcurrent_apps.rules.rulebook.rules import Enforcement
from ifcurrent_apps.rules.rulebook.versions import VersionStatus
from ifcurrent_apps.rules.web.visit import Maintainer, Served
from ifcurrent_apps.rules.workspaces.roles import ADMIN
from ifcurrent_apps.rules.workspaces.setup import get_project, list_projects
from ifcurrent_apps.site import accounts, web

router = APIRouter()


@router.get("/rules")
def rules_page(
    request: Request,
    engine: web.Database,
    me: web.SignedIn,
    project: str = "",
    q: str = "",
    after: web.Id | None = None,
) -> Response:
    with engine.connect() as tx:
        projects = list_projects(tx, me)
        project_id = get_project(tx, me, project).id if project else None
    rules = api.list_rules(engine, me, project_id, q, after)
    return web.render(request, "rules.html", rules=rules, projects=projects, project=project, q=q)


@router.get("/rules/{rule_id}")
def rule_page(
    request: Request,
    engine: web.Database,
    me: web.SignedIn,
    rule_id: web.Id,
    before: web.Id | None = None,
) -> Response:
    rule = api.get_rule(engine, me, rule_id)
    history = api.list_versions(engine, me, rule_id, before=before)
    with engine.connect() as tx:
        return web.render(
            request,
            "rule.html",
            rule=rule,
            history=history,
            findings=list_findings(tx, me, rule_id=rule_id),
            projects=list_projects(tx, me),
            elsewhere=[
                (each.tenant_id, each.tenant_name)
                for each in accounts.memberships_of(tx, me.id)
                if each.role == ADMIN and each != me
            ],
        )


@router.post("/rules/{rule_id}")
def configure_rule_form(
    request: Request,
    service: Served,
    me: Maintainer,
    rule_id: web.Id,
    enforcement: Annotated[Enforcement, Form()],
    globs: Annotated[str, Form()] = "",
) -> Response:
    change = api.RuleChange(enforcement=enforcement, globs=globs.splitlines())
    api.configure_rule(service, me, rule_id, change)
    return web.redirect(request, f"/rules/{rule_id}", "Saved.")


@router.post("/rules/{rule_id}/move")
def move_rule_form(
    request: Request,
    service: Served,
    me: web.Admin,
    rule_id: web.Id,
    workspace_id: Annotated[web.Id | None, Form()] = None,
    project_id: Annotated[web.Id | None, Form()] = None,
) -> Response:
    to = api.Destination(workspace_id=workspace_id, project_id=project_id)
    stays = api.move_rule(request, service, me, rule_id, to).workspace_id == me.tenant_id
    return web.redirect(request, f"/rules/{rule_id}" if stays else "/rules", "The rule has moved.")


@router.post("/rules/{rule_id}/delete")
def delete_rule_form(
    request: Request, service: Served, me: Maintainer, rule_id: web.Id
) -> Response:
    api.delete_rule(service, me, rule_id)
    return web.redirect(request, "/rules", "Deleted. The next sync takes it out of the files.")


@router.get("/versions")
def versions_page(
    request: Request,
    engine: web.Database,
    me: web.SignedIn,
    status: VersionStatus = VersionStatus.PROPOSED,
    before: web.Id | None = None,
) -> Response:
    versions = api.list_versions(engine, me, status=status, before=before)
    return web.render(request, "versions.html", versions=versions, shown=status)
