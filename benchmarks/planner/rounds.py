"""Whole re-planning rounds on a database: their time, and whether they land beside bookings.

python -m benchmarks.planner.rounds [--size 1000] [--db URL] [--landings 20]
"""

import argparse
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random
from statistics import median
from tempfile import TemporaryDirectory
from threading import Event, Thread
from time import perf_counter
from zoneinfo import ZoneInfo

from sqlalchemy import Connection

import ifcurrent
from benchmarks.planner.generate import generate
from benchmarks.planner.instances import SLOT, as_schedule
from ifcurrent_apps.clinic.appointments import changes
from ifcurrent_apps.clinic.clinics.hours import DEFAULT_HOURS, parse_hours
from ifcurrent_apps.clinic.clinics.setup import create_clinic
from ifcurrent_apps.clinic.patients.setup import add_patient
from ifcurrent_apps.clinic.planning.task import Replan
from ifcurrent_apps.clinic.providers.absences import add_absence
from ifcurrent_apps.clinic.providers.setup import add_provider, find_provider
from ifcurrent_apps.clinic.schedule import Appointment, Rules, Schedule, Span, load
from ifcurrent_apps.clinic.store import open_store
from ifcurrent_apps.clinic.treatments import equipment
from ifcurrent_apps.clinic.treatments.setup import add_treatment
from ifcurrent_apps.site.accounts import add_tenant
from ifcurrent_apps.site.database import make_engine


def store_schedule(tx: Connection, schedule: Schedule) -> Replan:
    """Write a generated schedule as a new clinic, and return the task that re-plans it."""
    tenant = add_tenant(tx, f"Benchmark {perf_counter()}")
    clinic = create_clinic(tx, tenant, "Clinic", ZoneInfo("UTC"), parse_hours(DEFAULT_HOURS)).id
    providers, treatments = {}, {(): None}
    for n, provider in schedule.providers.items():
        providers[n] = add_provider(tx, clinic, f"Provider {n}", provider.specialties)
        for span in provider.absences:
            add_absence(tx, find_provider(tx, clinic, providers[n]), span)
    for n, item in schedule.equipment.items():
        machine = equipment.add_equipment(tx, clinic, f"Machine {n}", item.quantity)
        treatments[(n,)] = add_treatment(tx, clinic, f"Scan {n}", 15, None, [machine])
        for span in item.downtime:
            equipment.add_downtime(tx, equipment.find_equipment(tx, clinic, machine), span)
    visits = schedule.appointments.values()
    patients = {n: add_patient(tx, tenant, f"Patient {n}") for n in {a.patient_id for a in visits}}
    batch = [
        changes.Columns(
            provider_id=providers[each.provider_id],
            patient_id=patients[each.patient_id],
            treatment_id=treatments[each.equipment],
            specialty=each.specialty,
            starts_at=each.start,
            ends_at=each.end,
            status=each.status,
        )
        for each in visits
    ]
    changes.create_all(tx, clinic, batch, by="benchmark", at=datetime.now(UTC))
    first, last = schedule.span.start, schedule.span.end - timedelta(days=1)
    return Replan(clinic, first.date(), last.date(), now=first)


def booker(store: ifcurrent.Store, task: Replan) -> Callable[[], int]:
    """Something that books a free quarter of an hour within the task's dates on each call."""
    random = Random(1)

    def book(tx: Connection) -> int:
        while True:
            start = task.now + random.randrange(96 * (task.last - task.first).days) * SLOT
            if start.weekday() > 4 or not 9 <= start.hour < 18:
                continue
            rules = Rules(load(tx, task.clinic_id, Span(start, start + SLOT), patient_ids=[]))
            for provider_id in rules.schedule.providers:
                if not rules.check(Appointment(0, provider_id, None, start, start + SLOT)):
                    place = {
                        "provider_id": provider_id,
                        "starts_at": start,
                        "ends_at": start + SLOT,
                    }
                    return changes.create(tx, task.clinic_id, by="desk", at=task.now, **place)

    return lambda: store.transact(book, *task.scopes())


@contextmanager
def every(seconds: float, action: Callable[[], int]) -> Iterator[list[int]]:
    results, done = [], Event()

    def repeat() -> None:
        while not done.wait(seconds):
            results.append(action())

    thread = Thread(target=repeat)
    thread.start()
    try:
        yield results
    finally:
        survived = thread.is_alive()
        done.set()
        thread.join()
    assert survived, "A booking failed."


def warm_round(store: ifcurrent.Store, task: Replan) -> list[float]:
    """Seconds to pin, compute and commit after one booking has made a plan stale."""
    stale = replace(task, seconds=1).compute(store.pin(task).facts, ifcurrent.Attempt())
    booker(store, task)()
    began = perf_counter()
    pin = store.pin(task)
    pinned = perf_counter()
    plan = task.compute(pin.facts, ifcurrent.Attempt(number=2, previous=stale))
    computed = perf_counter()
    assert store.commit(task, pin.ticket, plan).outcome == "APPLIED"
    return [pinned - began, computed - pinned, perf_counter() - computed]


def lands(store: ifcurrent.Store, task: Replan) -> bool:
    with every(2, booker(store, task)) as booked:
        decision = store.run(task)
    after = store.pin(task).facts
    assert set(booked) <= after.appointments.keys(), "A booking was lost."
    return decision.outcome == "APPLIED" and not Rules(after).violations()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=1000)
    parser.add_argument("--db", help="an empty database; by default a temporary SQLite file")
    parser.add_argument("--landings", type=int, default=20)
    arguments = parser.parse_args()
    with TemporaryDirectory() as folder:
        engine = make_engine(arguments.db or f"sqlite:///{Path(folder, 'clinic.db')}")
        store = open_store(engine)

        def fresh(seed: int) -> Replan:
            with engine.begin() as tx:
                return store_schedule(tx, as_schedule(generate(arguments.size, seed)))

        rounds = [warm_round(store, fresh(seed)) for seed in range(1, 6)]
        pin, compute, commit = map(median, zip(*rounds, strict=True))
        print(f"warm round, median of 5: {median(map(sum, rounds)):.3f} s", end=" ")
        print(f"(pin {pin:.3f}, compute {compute:.3f}, commit {commit:.3f})", flush=True)
        landed = sum(lands(store, fresh(seed)) for seed in range(1, arguments.landings + 1))
        print(f"landed beside a booking every 2 s: {landed} of {arguments.landings}")
        engine.dispose()


if __name__ == "__main__":
    main()
