"""What an approval rests on, whether a person gives it or the judge."""

from dataclasses import dataclass

import msgspec
import sqlalchemy as sa

import ifcurrent
from ifcurrent_apps.rules.drift import Evidence
from ifcurrent_apps.rules.findings import findings
from ifcurrent_apps.rules.findings.findings import Finding, linked_to
from ifcurrent_apps.rules.rulebook.rules import Rule, read_rule
from ifcurrent_apps.rules.rulebook.tables import versions
from ifcurrent_apps.rules.rulebook.versions import VersionStatus


@dataclass(frozen=True)
class Proposal:
    """A version without its review metadata and update time, which may change at will."""

    rule_id: int
    number: int
    base_number: int | None
    text: str
    rationale: str
    author_id: int | None
    evidence: list[Evidence]
    truncated: bool


@dataclass(frozen=True)
class Case:
    proposal: Proposal
    rule: Rule
    findings: dict[int, Finding]


def read_case(tx: sa.Connection, workspace_id: int, version_id: int) -> Case:
    version = tx.execute(versions.select().filter_by(id=version_id)).one()
    rule = read_rule(tx, workspace_id, version.rule_id)
    if version.status != VersionStatus.PROPOSED:
        raise ifcurrent.Skip("VERSION_NOT_PROPOSED")
    proposal = msgspec.convert(version, Proposal, from_attributes=True)
    return Case(proposal, rule, findings.matching(tx, linked_to(version_id)))
