"""Real workers that are killed, frozen, stopped or mistaken about the time."""

import subprocess
import sys
from contextlib import closing
from signal import SIGCONT, SIGKILL, SIGSTOP, SIGTERM

import pytest

from tests.jobs.processes import Fatal, worker_process
from tests.jobs.tasks import Double, DoubleAndTell, Notice
from tests.jobs.world import World, from_now
from tests.support.flavours import Flavour
from tests.support.postgres import Postgres
from tests.support.waiting import eventually


def kinds_of_event(job):
    return [event.kind for event in job.history]


def lapse(world):
    """Let every lease run out, without waiting and without running anything."""
    world.drain(world.open_store(), after=31)


def freeze(world, worker):
    # A process that is frozen with SQLite's one write lock stops everybody, so take it first.
    with world.outside.begin() as tx:
        tx.exec_driver_sql("UPDATE items SET value = value WHERE id = 20")
        worker.signal(SIGSTOP)


@pytest.mark.parametrize("point", ["pin", "compute", "recheck", "apply", "committed"])
def test_a_job_applies_once_wherever_its_worker_is_killed(world, store, script, point):
    job_id = store.enqueue(DoubleAndTell())
    with worker_process(world, point) as worker:
        worker.reached()
        worker.signal(SIGKILL)
        assert worker.ended() == -SIGKILL
    assert world.results() == ([20] if point == "committed" else [])
    # PostgreSQL takes a moment to notice, and keeps the dead worker's row locks until then.
    eventually(lambda: world.drain(after=31) or store.job(job_id).outcome == "APPLIED")
    assert kinds_of_event(store.job(job_id)) == ([] if point == "committed" else ["recovered"])
    assert (world.results(), len(store.decisions()), script.sent) == ([20], 1, [10])


def test_a_message_whose_sender_is_killed_is_sent_again_with_the_same_key(world, store, script):
    store.enqueue(Notice())
    with worker_process(world, "send") as worker:
        key = worker.reached()
    eventually(lambda: world.drain(after=31) or script.sent)
    assert [attempt.idempotency_key for attempt in script.attempts] == [key]


@pytest.mark.parametrize("wakes", ["before", "after"])
def test_a_frozen_worker_writes_nothing_once_its_namesake_has_the_job(world, store, wakes):
    job_id = store.enqueue(DoubleAndTell())
    # Just before its commit no heartbeat can warn it any more, so only the fence stops it. An
    # event loop cannot be paused there without also pausing a heartbeat that holds a lock.
    point = "compute" if world.flavour.asynchronous else "about to commit"
    with worker_process(world, point, until_idle=True, lease=0.5) as frozen:
        frozen.reached()
        freeze(world, frozen)
        with worker_process(world, "compute") as successor:
            successor.reached()
            if wakes == "after":
                successor.go_on()
                world.finished(job_id)
            frozen.go_on()
            frozen.signal(SIGCONT)
            assert frozen.ended() == 0
            if wakes == "before":
                assert (store.job(job_id).state, world.results()) == ("running", [])
                successor.go_on()
            assert world.finished(job_id).attempts == 2
    assert (world.results(), len(store.decisions()), len(store.jobs(task=Notice))) == ([20], 1, 1)


@pytest.mark.only(backend="postgres", asynchronous=False)
def test_a_worker_frozen_inside_its_commit_loses_the_job_and_writes_nothing(world, store):
    job_id = store.enqueue(DoubleAndTell())
    with worker_process(world, "apply", until_idle=True, lease=0.5) as frozen:
        frozen.reached()
        frozen.signal(SIGSTOP)
        with world.working():
            assert world.finished(job_id).attempts == 2
        frozen.go_on()
        frozen.signal(SIGCONT)
        assert frozen.ended() == 0
    assert (world.results(), len(store.decisions()), len(store.jobs(task=Notice))) == ([20], 1, 1)


