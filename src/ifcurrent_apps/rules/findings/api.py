from typing import Annotated

from fastapi import APIRouter, Query

from ifcurrent_apps.rules.findings import findings, triage
from ifcurrent_apps.rules.findings.findings import UNSETTLED, FindingStatus, Located
from ifcurrent_apps.rules.findings.triage import Citation
from ifcurrent_apps.rules.web.visit import Given, Maintainer, Member, Remark, Served
from ifcurrent_apps.site import web

router = APIRouter(prefix="/findings", tags=["Findings"])


class Report(Given):
    """`version_id` is the version that you read. The server quotes the cited lines from git."""

    rule_id: web.Id
    message: str
    version_id: web.Id | None = None
    repository_id: web.Id | None = None
    citation: Citation | None = None


@router.get("")
def list_findings(
    engine: web.Database,
    me: web.SignedIn,
    status: Annotated[list[FindingStatus] | None, Query()] = None,
    repository_id: web.Id | None = None,
    rule_id: web.Id | None = None,
    before: web.Id | None = None,
) -> list[Located]:
    """Newest first, 100 at a time. Without `status`, those that are open or accepted."""
    with engine.connect() as tx:
        return findings.list_findings(
            tx,
            me,
            statuses=tuple(status or UNSETTLED),
            repository_id=repository_id,
            rule_id=rule_id,
            before=before,
        )


@router.post("", status_code=201)
def file_finding(service: Served, me: Member, given: Report) -> Located:
    return triage.file_finding(service, me, **dict(given))


@router.get("/{finding_id}")
def get_finding(engine: web.Database, me: web.SignedIn, finding_id: web.Id) -> Located:
    with engine.connect() as tx:
        return findings.get_finding(tx, me, finding_id)


@router.post("/{finding_id}/accept")
def accept_finding(service: Served, me: Maintainer, finding_id: web.Id) -> Located:
    return triage.accept(service, me, finding_id)


@router.post("/{finding_id}/dismiss")
def dismiss_finding(
    service: Served, me: Maintainer, finding_id: web.Id, given: Remark | None = None
) -> Located:
    """No scan raises it again."""
    return triage.dismiss(service, me, finding_id, note=given.note if given else "")


@router.put("/{finding_id}/evidence")
def replace_evidence(
    service: Served, me: Maintainer, finding_id: web.Id, given: Citation
) -> Located:
    return triage.replace_evidence(service, me, finding_id, given)
