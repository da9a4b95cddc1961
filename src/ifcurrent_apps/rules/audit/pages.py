from fastapi import APIRouter, Request, Response

from ifcurrent_apps.rules.audit import api
from ifcurrent_apps.rules.rulebook.rules import matching
from ifcurrent_apps.rules.rulebook.tables import rules
from ifcurrent_apps.site import web

router = APIRouter()


@router.get("/audit")
def audit_page(
    request: Request,
    engine: web.Database,
    me: web.SignedIn,
    rule_id: web.Id | None = None,
    before: web.Id | None = None,
) -> Response:
    entries = api.list_entries(engine, me, rule_id, before)
    named = rules.c.id.in_({entry.rule_id for entry in entries if entry.rule_id})
    with engine.connect() as tx:
        still_here = matching(tx, named, rules.c.workspace_id == me.tenant_id)
    keys = {rule.id: rule.key for rule in still_here}
    return web.render(request, "audit.html", entries=entries, keys=keys, rule_id=rule_id)