@pytest.mark.only(asynchronous=False)
def test_a_job_that_kills_every_worker_fails_and_its_neighbours_do_not(world, store):
    fatal = store.enqueue(Fatal())
    neighbours = [store.enqueue(Double(item)) for item in (1, 2, 3)]
    deaths = 0
    while store.job(fatal).state != "done":
        # The neighbours never finish while it is there to kill them.
        with worker_process(world, hang=True) as worker:
            assert worker.ended() == -SIGKILL
        deaths += 1
        eventually(lambda: lapse(world) or not store.jobs(state="running"))
    world.drain()
    assert (store.job(fatal).outcome, store.job(fatal).code, deaths) == (
        "FAILED",
        "LEASE_EXPIRED",
        5,
    )
    assert {store.job(job_id).outcome for job_id in neighbours} == {"APPLIED"}
    assert world.results() == [20, 40, 60]


def test_on_sigterm_a_worker_finishes_what_it_has_and_takes_no_more(world, store):
    running, waiting = store.enqueue(Double(1)), store.enqueue(Double(2))
    with worker_process(world, "compute", concurrency=1) as worker:
        worker.reached()
        worker.signal(SIGTERM)
        worker.go_on()
        assert worker.ended() == 0
    assert (store.job(running).outcome, store.job(waiting).attempts) == ("APPLIED", 0)


@pytest.mark.only(backend="postgres", asynchronous=False)
@pytest.mark.parametrize("error", [-3600, 3600])
def test_a_workers_wrong_clock_moves_no_lease_due_time_or_deadline(world, store, error):
    elsewhere = store.enqueue(Double(1))
    with worker_process(world, "compute", concurrency=1) as right:
        right.reached()
        later = store.enqueue(Double(2), at=from_now(1800))
        due = store.enqueue(Double(3), deadline=from_now(1800))
        with worker_process(world, "compute", clock_error=error, until_idle=True) as wrong:
            wrong.reached()
            leases = world.execute("SELECT lease_until FROM ifcurrent_jobs WHERE state = 'running'")
            assert [0 < until - from_now(0).timestamp() < 31 for (until,) in leases] == [True] * 2
            wrong.go_on()
            assert wrong.ended() == 0
        right.go_on()
        assert world.finished(elsewhere).history == []
    assert (store.job(later).attempts, store.job(due).outcome) == (0, "APPLIED")
    assert from_now(-60) < store.job(due).finished_at < from_now(0)


def test_workers_outlive_a_crash_of_the_server(loop):
    flavours = [Flavour("postgres", "psycopg", False), Flavour("postgres", "asyncpg", True)]
    with Postgres() as server, server.database() as url:
        for flavour in flavours:
            with closing(World(flavour, url, loop)) as world:
                world.reset()
                crash_under_two_workers(server, world)


def crash_under_two_workers(server, world):
    """One has applied and not committed; the other returns from `compute` during the outage."""
    store = world.store
    ids = [store.enqueue(Double(1))]
    with worker_process(world, "compute", concurrency=1) as computing:
        computing.reached()
        ids.append(store.enqueue(DoubleAndTell(2)))
        with worker_process(world, "apply", concurrency=1) as committing:
            committing.reached()
            server.stop()
            computing.go_on()
            committing.go_on()
            server.start()
            world.outside.dispose()
            assert [world.finished(job_id).attempts for job_id in ids] == [1, 1]
        assert world.finished(store.enqueue(Double(3))).outcome == "APPLIED"
    assert world.results() == [20, 40, 60]


@pytest.mark.usefixtures("postgres")
def test_a_small_fault_run_loses_nothing_and_applies_nothing_twice(pytestconfig):
    command = [
        sys.executable,
        "benchmarks/jobs/faults.py",
        "--jobs=400",
        "--repeats=1",
        "--lease=1",
    ]
    done = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "400 jobs, 5 faults: 0 lost, 0 applied twice" in done.stdout
    assert " s | " in done.stdout, "No fault interrupted any job."
