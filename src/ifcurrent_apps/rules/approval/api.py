from fastapi import APIRouter

from ifcurrent_apps.rules.approval import human, modes
from ifcurrent_apps.rules.approval.dossier import Dossier, Reviewed, dossier_of, recent_reviews
from ifcurrent_apps.rules.approval.modes import Mode
from ifcurrent_apps.rules.rulebook.versions import Version
from ifcurrent_apps.rules.web.visit import Given, Maintainer, Member, Remark, Served
from ifcurrent_apps.site import web

router = APIRouter(tags=["Approval"])


class Approval(Remark):
    """With the dossier's `ticket`, all that the dossier showed must still be so."""

    ticket: str | None = None


class Rollback(Given):
    """`current` is the id of the version that you mean to replace."""

    current: web.Id


class Setting(Given):
    mode: Mode


@router.get("/versions/{version_id}/dossier")
def get_dossier(service: Served, me: web.SignedIn, version_id: web.Id) -> Dossier:
    """The version with its base, findings and automatic review, and a ticket to approve it."""
    return dossier_of(service, me, version_id)


@router.post("/versions/{version_id}/approve")
def approve_version(
    service: Served, me: Maintainer, version_id: web.Id, given: Approval | None = None
) -> Version:
    """409 `RULE_VERSION_CHANGED` or `CONTEXT_CHANGED` if it is stale."""
    return human.approve(service, me, version_id, **(given or Approval()).model_dump())


@router.post("/versions/{version_id}/reject")
def reject_version(
    service: Served, me: Maintainer, version_id: web.Id, given: Remark | None = None
) -> Version:
    return human.reject(service, me, version_id, note=given.note if given else "")


@router.post("/versions/{version_id}/withdraw")
def withdraw_version(service: Served, me: Member, version_id: web.Id) -> Version:
    return human.withdraw(service, me, version_id)


@router.post("/versions/{version_id}/rollback", status_code=201)
def roll_back(service: Served, me: Maintainer, version_id: web.Id, given: Rollback) -> Version:
    """Restore this version's text as a new version, which is current at once."""
    return human.rollback(service, me, version_id, current=given.current)


@router.get("/approval")
def get_mode(engine: web.Database, me: web.SignedIn) -> Setting:
    with engine.connect() as tx:
        return Setting(mode=modes.mode_of(tx, me.tenant_id))


@router.put("/approval")
def set_mode(service: Served, me: web.Admin, given: Setting) -> Setting:
    modes.set_mode(service, me, given.mode)
    return given


@router.get("/approval/reviews")
def list_reviews(service: Served, me: web.SignedIn) -> list[Reviewed]:
    """The last 30 automatic reviews."""
    return recent_reviews(service, me)
