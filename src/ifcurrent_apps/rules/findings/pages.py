import re
from typing import Annotated

from fastapi import APIRouter, Depends, Form, Request, Response

from ifcurrent_apps.rules.findings import api
from ifcurrent_apps.rules.findings.findings import FindingStatus
from ifcurrent_apps.rules.findings.triage import Citation
from ifcurrent_apps.rules.rulebook.rules import get_rule
from ifcurrent_apps.rules.rulebook.versions import VersionStatus, get_version, list_versions
from ifcurrent_apps.rules.web.visit import Maintainer, Member, Remark, Served
from ifcurrent_apps.rules.workspaces.repositories import list_repositories
from ifcurrent_apps.site import web
from ifcurrent_apps.site.errors import Invalid

router = APIRouter()


def _citation(
    path: Annotated[str, Form()] = "",
    lines: Annotated[str, Form()] = "",
    commit: Annotated[str, Form()] = "",
) -> Citation | None:
    if not (path or lines or commit):
        return None
    if not (span := re.fullmatch(r"\s*(\d{1,9})\s*(?:[-\u2013]\s*(\d{1,9})\s*)?", lines)):
        raise Invalid("Give a line or a range of them, such as 12 or 12-20.", field="lines")
    return Citation(path.strip(), int(span[1]), int(span[2] or span[1]), commit.strip() or "HEAD")


Cited = Annotated[Citation | None, Depends(_citation)]


@router.get("/findings")
def findings_page(
    request: Request,
    engine: web.Database,
    me: web.SignedIn,
    status: FindingStatus | None = None,
    repository_id: web.Id | None = None,
    before: web.Id | None = None,
) -> Response:
    statuses = [status] if status else None
    found = api.list_findings(engine, me, statuses, repository_id, before=before)
    with engine.connect() as tx:
        clones = list_repositories(tx, me)
    return web.render(
        request, "findings.html", findings=found, shown=status or "", repositories=clones
    )


@router.get("/findings/{finding_id}")
def finding_page(
    request: Request, engine: web.Database, me: web.SignedIn, finding_id: web.Id
) -> Response:
    finding = api.get_finding(engine, me, finding_id)
    with engine.connect() as tx:
        waiting = list_versions(tx, me, rule_id=finding.rule_id, status=VersionStatus.PROPOSED)
        return web.render(
            request,
            "finding.html",
            finding=finding,
            rule=get_rule(tx, me, finding.rule_id),
            version=get_version(tx, me, finding.version_id),
            proposals=[each for each in waiting if each.base_number == finding.number],
            repositories=list_repositories(tx, me),
        )


@router.get("/rules/{rule_id}/report")
def report_page(request: Request, engine: web.Database, me: Member, rule_id: web.Id) -> Response:
    with engine.connect() as tx:
        rule, clones = get_rule(tx, me, rule_id), list_repositories(tx, me)
    return web.render(request, "report.html", rule=rule, repositories=clones)


@router.post("/rules/{rule_id}/report")
def file_finding_form(
    request: Request,
    service: Served,
    me: Member,
    rule_id: web.Id,
    citation: Cited,
    message: Annotated[str, Form()],
    version_id: Annotated[web.Id | None, Form()] = None,
    repository_id: Annotated[web.Id | None, Form()] = None,
) -> Response:
    report = api.Report(
        rule_id=rule_id,
        message=message.replace("\r\n", "\n"),
        version_id=version_id,
        repository_id=repository_id,
        citation=citation,
    )
    finding = api.file_finding(service, me, report)
    return web.redirect(request, f"/findings/{finding.id}", "The finding is filed.")


@router.post("/findings/{finding_id}/accept")
def accept_form(request: Request, service: Served, me: Maintainer, finding_id: web.Id) -> Response:
    api.accept_finding(service, me, finding_id)
    return web.redirect(request, f"/findings/{finding_id}", "Accepted.")


@router.post("/findings/{finding_id}/dismiss")
def dismiss_form(
    request: Request,
    service: Served,
    me: Maintainer,
    finding_id: web.Id,
    note: Annotated[str, Form()] = "",
) -> Response:
    api.dismiss_finding(service, me, finding_id, Remark(note=note))
    return web.redirect(request, "/findings", "Dismissed. No scan will raise it again.")


@router.post("/findings/{finding_id}/evidence")
def replace_evidence_form(
    request: Request, service: Served, me: Maintainer, finding_id: web.Id, citation: Cited
) -> Response:
    if citation is None:
        raise Invalid("Name the file that holds the evidence.", field="path")
    api.replace_evidence(service, me, finding_id, citation)
    return web.redirect(request, f"/findings/{finding_id}", "The evidence is replaced.")
