"""What to tell a person when the guard says no, and what they can do next."""

import ifcurrent
from ifcurrent_apps.rules.models import ADVICE
from ifcurrent_apps.site.errors import Conflict

_RESCAN = "Scan again, to hold the current version against the code."

EXPLANATIONS = {
    "FINDING_BASE_VERSION_STALE": f"The finding is about a version that was replaced. {_RESCAN}",
    "RULE_VERSION_CHANGED": f"A newer version of the rule was approved meanwhile. {_RESCAN}",
    "RULE_DELETED": "The rule was deleted.",
    "RULE_WORKSPACE_CHANGED": "The rule has moved to another workspace.",
    "FINDING_NOT_ACCEPTED": "Only an accepted finding is drafted, and this one is not accepted.",
    "FINDINGS_CHANGED": "The rule's accepted findings changed meanwhile. Draft again.",
    "VERSION_NOT_PROPOSED": "This version is not waiting for approval.",
    "CONTEXT_CHANGED": "Something that the approval rested on has changed. Look at it again.",
    "AUTOMATIC_APPROVAL_OFF": "Automatic approval was switched off.",
    "REPOSITORY_REMOVED": "The repository was removed.",
    "PREMISES_CHANGED": "The rules kept changing meanwhile. Try again.",
    "TICKET_EXPIRED": "This page is too old. Reload it.",
}

_NOUNS = {
    "evidence": "the evidence of finding",
    "findings": "finding",
    "related": "related rule",
    "repositories": "repository",
}


def explain(code: str) -> str:
    """A job can also end with the name of an exception, or with one of the library's codes."""
    return (EXPLANATIONS | ADVICE).get(code, "The work could not be done. The console says why.")


def describe(change: ifcurrent.Change) -> str:
    """A premise that holds many things is named for them in the plural, and keyed by their ids."""
    if change.key is None:
        return f"the {change.premise} changed"
    noun = _NOUNS.get(change.premise, change.premise)
    return f"{noun} {change.key} {'changed' if change.kind == 'changed' else f'was {change.kind}'}"


def conflict(code: str, **details: object) -> Conflict:
    return Conflict(code, explain(code), **details)


def require_applied(decision: ifcurrent.Decision) -> None:
    """Raise a `Conflict` that carries the outcome and what changed, unless it was written."""
    if decision.outcome is not ifcurrent.Outcome.APPLIED:
        code, changes = str(decision.code), [vars(change) for change in decision.changes]
        named = ", ".join(map(describe, decision.changes[:5]))
        message = f"{explain(code)} ({named})" if named else explain(code)
        raise Conflict(code, message, outcome=decision.outcome, changes=changes)
