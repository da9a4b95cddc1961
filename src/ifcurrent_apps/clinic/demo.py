"""A made-up clinic, and a morning in it on which a doctor falls ill."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from itertools import product
from pathlib import Path
from random import Random
from secrets import token_hex
from tempfile import TemporaryDirectory
from zoneinfo import ZoneInfo

from sqlalchemy import Connection, Engine

import ifcurrent
from ifcurrent_apps.clinic.appointments import changes
from ifcurrent_apps.clinic.appointments.states import Status
from ifcurrent_apps.clinic.clinics.clock import describe
from ifcurrent_apps.clinic.clinics.hours import DEFAULT_HOURS, parse_hours
from ifcurrent_apps.clinic.clinics.setup import Clinic, create_clinic
from ifcurrent_apps.clinic.patients.setup import add_patient
from ifcurrent_apps.clinic.planning.plan import Plan
from ifcurrent_apps.clinic.planning.report import lines, report, summary
from ifcurrent_apps.clinic.planning.task import Replan
from ifcurrent_apps.clinic.providers.absences import add_absence
from ifcurrent_apps.clinic.providers.setup import add_provider, find_provider
from ifcurrent_apps.clinic.schedule import Rules, Span, days
from ifcurrent_apps.clinic.schedule.loading import load
from ifcurrent_apps.clinic.store import Service, open_service, open_store
from ifcurrent_apps.clinic.treatments.equipment import add_equipment
from ifcurrent_apps.clinic.treatments.setup import Treatment, add_treatment, list_treatments
from ifcurrent_apps.clinic.users import ROLES
from ifcurrent_apps.site.accounts import add_tenant, add_user
from ifcurrent_apps.site.database import make_engine

_DOCTORS = {
    "Dr. Alder": "General practice",
    "Dr. Birch": "General practice",
    "Dr. Cedar": "General practice",
    "Dr. Elm": "Cardiology",
    "Dr. Hazel": "Cardiology",
}
_TREATMENTS = [  # name, minutes, specialty, whether it needs the ultrasound
    ("Follow-up", 15, "General practice", False),
    ("Consultation", 30, "General practice", False),
    ("Check-up", 45, "General practice", False),
    ("Heart consultation", 30, "Cardiology", False),
    ("Echocardiogram", 45, "Cardiology", True),
]
_USERS = {"Admin": "admin", "Desk": "staff", "Dr. Alder": "provider"}
_GIVEN = "Ada Ben Cleo Dev Eva Finn Gia Hugo Ines Jon Kira Leo Mia Noor Omar Pia"
_FAMILY = "Amber Azure Coral Indigo Ivory Jade Lilac Ochre Olive Russet Sepia Teal"
_DAYS = 12  # two working weeks
_QUARTER = timedelta(minutes=15)


def fill_demo_clinic(tx: Connection, monday: date) -> Clinic:
    """Make a tenant whose clinic is about four fifths booked for two weeks from `monday`."""
    tenant_id = add_tenant(tx, "Demo")
    zone = ZoneInfo("Europe/London")
    clinic = create_clinic(tx, tenant_id, "Orchard Clinic", zone, parse_hours(DEFAULT_HOURS))
    for name, specialty in _DOCTORS.items():
        add_provider(tx, clinic.id, name, [specialty])
    ultrasound = add_equipment(tx, clinic.id, "Ultrasound")
    for name, minutes, specialty, scans in _TREATMENTS:
        add_treatment(tx, clinic.id, name, minutes, specialty, [ultrasound] if scans else [])
    people = product(_GIVEN.split(), _FAMILY.split())
    patient_ids = [add_patient(tx, tenant_id, " ".join(name)) for name in people]

    dates = [monday + timedelta(days=n) for n in range(_DAYS)]
    rules = Rules(load(tx, clinic.id, days(dates[0], dates[-1], zone.key)))
    treatments, random = list_treatments(tx, clinic.id), Random(1)
    batch = []
    for session in (session for day in dates for session in rules.opening(day)):
        waiting, machine = random.sample(patient_ids, len(patient_ids)), set[datetime]()
        for doctor in sorted(rules.schedule.providers.values(), key=lambda each: each.id):
            offered = [each for each in treatments if each.specialty in doctor.specialties]
            batch += [
                visit | changes.Columns(provider_id=doctor.id, patient_id=waiting.pop())
                for visit in _fill(session, offered, machine, random)
            ]
    changes.create_all(tx, clinic.id, batch, by="demo", at=datetime.now(UTC))
    return clinic


def _fill(
    session: Span, treatments: list[Treatment], machine: set[datetime], random: Random
) -> list[changes.Columns]:
    """One doctor's session. `machine` collects the quarter hours of ultrasound use."""
    visits, start = [], session.start
    while start < session.end:
        treatment = random.choice(treatments)
        quarters = [start + n * _QUARTER for n in range(treatment.minutes // 15)]
        end, needed = quarters[-1] + _QUARTER, set(quarters if treatment.equipment_ids else ())
        if end > session.end or needed & machine or random.random() < 0.3:
            start += _QUARTER
            continue
        machine |= needed
        status = Status.CONFIRMED if random.random() < 0.12 else Status.BOOKED
        visits.append(
            changes.Columns(treatment_id=treatment.id, starts_at=start, ends_at=end, status=status)
        )
        start = end
    return visits


@contextmanager
def demo_service(say: Callable[[str], None]) -> Iterator[Service]:
    """The clinic with a user for each role and a doctor off sick. It is deleted afterwards."""
    today, password = datetime.now(UTC).date(), token_hex(5)
    start = next(day for n in range(3) if (day := today + timedelta(days=n)).weekday() < 5)
    sick_day = start + timedelta(days=3 if start.weekday() == 4 else 1)
    with TemporaryDirectory(prefix="ifcurrent-demo-") as folder, ExitStack() as stack:
        engine = make_engine(f"sqlite:///{Path(folder, 'clinic.db')}")
        stack.callback(engine.dispose)
        service = open_service(engine)
        with engine.begin() as tx:
            clinic = fill_demo_clinic(tx, start - timedelta(days=start.weekday()))
            doctor = find_provider(tx, clinic.id, "Dr. Birch")
            add_absence(tx, doctor, days(sick_day, sick_day, clinic.zone.key), "ill")
            for name, role in _USERS.items():
                add_user(tx, ROLES, clinic.tenant_id, name, role, password=password)
        say(f"Sign in as {' or '.join(_USERS)}, with the password {password}")
        say(f"{doctor.name} is ill on {sick_day:%A}. Nothing is kept once you stop the server.")
        yield service


def run_demo(say: Callable[[str], None]) -> None:
    with TemporaryDirectory(prefix="ifcurrent-demo-") as folder:
        url = f"sqlite:///{Path(folder, 'clinic.db')}"
        planner, desk = make_engine(url), make_engine(url)
        try:
            _morning(planner, desk, say)
        finally:
            planner.dispose()
            desk.dispose()


def _morning(engine: Engine, desk: Engine, say: Callable[[str], None]) -> None:
    store, today = open_store(engine), datetime.now(UTC).date()
    monday = today + timedelta(days=7 - today.weekday())
    tuesday = monday + timedelta(days=1)
    with engine.begin() as tx:
        clinic = fill_demo_clinic(tx, monday)
        doctor = find_provider(tx, clinic.id, "Dr. Birch")
        add_absence(tx, doctor, days(tuesday, tuesday, clinic.zone.key), "ill")
    task = Replan(clinic.id, monday, monday + timedelta(days=_DAYS - 1), seconds=3)

    pin = store.pin(task)
    say(f"{clinic.name} has {len(pin.facts.appointments)} appointments in the next two weeks.")
    say(f"{doctor.name} is ill on {tuesday:%A %Y-%m-%d}.\n\nPlanning, with no lock held...")
    plan = task.compute(pin.facts, ifcurrent.Attempt())
    with engine.connect() as tx:
        say(summary(report(tx, clinic, plan)))

    booked = open_store(desk).transact(lambda tx: _book(tx, task, clinic, plan), *task.scopes())
    say(f"\nBefore that is saved, the desk books {booked}: a slot that the plan wanted.")
    decision = store.commit(task, pin.ticket, plan)
    say(f"{decision.outcome} ({decision.code}). Nothing was moved. What changed:")
    for each in decision.changes:
        say(f"  {each.premise}: #{each.key} {each.kind}")

    say("\nPlanning again from fresh facts, with the refused plan as a warm start...")
    pin = store.pin(task)
    plan = task.compute(pin.facts, ifcurrent.Attempt(number=2, previous=plan))
    decision = store.commit(task, pin.ticket, plan)
    with engine.connect() as tx:
        say("\n".join(lines(report(tx, clinic, plan))))
    say(f"{decision.outcome}, with the desk's booking untouched.")


def _book(tx: Connection, task: Replan, clinic: Clinic, plan: Plan) -> str:
    """Give a new patient the first of the plan's new times that is still free."""
    patient_id = add_patient(tx, clinic.tenant_id, "Walter Walk-In")
    schedule = task.read(tx).unpack()
    rules, after = Rules(schedule), plan.carried_out(schedule).appointments
    wanted = (replace(after[m.appointment_id], id=0, patient_id=patient_id) for m in plan.moves)
    shortest = (replace(each, end=each.start + _QUARTER) for each in wanted)
    slot = next(each for each in shortest if not rules.check(each))
    number = changes.create(
        tx,
        clinic.id,
        by="front desk",
        at=datetime.now(UTC),
        provider_id=slot.provider_id,
        patient_id=patient_id,
        starts_at=slot.start,
        ends_at=slot.end,
    )
    doctor = find_provider(tx, clinic.id, slot.provider_id)
    return f"#{number}, {describe(slot.span, clinic.zone)} with {doctor.name}"
