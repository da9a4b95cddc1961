"""A section that somebody edited or removed in the file is offered as a new version."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import sqlalchemy as sa

from ifcurrent_apps.rules.audit.log import Edit
from ifcurrent_apps.rules.delivery.layout import Placement
from ifcurrent_apps.rules.findings.findings import (
    HAND_EDIT,
    UNSETTLED,
    Claim,
    Finding,
    FindingStatus,
    add_findings,
    fingerprint,
    matching,
    set_status,
)
from ifcurrent_apps.rules.findings.tables import finding_links, findings
from ifcurrent_apps.rules.rulebook.rules import Rule
from ifcurrent_apps.rules.rulebook.tables import versions
from ifcurrent_apps.rules.rulebook.versions import (
    Origin,
    VersionStatus,
    Wording,
    add_version,
    conclude,
)


@dataclass(frozen=True)
class HandEdit:
    repository_id: int
    rule: Rule
    placement: Placement
    text: str
    """Empty if the section was removed."""

    @property
    def claim(self) -> Claim:
        path, deed = self.placement.path, "edited in" if self.text else "removed from"
        return Claim(
            repository_id=self.repository_id,
            kind=HAND_EDIT,
            subject=self.placement.key,
            message=f"This rule was {deed} {path} by hand.",
            file=path,
            fingerprint=fingerprint(self.repository_id, HAND_EDIT, path, self.text),
        )

    @property
    def wording(self) -> Wording:
        rationale = self.claim.message
        if self.placement.number != self.rule.number:
            rationale += (
                f" The file had v{self.placement.number} then, so approving this also undoes "
                f"what v{self.rule.number} changed."
            )
        return Wording(self.text, rationale, Origin.HAND_EDIT)


class Offer(NamedTuple):
    version_id: int
    text: str
    status: str


Rejected = dict[tuple[str | None, str], Offer]  # by path and key


def offer(edit: Edit, repository_id: int, found: list[HandEdit], unread: set[str]) -> None:
    """Offer each edit once, and take back offers of what the files no longer say."""
    standing = {(each.rule.version_id, each.claim.fingerprint): each for each in found}
    for finding in _standing(edit.tx, repository_id):
        if (finding.version_id, finding.fingerprint) not in standing and finding.file not in unread:
            set_status(edit, [finding], FindingStatus.RESOLVED)
            offered = offer_for(edit.tx, finding)
            if offered and offered.status == VersionStatus.PROPOSED:
                note = "The file or the rule has changed since."
                conclude(edit, finding.rule_id, offered.version_id, VersionStatus.WITHDRAWN, note)
    for opened in add_findings(edit, [(each.rule, each.claim) for each in found]):
        each = standing[opened.version_id, opened.fingerprint]
        add_version(edit, each.rule, each.wording, [opened])


def offer_for(tx: sa.Connection, finding: Finding) -> Offer | None:
    """The version that last offered this hand edit."""
    query = (
        sa.select(*versions.c["id", "text", "status"])
        .join(finding_links)
        .where(finding_links.c.finding_id == finding.id, versions.c.origin == Origin.HAND_EDIT)
        .order_by(versions.c.id.desc())
    )
    row = tx.execute(query).first()
    return Offer(*row) if row else None


def rejected_edits(tx: sa.Connection, repository_id: int) -> Rejected:
    """Those that the files still have."""
    return {
        (finding.file, finding.subject): offered
        for finding in _standing(tx, repository_id)
        if (offered := offer_for(tx, finding)) and offered.status == VersionStatus.REJECTED
    }


def _standing(tx: sa.Connection, repository_id: int) -> Iterable[Finding]:
    here = findings.c.repository_id == repository_id, findings.c.kind == HAND_EDIT
    return matching(tx, *here, findings.c.status.in_(UNSETTLED)).values()
