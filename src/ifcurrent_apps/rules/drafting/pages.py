from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from ifcurrent_apps.rules.drafting import api
from ifcurrent_apps.rules.findings.findings import FindingStatus, get_finding, list_findings
from ifcurrent_apps.rules.rulebook.rules import Enforcement, get_rule
from ifcurrent_apps.rules.rulebook.versions import VersionStatus, get_version, numbered
from ifcurrent_apps.rules.web.visit import Member, Served
from ifcurrent_apps.rules.workspaces.setup import list_projects
from ifcurrent_apps.site import web
from ifcurrent_apps.site.errors import NotFound

router = APIRouter()

Typed = Annotated[str, Form()]


@router.post("/findings/{finding_id}/draft")
def draft_form(request: Request, service: Served, me: Member, finding_id: web.Id) -> Response:
    draft = api.request_draft(Response(), service, me, finding_id)
    return web.redirect(request, f"/drafts/{draft.job_id}")


@router.get("/drafts/{job_id}")
def draft_page(request: Request, service: Served, me: web.SignedIn, job_id: web.Id) -> Response:
    draft = api.get_draft(service, me, job_id)
    if draft.version_id:
        return web.redirect(request, f"/versions/{draft.version_id}")
    with service.engine.connect() as tx:
        try:
            finding = get_finding(tx, me, draft.finding_id)
        except NotFound:  # its rule was deleted or has moved, as the draft's code says
            return web.render(request, "draft.html", draft=draft, finding=None)
        rule, base = get_rule(tx, me, finding.rule_id), get_version(tx, me, finding.version_id)
    return web.render(request, "draft.html", draft=draft, finding=finding, rule=rule, base=base)


@router.get("/rules/new")
def new_rule_page(request: Request, engine: web.Database, me: Member) -> Response:
    with engine.connect() as tx:
        return web.render(request, "new_rule.html", projects=list_projects(tx, me))


@router.post("/rules")
def propose_rule_form(
    request: Request,
    service: Served,
    me: Member,
    key: Typed,
    text: Typed,
    project_id: Annotated[web.Id | None, Form()] = None,
    enforcement: Annotated[Enforcement, Form()] = Enforcement.DEFAULT,
    globs: Typed = "",
    rationale: Typed = "",
) -> Response:
    rule = api.NewRule(
        key=key.strip(),
        text=text,
        project_id=project_id,
        enforcement=enforcement,
        globs=tuple(globs.splitlines()),
        rationale=rationale,
    )
    return web.redirect(request, f"/versions/{api.propose_rule(service, me, rule).id}", "Proposed.")


@router.get("/versions/{version_id}/edit")
def edit_page(request: Request, engine: web.Database, me: Member, version_id: web.Id) -> Response:
    """Start from a version's text. If the rule has moved on since, show how, above the form."""
    with engine.connect() as tx:
        start = get_version(tx, me, version_id)
        rule = get_rule(tx, me, start.rule_id)
        was_current = start.status in (VersionStatus.APPROVED, VersionStatus.SUPERSEDED)
        base = start if was_current else numbered(tx, me, rule.id, start.base_number)
        accepted = list_findings(tx, me, statuses=(FindingStatus.ACCEPTED,), rule_id=rule.id)
    findings = [finding for finding in accepted if not finding.outdated]
    return web.render(request, "edit.html", start=start, rule=rule, base=base, findings=findings)


@router.post("/rules/{rule_id}/versions")
def propose_form(
    request: Request,
    service: Served,
    me: Member,
    rule_id: web.Id,
    text: Typed,
    base: Annotated[web.Id | None, Form()] = None,
    rationale: Typed = "",
    resolves: Annotated[tuple[web.Id, ...], Form()] = (),
) -> Response:
    given = api.NewVersion(text=text, base=base, rationale=rationale, resolves=resolves)
    version = api.propose_version(service, me, rule_id, given)
    return web.redirect(request, f"/versions/{version.id}", "Proposed.")
