"""Whether a ledger entry's records can explain how it ended."""

from typing import Any

import sqlalchemy as sa

from ifcurrent.backends.schema import decisions, jobs
from ifcurrent.guard.decision import Outcome
from ifcurrent.guard.errors import TicketError
from ifcurrent.guard.ticket import Ticket

WITH_DECISION = jobs.outerjoin(decisions, decisions.c.id == jobs.c.decision_id)
COLUMNS = [
    jobs.c.ticket,
    decisions.c.id.label("decided_ticket"),
    decisions.c.job_id.label("decided_for"),
]
"""What the functions here need of `WITH_DECISION`, beside an entry's id, subject and outcome."""


def lacks_decision(entry: sa.Row[Any]) -> bool:
    return entry.outcome == Outcome.STALE_REJECTED and entry.decided_ticket is None


def mismatch(entry: sa.Row[Any]) -> str | None:
    """Say why a stored command's ticket, decision and lease are not those of one run."""
    if entry.ticket is None or entry.outcome not in (Outcome.STALE_REJECTED, Outcome.FAILED):
        return None
    try:
        ticket = Ticket.parse(entry.ticket)
    except TicketError:
        return "Its stored ticket cannot be read."
    if ticket.subject != entry.subject:
        return "Its ticket was pinned for other work."
    if lacks_decision(entry):
        return "Its decision is no longer on record."
    if entry.decided_ticket not in (None, ticket.id):
        return "Its decision was made on another ticket."
    if entry.decided_ticket and entry.decided_for != entry.id:
        return "Its ticket was decided elsewhere, not under this entry's lease."
    return None
