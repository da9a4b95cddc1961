"""What any worker does at each heartbeat: recover lapsed leases, and note missed deadlines."""

import sqlalchemy as sa

from ifcurrent.backends.schema import jobs
from ifcurrent.backends.unit import SqlUnit
from ifcurrent.guard.decision import Outcome
from ifcurrent.jobs import breakers
from ifcurrent.jobs.states import UNFINISHED, State, announce, finished, note, unlocked

LEASE_EXPIRED = "LEASE_EXPIRED"
DEADLINE_PASSED = "DEADLINE_PASSED"


def sweep(unit: SqlUnit) -> int:
    """Return how many entries changed."""
    return _miss_deadlines(unit) + _recover_leases(unit) + breakers.unpark(unit)


def _miss_deadlines(unit: SqlUnit) -> int:
    # A message that is being sent may well arrive, so its sender decides.
    sending = sa.and_(jobs.c.state == State.RUNNING.value, jobs.c.kind == "message")
    late = unlocked(UNFINISHED, jobs.c.deadline < unit.now, ~sending)
    miss = jobs.update().where(late).values(finished(Outcome.MISSED, DEADLINE_PASSED, unit.now))
    return int(unit.connection.execute(miss).rowcount)


def _recover_leases(unit: SqlUnit) -> int:
    query = sa.select(jobs.c.id, jobs.c.attempts_allowed - jobs.c.attempts, jobs.c.code)
    query = query.where(State.RUNNING.rows, jobs.c.lease_until < unit.now)
    lapsed = unit.connection.execute(query.limit(1000).with_for_update(skip_locked=True)).all()
    for job_id, attempts_left, last_code in lapsed:
        if attempts_left <= 0:
            values = finished(Outcome.FAILED, LEASE_EXPIRED, unit.now)
        else:
            # An entry that kills its worker takes its neighbours along. Before they run out of
            # attempts, all of them are set apart to run one at a time.
            suspect = last_code == LEASE_EXPIRED or attempts_left == 1
            state = State.SUSPECT if suspect else State.WAITING
            values = {"state": state.value, "outcome": "RETRYABLE", "code": LEASE_EXPIRED}
        unit.connection.execute(jobs.update().where(jobs.c.id == job_id), values | {"error": None})
    if lapsed:
        note(unit, [row.id for row in lapsed], "recovered", code=LEASE_EXPIRED)
        announce(unit)
    return len(lapsed)
