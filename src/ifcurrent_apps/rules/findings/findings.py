"""Findings as they are stored: each belongs to one version of one rule."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any

import msgspec
import sqlalchemy as sa

from ifcurrent_apps.rules.audit.log import Edit
from ifcurrent_apps.rules.columns import PAGE, now
from ifcurrent_apps.rules.delivery.tables import placements
from ifcurrent_apps.rules.drift import Evidence
from ifcurrent_apps.rules.findings.tables import finding_links, findings
from ifcurrent_apps.rules.rulebook.rules import Rule, is_live
from ifcurrent_apps.rules.rulebook.tables import rules, versions
from ifcurrent_apps.site.accounts import Person
from ifcurrent_apps.site.errors import NotFound

# Beside these, each kind of drift that git shows is a kind of finding.
HAND_EDIT, REPORTED, DEPENDENCY_CHANGE = "hand_edit", "reported", "dependency_change"


class FindingStatus(StrEnum):
    OPEN = "open"
    ACCEPTED = "accepted"
    DISMISSED = "dismissed"
    RESOLVED = "resolved"


UNSETTLED = FindingStatus.OPEN, FindingStatus.ACCEPTED


@dataclass(frozen=True, kw_only=True)
class Claim:
    """What a finding says about its rule."""

    repository_id: int | None
    kind: str
    subject: str
    message: str
    file: str | None = None
    offset: int = 0
    """How many lines below the top of the rule's text."""
    replacement: str | None = None
    """The new name, if the subject was renamed."""
    evidence: tuple[Evidence, ...] = ()
    author_id: int | None = None
    model: str | None = None
    fingerprint: str
    """Equal for the same complaint, on whichever version."""

    @property
    def facts(self) -> tuple[str | None, ...]:
        """What a later scan may find to be different while the complaint stays the same."""
        return self.file, self.message, self.replacement

    def for_a_model(self) -> dict[str, object]:
        """No ids: a model has no use for them, and none that it gives back is believed."""
        evidence = [{"path": each.path, "excerpt": each.excerpt} for each in self.evidence]
        return {"about": self.subject, "problem": self.message, "evidence": evidence}


@dataclass(frozen=True, kw_only=True)
class Finding(Claim):
    id: int
    rule_id: int
    version_id: int
    status: str


@dataclass(frozen=True, kw_only=True)
class Located(Finding):
    """A finding as people see it. The line that it stands on is no premise of a draft."""

    rule_key: str
    number: int
    outdated: bool
    """True if its version is no longer current. A rescan moves it on or resolves it."""
    line: int | None
    created_at: datetime


_FINDINGS = sa.select(findings, versions.c.rule_id).join_from(findings, versions)
_LOCATED = (
    _FINDINGS.add_columns(
        rules.c.key.label("rule_key"),
        versions.c.number,
        (versions.c.number != rules.c.current_number).label("outdated"),
        (placements.c.line + findings.c.offset).label("line"),
    )
    .join(rules, versions.c.rule_id == rules.c.id)
    .outerjoin(
        placements,
        (placements.c.rule_id == rules.c.id)
        & (placements.c.repository_id == findings.c.repository_id)
        & (placements.c.path == findings.c.file),
    )
    .where(is_live)
    .order_by(findings.c.id.desc())
)


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(msgspec.json.encode(parts)).hexdigest()[:32]


def evidence_of(claims: Iterable[Claim]) -> list[Evidence]:
    return list(dict.fromkeys(piece for claim in claims for piece in claim.evidence))


def matching(tx: sa.Connection, *conditions: sa.ColumnElement[bool]) -> dict[int, Finding]:
    found = tx.execute(_FINDINGS.where(*conditions).order_by(findings.c.id))
    return {row.id: msgspec.convert(row, Finding, from_attributes=True) for row in found}


def linked_to(version_id: int) -> sa.ColumnElement[bool]:
    """The findings that this version sets out to resolve."""
    return findings.c.id.in_(sa.select(finding_links.c.finding_id).filter_by(version_id=version_id))


def list_findings(
    tx: sa.Connection,
    actor: Person,
    *,
    statuses: tuple[str, ...] = UNSETTLED,
    repository_id: int | None = None,
    rule_id: int | None = None,
    resolved_by: int | None = None,
    before: int | None = None,
    limit: int | None = PAGE,
) -> list[Located]:
    """List findings, newest first. `resolved_by` is a version; `before` the last id of a page."""
    query = _LOCATED.where(findings.c.status.in_(statuses)).limit(limit)
    if repository_id is not None:
        query = query.where(findings.c.repository_id == repository_id)
    if rule_id is not None:
        query = query.where(rules.c.id == rule_id)
    if resolved_by is not None:
        query = query.where(linked_to(resolved_by))
    if before is not None:
        query = query.where(findings.c.id < before)
    return _locate(tx, actor, query)


def get_finding(tx: sa.Connection, actor: Person, finding_id: int) -> Located:
    if found := _locate(tx, actor, _LOCATED.where(findings.c.id == finding_id)):
        return found[0]
    raise NotFound(f"There is no finding {finding_id} in this workspace.")


def add_finding(edit: Edit, rule: Rule, claim: Claim) -> Finding | None:
    """Open a finding on the rule's current version, unless it was raised there or dismissed."""
    known = matching(
        edit.tx,
        versions.c.rule_id == rule.id,
        findings.c.fingerprint == claim.fingerprint,
        (findings.c.version_id == rule.version_id) | (findings.c.status == FindingStatus.DISMISSED),
    )
    if any(finding.status != FindingStatus.RESOLVED for finding in known.values()):
        return None
    columns = {name: getattr(claim, name) for name in Claim.__annotations__}
    columns |= {"evidence": msgspec.to_builtins(claim.evidence), "status": FindingStatus.OPEN}
    if known:  # it was resolved, and is back
        (finding_id,) = known
        edit.tx.execute(findings.update().filter_by(id=finding_id), columns)
    else:
        columns |= {"workspace_id": rule.workspace_id, "version_id": rule.version_id}
        insert = findings.insert().returning(findings.c.id)
        finding_id = edit.tx.execute(insert, columns | {"created_at": now()}).scalar_one()
    edit.record("finding.opened", claim.subject, rule_id=rule.id, finding_id=finding_id)
    return matching(edit.tx, findings.c.id == finding_id)[finding_id]


def set_status(edit: Edit, finding: Finding, status: FindingStatus, note: str = "") -> None:
    edit.tx.execute(findings.update().filter_by(id=finding.id).values(status=status))
    edit.record(f"finding.{status}", note, rule_id=finding.rule_id, finding_id=finding.id)


def set_evidence(edit: Edit, finding: Finding, claim: Claim) -> None:
    """Bring a finding up to date with what git says now."""
    edit.tx.execute(
        findings.update().filter_by(id=finding.id),
        {
            "evidence": msgspec.to_builtins(claim.evidence),
            "file": claim.file,
            "message": claim.message,
            "replacement": claim.replacement,
        },
    )
    edit.record("finding.evidence_replaced", rule_id=finding.rule_id, finding_id=finding.id)


def _locate(tx: sa.Connection, actor: Person, query: sa.Select[Any]) -> list[Located]:
    found = tx.execute(query.where(findings.c.workspace_id == actor.tenant_id))
    return [msgspec.convert(row, Located, from_attributes=True) for row in found]
