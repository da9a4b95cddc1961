"""Automatic approval. It approves or it hands over to a person, and it never rejects."""

from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum

import sqlalchemy as sa

import ifcurrent
from ifcurrent_apps.rules.approval.judging import REASONS, Context, Judgement, judge
from ifcurrent_apps.rules.approval.measures import may_overlap
from ifcurrent_apps.rules.approval.modes import Mode, mode_of
from ifcurrent_apps.rules.approval.premises import read_case
from ifcurrent_apps.rules.approval.tables import reviews
from ifcurrent_apps.rules.audit.log import Edit
from ifcurrent_apps.rules.codes import explain
from ifcurrent_apps.rules.columns import now
from ifcurrent_apps.rules.rulebook.rules import covering, matching
from ifcurrent_apps.rules.rulebook.versions import get_version, make_current
from ifcurrent_apps.rules.scope import WorkspaceTask
from ifcurrent_apps.rules.service import Service
from ifcurrent_apps.rules.workspaces.repositories import clones
from ifcurrent_apps.site.accounts import Person


class Verdict(StrEnum):
    PENDING = "pending"
    APPROVED = "approved"
    WOULD_APPROVE = "would_approve"
    HANDED_OVER = "handed_over"


@dataclass(frozen=True)
class ReviewVersion(WorkspaceTask[Context, Judgement]):
    version_id: int

    recomputes = 0
    stale_code = "CONTEXT_CHANGED"
    safe_to_show = ("workspace_id", "version_id")

    def read(self, tx: sa.Connection) -> Context:
        case = read_case(tx, self.workspace_id, self.version_id)
        if (mode := mode_of(tx, self.workspace_id)) is Mode.MANUAL:
            raise ifcurrent.Skip("AUTOMATIC_APPROVAL_OFF")
        cited = {finding.repository_id for finding in case.findings.values()}
        related = {
            other.id: other
            for other in matching(tx, covering(self.workspace_id, case.rule.project_id))
            if other.id != case.rule.id and other.text and may_overlap(case.rule.globs, other.globs)
        }
        return Context(
            mode=mode,
            proposal=case.proposal,
            rule=case.rule,
            findings=case.findings,
            evidence={finding.id: finding.evidence for finding in case.findings.values()},
            repositories={c.id: c for c in clones(tx, self.workspace_id) if c.id in cited},
            related=related,
        )

    def compute(self, context: Context, attempt: ifcurrent.Attempt[Judgement]) -> Judgement:
        return judge(attempt.deps, context)

    def apply(self, tx: sa.Connection, judgement: Judgement) -> None:
        edit, case = self.edit(tx), read_case(tx, self.workspace_id, self.version_id)
        if judgement.reasons:
            verdict = Verdict.HANDED_OVER
        elif mode_of(tx, self.workspace_id) is Mode.SHADOW:
            verdict = Verdict.WOULD_APPROVE
        else:
            verdict = Verdict.APPROVED
            note = f"Approved automatically: {judgement.model} scored it {judgement.score}."
            make_current(edit, case.rule, self.version_id, case.proposal.number, note)
        review = reviews.update().filter_by(version_id=self.version_id)
        tx.execute(review.values(**vars(judgement), verdict=verdict, at=now()))
        detail = ", ".join(judgement.reasons)
        edit.record(f"review.{verdict}", detail, rule_id=case.rule.id, version_id=self.version_id)

    def evidence_of(self, judgement: Judgement) -> dict[str, str | float | None]:
        return {"model": judgement.model, "score": judgement.score}


def request_review(edit: Edit, version_id: int) -> None:
    """Queue a new proposal for the judge, in the transaction that writes it."""
    if mode_of(edit.tx, edit.workspace_id) is not Mode.MANUAL:
        job_id = ifcurrent.enqueue(edit.tx, ReviewVersion(edit.workspace_id, None, version_id))
        pending = {"verdict": Verdict.PENDING, "reasons": [], "explanation": "", "at": now()}
        edit.tx.execute(reviews.insert().values(version_id=version_id, job_id=job_id, **pending))


@dataclass(frozen=True)
class Review:
    verdict: Verdict
    reasons: dict[str, str]
    """Each reason's code, and what it means."""
    changes: list[ifcurrent.Change]
    """With CONTEXT_CHANGED, what changed while the judge was thinking."""
    model: str | None
    score: float | None
    explanation: str
    at: datetime


def review_of(service: Service, actor: Person, version_id: int) -> Review | None:
    """What automatic approval made of a version, if it was asked."""
    with service.engine.connect() as tx:
        get_version(tx, actor, version_id)
        row = tx.execute(reviews.select().filter_by(version_id=version_id)).first()
    if row is None:
        return None
    reasons = {code: REASONS[code] for code in row.reasons}
    review = Review(
        Verdict(row.verdict), reasons, [], row.model, row.score, row.explanation, row.at
    )
    return _as_its_job_ended(service, review, row.job_id) if row.verdict == "pending" else review


def _as_its_job_ended(service: Service, review: Review, job_id: int) -> Review:
    """A review that went stale or failed has written nothing, so its job must tell."""
    handed_over = replace(review, verdict=Verdict.HANDED_OVER)
    try:
        job = service.store.job(job_id)
    except ifcurrent.JobError:  # pruned since
        return handed_over
    if job.outcome in (None, ifcurrent.Outcome.RETRYABLE, ifcurrent.Outcome.APPLIED):
        return review
    code = job.code or str(job.outcome)
    return replace(handed_over, reasons={code: explain(code)}, changes=job.changes)
