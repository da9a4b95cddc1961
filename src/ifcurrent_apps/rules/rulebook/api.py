from fastapi import APIRouter, Request

from ifcurrent_apps.rules.columns import PAGE
from ifcurrent_apps.rules.rulebook import rules, upkeep, versions
from ifcurrent_apps.rules.rulebook.rules import Enforcement, Rule
from ifcurrent_apps.rules.rulebook.versions import Version, VersionStatus
from ifcurrent_apps.rules.web.visit import Given, Maintainer, Served
from ifcurrent_apps.rules.workspaces.setup import get_project
from ifcurrent_apps.site import accounts, web
from ifcurrent_apps.site.errors import Forbidden

router = APIRouter(tags=["Rules"])


class RuleChange(Given):
    """What is left out stays as it is."""

    enforcement: Enforcement | None = None
    globs: list[str] | None = None


class Destination(Given):
    """By default this workspace, and no project: the rule then holds for all of them."""

    workspace_id: web.Id | None = None
    project_id: web.Id | None = None


@router.get("/rules")
def list_rules(
    engine: web.Database,
    me: web.SignedIn,
    project_id: web.Id | None = None,
    q: str = "",
    after: web.Id | None = None,
) -> list[Rule]:
    """Oldest first, 100 at a time. `q` is looked for in the key and the text."""
    with engine.connect() as tx:
        if project_id is not None:
            get_project(tx, me, project_id)
        found = rules.list_rules(tx, me, project_id=project_id)
    wanted = q.strip().casefold()
    later = (rule for rule in found if rule.id > (after or 0))
    return [rule for rule in later if wanted in f"{rule.key}\n{rule.text}".casefold()][:PAGE]


@router.get("/rules/{rule_id}")
def get_rule(engine: web.Database, me: web.SignedIn, rule_id: web.Id) -> Rule:
    with engine.connect() as tx:
        return rules.get_rule(tx, me, rule_id)


@router.patch("/rules/{rule_id}")
def configure_rule(service: Served, me: Maintainer, rule_id: web.Id, given: RuleChange) -> Rule:
    return upkeep.configure_rule(service, me, rule_id, **given.model_dump())


@router.delete("/rules/{rule_id}", status_code=204)
def delete_rule(service: Served, me: Maintainer, rule_id: web.Id) -> None:
    """The next sync takes it out of the files."""
    upkeep.delete_rule(service, me, rule_id)


@router.post("/rules/{rule_id}/move")
def move_rule(
    request: Request, service: Served, me: web.Admin, rule_id: web.Id, given: Destination
) -> Rule:
    workspace_id = given.workspace_id or me.tenant_id
    by_token = request.headers.get("authorization", "").lower().startswith("bearer")
    if by_token and workspace_id != me.tenant_id:
        raise Forbidden("A token stays in its own workspace. Sign in to move a rule out of it.")
    with service.engine.connect() as tx:
        there = accounts.person(tx, workspace_id, me.id)
    return upkeep.move_rule(service, me, rule_id, there, given.project_id)


@router.get("/versions")
def list_versions(
    engine: web.Database,
    me: web.SignedIn,
    rule_id: web.Id | None = None,
    status: VersionStatus | None = None,
    before: web.Id | None = None,
) -> list[Version]:
    """Newest first, 100 at a time. Proposals have the status `proposed`."""
    with engine.connect() as tx:
        return versions.list_versions(tx, me, rule_id=rule_id, status=status, before=before)


@router.get("/versions/{version_id}")
def get_version(engine: web.Database, me: web.SignedIn, version_id: web.Id) -> Version:
    with engine.connect() as tx:
        return versions.get_version(tx, me, version_id)
