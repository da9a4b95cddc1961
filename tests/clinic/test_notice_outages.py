"""Drills: a provider or the address lookup fails, and the desk carries on."""

import threading
from contextlib import contextmanager
from datetime import timedelta
from itertools import product

import pytest

from ifcurrent_apps.clinic.notices.messages import Notice
from ifcurrent_apps.clinic.planning.task import Replan
from tests.clinic.notices import book, deliver, fates, health, hook_up, move, set_status


def free_times():
    return ((f"{hour}:00", day) for day, hour in product(range(1, 5), (10, 11, 13, 14, 15, 16, 17)))


def under_review(office):
    found = office.admin.get("/console/api/actions", params={"outcome": "DEGRADED_REVIEW"})
    return found.json()["items"]


@contextmanager
def working(office):
    stop = threading.Event()
    worker = threading.Thread(target=lambda: office.store.work(stop=stop))
    worker.start()
    try:
        yield
    finally:
        stop.set()
        worker.join()


def test_the_provider_goes_down_hangs_refuses_and_returns(any_office, receiver, clock):
    office, times = any_office, free_times()
    hook_up(office, receiver)
    office.service.post.timeout = 120

    receiver.stop()
    booked = [book(office, *next(times)) for _ in range(8)]
    deliver(office)
    codes = [fates(office, n)[0][1] for n in booked]
    assert codes == ["UNREACHABLE"] * 5 + ["BREAKER_OPEN"] * 3

    receiver.answer = "hang"
    receiver.start()
    clock.advance(seconds=31)
    with working(office):
        assert receiver.holding.acquire(timeout=60)
        # The send is hanging for certain, so these changes wait for nothing that it holds.
        booked.append(book(office, *next(times)))
        move(office, booked[0], "15:00")
        set_status(office, booked[1], "cancelled")
        assert health(office)[1]["status"] == "UP"
        receiver.let_go.set()

    for receiver.answer, receiver.headers in [(429, {"Retry-After": "600"}), (500, {})]:
        tried = len(receiver.ids)
        booked.append(book(office, *next(times)))
        clock.advance(minutes=11)
        deliver(office)
        assert len(receiver.ids) == tried + 1
        if receiver.answer == 429:
            clock.advance(minutes=9)
            deliver(office)
            assert len(receiver.ids) == tried + 1

    clock.advance(seconds=11)
    deliver(office)
    status, report = health(office)
    assert (status, report["status"]) == (200, "UP")
    assert {each.partition(":")[0] for each in report["degraded"]} == {
        "BREAKER_OPEN",
        "BACKLOG_OLD",
    }
    reasons = {it["code"]: it["reason"] for it in under_review(office) if it["kind"] == "health"}
    assert "webhook of clinic 1" in reasons["BREAKER_OPEN"]
    assert "HTTP_500" in reasons["BREAKER_OPEN"]
    assert "has been due for" in reasons["BACKLOG_OLD"]
    held = [it for it in under_review(office) if it["kind"] == "message"]
    assert {tuple(it["actions"]) for it in held} == {("cancel",)}
    assert "webhook" not in office.outsider.get("/console/health").text
    assert receiver.accepted == []

    receiver.answer = 204
    for _ in range(2):
        clock.advance(hours=2)
        deliver(office)
    told = sorted((n, kind) for kind, n, _ in receiver.news())
    assert told == list(zip(booked, ["moved", "cancelled", *["booked"] * 9], strict=True))
    assert health(office) == (200, {"status": "UP", "degraded": []})
    assert under_review(office) == []


@pytest.mark.parametrize("answer", ["hang", "drip"])
def test_a_provider_that_never_answers_frees_the_workers_slots(office, receiver, answer):
    hook_up(office, receiver)
    receiver.answer, office.service.post.timeout = answer, 0.3
    for time in list(free_times())[:16]:
        book(office, *time)
    plan = office.store.enqueue(Replan(office.north.clinic.id, office.monday, office.monday, 0))
    office.store.work(until_idle=True, concurrency=4)

    assert office.store.job(plan).outcome == "APPLIED"
    assert {job.code for job in office.store.jobs(task=Notice, outcome="RETRYABLE")} == {"TIMEOUT"}
    assert len(receiver.ids) <= 4 + 4  # four failures leave the breaker shut for four more


def test_a_notice_has_six_attempts_in_a_day_under_one_id(office, receiver, clock):
    hook_up(office, receiver)
    receiver.answer, began = 500, clock.now()
    n = book(office)
    [job] = [each for each in office.store.jobs() if each.due_at < began + timedelta(hours=1)]
    while job.outcome != "FAILED":
        clock.go_to(job.due_at + timedelta(seconds=1))
        deliver(office)
        job = office.store.job(job.id)

    assert receiver.ids == receiver.ids[:1] * 6
    assert timedelta(hours=19) < clock.now() - began < timedelta(hours=24, minutes=1)
    assert office.staff.get(f"/api/appointments/{n}").json()["status"] == "booked"

    receiver.answer = 204
    clock.advance(seconds=31)
    deliver(office)
    assert office.admin.post(f"/console/api/actions/{job.id}/retry").status_code == 200
    deliver(office)
    assert fates(office, n) == [("booked", "sent")]


def test_a_failing_address_lookup_opens_its_own_breaker(any_office, receiver, clock):
    def rename(old, new):
        with any_office.engine.begin() as tx:
            tx.exec_driver_sql(f"ALTER TABLE patients RENAME COLUMN {old} TO {new}")

    hook_up(any_office, receiver)
    booked = [book(any_office, *time) for time in list(free_times())[:6]]
    rename("email", "gone")
    deliver(any_office)
    [reason] = health(any_office)[1]["degraded"]
    assert reason.startswith("BREAKER_OPEN: The breaker of address lookup opened")
    assert receiver.ids == []

    rename("gone", "email")
    clock.advance(minutes=2)
    deliver(any_office)
    assert sorted(n for _, n, _ in receiver.news()) == booked
