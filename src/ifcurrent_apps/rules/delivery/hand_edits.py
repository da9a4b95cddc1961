"""A section that somebody edited or removed in the file is offered as a new version."""

from dataclasses import dataclass

import sqlalchemy as sa

from ifcurrent_apps.rules.audit.log import Edit
from ifcurrent_apps.rules.delivery.layout import Placement
from ifcurrent_apps.rules.delivery.tables import placements
from ifcurrent_apps.rules.findings.findings import (
    HAND_EDIT,
    UNSETTLED,
    Claim,
    Finding,
    FindingStatus,
    add_findings,
    fingerprint,
    linked_to,
    matching,
    set_status,
)
from ifcurrent_apps.rules.findings.tables import finding_links, findings
from ifcurrent_apps.rules.rulebook.rules import Rule
from ifcurrent_apps.rules.rulebook.tables import versions
from ifcurrent_apps.rules.rulebook.versions import (
    Origin,
    Version,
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


def offer(edit: Edit, repository_id: int, found: list[HandEdit], unread: set[str]) -> None:
    """Offer each edit once, and take back offers of what the files no longer say."""
    standing = {(each.rule.version_id, each.claim.fingerprint): each for each in found}
    here = findings.c.repository_id == repository_id, findings.c.kind == HAND_EDIT
    for finding in matching(edit.tx, *here, findings.c.status.in_(UNSETTLED)).values():
        if (finding.version_id, finding.fingerprint) not in standing and finding.file not in unread:
            set_status(edit, [finding], FindingStatus.RESOLVED)
            if offered := offer_for(edit.tx, finding):
                note = "The file or the rule has changed since."
                conclude(edit, finding.rule_id, offered, VersionStatus.WITHDRAWN, note)
    for opened in add_findings(edit, [(each.rule, each.claim) for each in found]):
        each = standing[opened.version_id, opened.fingerprint]
        add_version(edit, each.rule, each.wording, [opened])


def offer_for(tx: sa.Connection, finding: Finding) -> int | None:
    """The id of the proposal that holds this hand edit, while it waits for a verdict."""
    waiting = versions.c.status == VersionStatus.PROPOSED, versions.c.origin == Origin.HAND_EDIT
    query = sa.select(versions.c.id).join(finding_links).filter_by(finding_id=finding.id)
    version_id: int | None = tx.scalar(query.where(*waiting))
    return version_id


def turn_down(edit: Edit, offered: Version) -> None:
    """Once an edit was seen and rejected, sync may put the approved text back in its place."""
    for finding in matching(edit.tx, linked_to(offered.id)).values():
        where = {"repository_id": finding.repository_id, "path": finding.file}
        placement = placements.update().filter_by(**where, rule_id=offered.rule_id)
        edit.tx.execute(placement.values(text=offered.text))
        set_status(edit, [finding], FindingStatus.RESOLVED)
