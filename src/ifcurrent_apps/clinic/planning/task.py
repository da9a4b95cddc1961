"""Re-planning as a guarded task: a plan is applied only if the schedule is as it was."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from datetime import UTC, date, datetime
from typing import ClassVar

import msgspec
from sqlalchemy import Connection, select, update

import ifcurrent
from ifcurrent_apps.clinic.appointments.changes import Columns, change
from ifcurrent_apps.clinic.appointments.states import Status
from ifcurrent_apps.clinic.clinics.clock import check_year
from ifcurrent_apps.clinic.clinics.tables import clinics
from ifcurrent_apps.clinic.notices.outbox import announce, news_of
from ifcurrent_apps.clinic.patients.tables import patients
from ifcurrent_apps.clinic.planning.plan import Plan
from ifcurrent_apps.clinic.planning.planner import make_plan
from ifcurrent_apps.clinic.planning.tables import plans
from ifcurrent_apps.clinic.planning.weights import Weights
from ifcurrent_apps.clinic.schedule import Appointment, Rule, Rules, Schedule, days, load
from ifcurrent_apps.clinic.scopes import clinic_scope
from ifcurrent_apps.site.errors import Conflict, Invalid, StaleVersion

MOST_DAYS = 366
MOST_SECONDS = 600

# A stale search is the warm start of the next round, so its first seconds are never wasted.
GRACE_SECONDS = 3.0


@dataclass(frozen=True)
class Replan(ifcurrent.Task[Schedule, Plan]):
    """Find new places for what absences, closures and downtime hit from `first` to `last`."""

    clinic_id: int
    first: date
    last: date
    seconds: float = 5.0
    by: str = "planner"  # for the audit trail
    now: datetime | None = None  # None follows the clock
    terms: dict[str, int] = field(default_factory=dict)  # weights set for this plan alone
    plan_id: int | None = None  # its row in `plans`, if the desk asked for it

    stale_code: ClassVar[str] = "SCHEDULE_CHANGED"
    safe_to_show: ClassVar[tuple[str, ...]] = ("clinic_id", "first", "last", "seconds")

    def __post_init__(self) -> None:
        check_year(self.first)
        check_year(self.last)
        if self.last < self.first:
            raise Invalid(f"The last day, {self.last}, is before the first, {self.first}.")
        if (self.last - self.first).days >= MOST_DAYS:
            raise Invalid(f"A plan covers at most {MOST_DAYS} days. Choose fewer.")
        if not 0 <= self.seconds <= MOST_SECONDS:
            raise Invalid(f"The planner may be given 0 to {MOST_SECONDS} seconds.")
        Weights().with_terms(self.terms)

    def scopes(self) -> list[ifcurrent.ScopeKey]:
        return [clinic_scope(self.clinic_id)]

    def read(self, tx: Connection) -> Schedule:
        zone = tx.scalar(select(clinics.c.timezone).where(clinics.c.id == self.clinic_id))
        if zone is None:
            raise ifcurrent.Skip("CLINIC_DELETED")
        return load(tx, self.clinic_id, days(self.first, self.last, zone))

    def compute(self, facts: Schedule, attempt: ifcurrent.Attempt[Plan]) -> Plan:
        weights, previous = facts.policy.rules.weights.with_terms(self.terms), attempt.previous
        return make_plan(
            facts,
            self._now(),
            seconds=self.seconds,
            weights=weights,
            # Patching a plan that was made at other prices would keep its choices.
            previous=previous if previous and previous.weights == weights else None,
            cancelled=attempt.cancelled,
            grace=GRACE_SECONDS,
            progress=lambda best: attempt.report(**asdict(best)),
        )

    def apply(self, tx: Connection, plan: Plan) -> Plan:
        now = self._now()
        stored = self.read(tx)
        _check_movable(stored, plan, now)
        _lock_patients(tx, stored, plan)
        try:
            for n, reason, columns in _edits(stored, plan):
                change(tx, n, plan.versions[n], by=self.by, at=now, reason=reason, **columns)
        except StaleVersion:
            raise ifcurrent.Stale("APPOINTMENT_CHANGED") from None
        applied = msgspec.json.encode(plan).decode()
        tx.execute(update(plans).filter_by(id=self.plan_id).values(applied=applied))
        # Checked after writing: only now does each moved patient's scope hold other clinics off.
        _check_rules(self.read(tx), plan)
        announce(tx, self.clinic_id, news_of(plan))
        return plan

    def evidence_of(self, plan: Plan) -> dict[str, float | bool]:
        return {
            "solver_seconds": round(plan.seconds, 2),
            "warm_start": plan.warm,
            "feasible": not plan.unplaced,
            "moved": len(plan.moves),
            "unplaced": len(plan.unplaced),
            "flagged": len(plan.flagged),
            "lower_bound": plan.bound,
            "score": plan.cost,
        }

    def _now(self) -> datetime:
        return (self.now or datetime.now(UTC)).astimezone(UTC)


def _edits(stored: Schedule, plan: Plan) -> Iterator[tuple[int, str, Columns]]:
    """Each appointment to change, the reason for the audit trail, and its new values."""
    after = plan.carried_out(stored).appointments
    for move in plan.moves:
        new = after[move.appointment_id]
        place = Columns(provider_id=new.provider_id, starts_at=new.start, ends_at=new.end)
        state = Columns(status=Status.BOOKED, flag=None, overbooked=False)
        yield new.id, _because(move.cause), place | state
    for lost in plan.unplaced:
        waiting = Columns(status=Status.NEEDS_RESCHEDULING, flag=lost.reason.message)
        yield lost.appointment_id, _because(lost.cause), waiting
    for pinned in plan.flagged:
        yield pinned.appointment_id, _because(pinned.cause), Columns(flag=pinned.cause.message)
    for n in plan.cleared:
        yield n, _because(None), Columns(flag=None)


def _because(cause: Rule | None) -> str:
    return f"Re-planned: {cause.message}" if cause else "Re-planned"


def _check_movable(stored: Schedule, plan: Plan, now: datetime) -> None:
    """The clock is no premise, yet it pins appointments while a plan waits for review."""
    if not plan.versions.keys() <= stored.appointments.keys():
        raise _broken("it names an appointment outside this clinic and these dates")
    taken = [stored.appointments[each.appointment_id] for each in plan.moves]
    dropped = (stored.appointments[each.appointment_id] for each in plan.unplaced)
    taken += [each for each in dropped if each.status is not Status.NEEDS_RESCHEDULING]
    if any(each.start < now for each in taken) or any(m.new.start < now for m in plan.moves):
        raise ifcurrent.Stale("TIME_PASSED")
    for each in taken:
        if each.pinned(now):
            raise _broken(f"appointment {each.id} is pinned")
    for move in plan.moves:
        new = stored.appointments[move.appointment_id].moved(move.new.provider_id, move.new.start)
        if new.provider_id not in stored.providers or new.span & stored.span != new.span:
            raise _broken(f"it moves appointment {new.id} out of this clinic or these dates")


def _lock_patients(tx: Connection, stored: Schedule, plan: Plan) -> None:
    """Plans of two clinics share no scope, so they take turns at the patients that they move."""
    moved = {stored.appointments[move.appointment_id].patient_id for move in plan.moves}
    query = select(patients.c.id).where(patients.c.id.in_(moved - {None})).order_by(patients.c.id)
    tx.execute(query.with_for_update(key_share=True))


def _check_rules(written: Schedule, plan: Plan) -> None:
    """Ask the hard rules about what is now in the tables, trusting nothing from the solver."""
    rules = Rules(written)
    for move in plan.moves:
        moved = written.appointments[move.appointment_id]
        if _is_elsewhere(written, moved):
            raise ifcurrent.Stale("PATIENT_BOOKED_ELSEWHERE")
        for violation in rules.check(moved):
            raise _broken(f"for appointment {moved.id}, {violation.message}")


def _is_elsewhere(schedule: Schedule, appointment: Appointment) -> bool:
    if appointment.patient_id is None:
        return False
    return any(map(appointment.span.overlaps, schedule.elsewhere.get(appointment.patient_id, ())))


def _broken(why: str) -> Conflict:
    return Conflict("PLAN_INVALID", f"The plan was not applied: {why}. Make a new plan.")
