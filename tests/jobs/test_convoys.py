"""Jobs that share a transaction keep, each for itself, every guarantee of a job alone."""

import asyncio
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace

import pytest
import sqlalchemy as sa
from sqlalchemy import orm

import ifcurrent
from ifcurrent.backends.retrying import Fault
from ifcurrent.jobs import convoy, runner, slots, worker
from tests.jobs.tasks import Double, items, results
from tests.jobs.world import PATIENCE, Pause, from_now
from tests.support.waiting import eventually

ITEMS = range(1, 7)
DOUBLED = [item * 20 for item in ITEMS]


class Together(Double):
    broken = None

    def apply(self, tx, value):
        self.transactions.append(tx)
        super().apply(tx, value)
        if self.item == self.broken:
            raise ifcurrent.Permanent("BROKEN")


@dataclass(frozen=True)
class Count(Together):
    recomputes = 10

    def compute(self, facts, attempt):
        return super().compute(facts, attempt) // 2 + 1

    def apply(self, tx, value):
        tx.execute(items.update().where(items.c.id == self.item).values(value=value))


@pytest.fixture(autouse=True)
def untimed(monkeypatch):
    """However slow the machine, every job counts as quick and no convoy as late."""
    monkeypatch.setattr(Together, "transactions", [], raising=False)
    monkeypatch.setattr(runner, "QUICK", 3600)
    monkeypatch.setattr(convoy, "LATE_AFTER", 3600)
    monkeypatch.setattr(slots, "CONVOY_SECONDS", 3600)
    monkeypatch.setattr(slots, "SLOT_WAIT", 3600)


@pytest.fixture
def proven(monkeypatch):
    """Every task has been quick for long enough."""
    monkeypatch.setattr(slots, "Pace", partial(slots.Pace, streak=slots.MOST_SEATS))


@pytest.fixture
def run_together(world, script, proven):
    """Run jobs as one convoy, with `meanwhile(their ids)` in the last one's computation."""

    def run(tasks, meanwhile=lambda ids: None, store=None):
        store = store or world.open_store(Together, Count)
        ids = [store.enqueue(task) for task in tasks]
        script.then(*[lambda _: None] * (len(ids) - 1), lambda _: meanwhile(ids))
        store.work(until_idle=True, concurrency=2)
        return [store.job(job_id) for job_id in ids]

    return run


def transactions_for_a_backlog(world, kind, concurrency=2):
    store = world.open_store(kind)
    with world.outside.begin() as tx:
        for number in range(30):
            ifcurrent.enqueue(tx, kind(number % 20 + 1))
    store.work(until_idle=True, concurrency=concurrency)
    assert len(world.results()) == len(store.jobs(outcome="APPLIED")) == 30
    return len(set(Together.transactions))


def test_a_backlog_of_quick_jobs_comes_to_share_transactions(world):
    assert slots.QUICK_IN_A_ROW < transactions_for_a_backlog(world, Together) < 30


class OptsOut(Together):
    shares_transactions = False


class Scoped(Together):
    def scopes(self):
        return []


class HasOneAttempt(Together):
    retry_delays = ()


class HasOneRound(Together):
    recomputes = 0


class Configures(Together):
    def apply(self, tx, value):
        postgres = tx.dialect.name == "postgresql"
        tx.execute(sa.text("SET LOCAL app.tenant = 1" if postgres else "PRAGMA defer_foreign_keys"))
        super().apply(tx, value)


@pytest.mark.only(asynchronous=False)
@pytest.mark.parametrize("kind", [OptsOut, Scoped, HasOneAttempt, HasOneRound, Configures])
def test_jobs_that_may_not_share_never_do(world, kind):
    assert transactions_for_a_backlog(world, kind) >= 30


@pytest.mark.only(asynchronous=False)
def test_slow_jobs_never_share(world, monkeypatch):
    monkeypatch.setattr(runner, "QUICK", 0)
    assert transactions_for_a_backlog(world, Together) >= 30


@pytest.mark.only(asynchronous=False)
def test_with_one_slot_each_job_is_pinned_after_the_one_before_it_applied(world, proven):
    assert transactions_for_a_backlog(world, Together, concurrency=1) == 30


def test_jobs_that_end_together_commit_together_with_a_decision_each(world, run_together):
    jobs = run_together(map(Together, ITEMS))
    assert (len(set(Together.transactions)), len(Together.transactions)) == (1, len(ITEMS))
    assert world.results() == DOUBLED
    assert {(job.state, job.outcome, job.decision.outcome) for job in jobs} == {
        ("done", "APPLIED", "APPLIED")
    }
    assert [job.decision.job_id for job in jobs] == [job.id for job in jobs]


def test_a_stale_job_is_refused_and_its_companions_apply(world, run_together):
    first, *others = run_together(map(Together, ITEMS), lambda _: world.edit(1, 0))
    _, refused = world.store.decisions(job_id=first.id)
    assert refused.changes == [ifcurrent.Change("items", "changed", 1)]
    assert {(job.outcome, job.rounds) for job in others} == {("APPLIED", 0)}
    assert world.results() == [0, *DOUBLED[1:]]
    assert len(set(Together.transactions)) == 2


def test_a_skip_and_a_fault_are_recorded_without_computing_again(world, script, run_together):
    script.then(RuntimeError())
    jobs = run_together([Together(1), Together(99), Together(3)])
    script.steps.clear()
    assert [job.outcome for job in jobs] == ["RETRYABLE", "SKIPPED", "APPLIED"]
    assert (len(script.attempts), world.results()) == (2, [60])


def test_a_read_that_fails_costs_its_companions_no_attempt(world, script, run_together):
    class Misreads(Together):
        def read(self, tx):
            if self.item == 2:
                tx.execute(sa.text("SELECT * FROM nowhere"))
            return super().read(tx)

    jobs = run_together(map(Misreads, [1, 2, 3]), store=world.open_store(Misreads))
    script.steps.clear()
    assert [(job.outcome, job.attempts) for job in jobs] == [
        ("APPLIED", 1),
        ("RETRYABLE", 1),
        ("APPLIED", 1),
    ]


def test_a_compare_and_set_that_fails_takes_back_its_own_writes_alone(world, run_together):
    class Compares(Together):
        def apply(self, tx, value):
            super().apply(tx, value)
            if self.item == 1:
                raise ifcurrent.Stale("LOST")

    first, *_ = run_together(map(Compares, ITEMS), store=world.open_store(Compares))
    assert (first.code, world.results()) == ("LOST", DOUBLED[1:])


def test_a_job_that_needs_approval_is_held_and_not_taken_along(world, proven):
    store = world.open_store(Together)
    ids = [store.enqueue(Together(item), approvals=int(item == 3)) for item in ITEMS]
    store.work(until_idle=True, concurrency=2)
    assert store.job(ids[2]).state == "held"
    assert world.results() == DOUBLED[:2] + DOUBLED[3:]


def test_a_result_after_its_deadline_is_not_taken_along(world, script, proven):
    store = world.open_store(Together)
    late = store.enqueue(Together(1), deadline=from_now(600))
    store.enqueue(Together(2))
    with pytest.MonkeyPatch.context() as patch:
        script.then(lambda _: patch.setattr("ifcurrent.guard.clock.skew", 601))
        store.work(until_idle=True, concurrency=2)
    assert (store.job(late).outcome, world.results()) == ("MISSED", [40])


def test_nobody_waits_for_a_companion_that_turns_out_slow(world, script, proven, monkeypatch):
    store, slow = world.open_store(Together), Pause()
    ids = [store.enqueue(Together(item)) for item in ITEMS]
    script.then(lambda _: None, lambda _: None, slow)
    with world.working(store, concurrency=2):
        slow.reached()
        monkeypatch.setattr(convoy, "LATE_AFTER", 0)
        eventually(lambda: world.results() == DOUBLED[:2] + DOUBLED[3:])
        slow.release()
        assert {world.finished(job_id).attempts for job_id in ids} == {1}
    assert (world.results(), len(script.attempts)) == (DOUBLED, len(ITEMS))


def test_a_slow_companion_keeps_nobody_from_another_worker_when_no_slot_is_free(
    world, script, proven, monkeypatch
):
    store, busy, slow = world.open_store(Together, Double), Pause(), Pause()
    script.then(busy, lambda _: None, slow)
    store.enqueue(Double(20))
    with world.working(store, concurrency=2):
        busy.reached()
        with world.outside.begin() as tx:
            computed, _, unstarted = (ifcurrent.enqueue(tx, Together(item)) for item in (1, 2, 3))
        slow.reached()
        monkeypatch.setattr(slots, "SLOT_WAIT", 1)
        monkeypatch.setattr(convoy, "LATE_AFTER", 0)
        eventually(lambda: len(store.jobs(state="waiting")) == 2)
        world.drain(store)
        assert [store.job(job_id).attempts for job_id in (computed, unstarted)] == [1, 1]
        assert world.results() == [20, 60]
        busy.release()
        slow.release()
    assert (world.results(), len(script.attempts)) == ([20, 40, 60, 400], 5)


def test_a_stopping_worker_gives_back_at_once_what_it_will_not_start(
    world, script, proven, monkeypatch
):
    store, slow = world.open_store(Together), Pause()
    for item in ITEMS:
        store.enqueue(Together(item))
    script.then(slow)
    monkeypatch.setattr(worker.Worker, "_wind_down", then_late(worker.Worker._wind_down))
    with world.working(store, concurrency=2, grace=PATIENCE * 2) as stop:
        slow.reached()
        stop.set()
        eventually(lambda: len(store.jobs(state="waiting")) == len(ITEMS) - 1)
        slow.release()
    assert world.results() == DOUBLED[:1]


def then_late(method):
    def call(*arguments):
        convoy.LATE_AFTER = 0  # `untimed` puts it back.
        return method(*arguments)

    return call


def test_a_job_on_its_last_attempt_is_not_claimed_before_it_has_a_slot(world, script, proven):
    store, pause = world.open_store(Together), Pause()
    *_, last = [store.enqueue(Together(item)) for item in ITEMS]
    world.execute(f"UPDATE ifcurrent_jobs SET attempts = attempts_allowed - 1 WHERE id = {last}")
    script.then(pause)
    with world.working(store, concurrency=2):
        pause.reached()
        assert (store.job(last).state, store.job(last).attempts) == ("waiting", 4)
        pause.release()
        assert world.finished(last).outcome == "APPLIED"


@pytest.mark.only(asynchronous=False)
def test_no_convoy_outgrows_its_seats_however_many_slots_are_free(world, proven, monkeypatch):
    monkeypatch.setattr(slots, "Pace", partial(slots.Pace, fitting=4))
    monkeypatch.setattr(slots, "MOST_SEATS", 4)
    monkeypatch.setattr(slots, "FEWEST_SEATS", 4)
    transactions_for_a_backlog(world, Together, concurrency=10)
    assert max(Counter(Together.transactions).values()) == 4


@pytest.mark.only(backend="postgres", asynchronous=False)
@pytest.mark.parametrize("cut", ["before", "after"])
def test_a_connection_that_drops_at_a_convoys_commit_costs_no_second_run(
    world, script, run_together, monkeypatch, cut
):
    monkeypatch.setattr(worker, "BEAT", 3600)  # So that the next COMMIT is the convoy's.
    monkeypatch.setattr(slots.Slots, "free", property(lambda self: 0 if self.running else 2))
    with world.behind_a_proxy(Together) as (proxy, store):
        jobs = run_together(map(Together, ITEMS), lambda _: proxy.cuts.append(cut), store)
    assert {(job.outcome, job.attempts) for job in jobs} == {("APPLIED", 1)}
    assert (proxy.cuts, world.results(), len(script.attempts)) == ([], DOUBLED, len(ITEMS))
    assert len(Together.transactions) == len(ITEMS) * (2 if cut == "before" else 1)


@pytest.mark.only(asynchronous=False)
def test_a_task_that_has_proven_quick_is_not_claimed_until_its_crowd_has_ended(
    world, script, monkeypatch
):
    """In a crowd its first convoy would take so long that it never got another."""
    monkeypatch.setattr(slots, "SETTLING", 3600)
    monkeypatch.setattr(slots, "QUICK_IN_A_ROW", 2)
    wanted, seen = slots.Slots.wanted, []
    monkeypatch.setattr(slots.Slots, "wanted", lambda self: seen.append(wanted(self)) or seen[-1])
    store, crowd = world.open_store(Together), Pause()
    for item in range(1, slots.CROWD + 3):
        store.enqueue(Together(item))
    script.then(*[crowd] * slots.CROWD)
    with world.working(store):
        eventually(lambda: seen and not seen[-1])
        waiting = store.enqueue(Together(20))
        assert (len(world.results()), store.job(waiting).state) == (2, "waiting")
        crowd.release()
        assert world.finished(waiting).outcome == "APPLIED"


def test_a_worker_that_stops_gives_a_convoy_back_at_no_cost(world, script, proven):
    store, slow = world.open_store(Together), Pause()
    ids = [store.enqueue(Together(item)) for item in ITEMS]
    script.then(lambda _: None, slow)
    with world.working(store, concurrency=2, grace=0):
        slow.reached()
    assert {(job.state, job.attempts) for job in map(store.job, ids)} == {("waiting", 0)}
    slow.release()
    world.drain(store)
    assert world.results() == DOUBLED


@pytest.mark.only(backend="postgres")
def test_a_setting_that_one_job_makes_never_reaches_the_next(world, run_together):
    class Elevates(Together):
        def apply(self, tx, value):
            if self.item == 1:
                tx.execute(sa.select(sa.func.set_config("app.role", "admin", True)))
            elif tx.scalar(sa.text("SELECT current_setting('app.role', true)")):
                value = -1
            super().apply(tx, value)

    run_together(map(Elevates, ITEMS), store=world.open_store(Elevates))
    assert world.results() == DOUBLED


@pytest.mark.only(backend="sqlite")
def test_a_job_that_hides_a_rollback_does_not_lose_its_companions_writes(world, run_together):
    class Hides(Together):
        def apply(self, tx, value):
            super().apply(tx, value)
            if self.item == 3:
                with suppress(sa.exc.IntegrityError):
                    tx.execute(sa.text("INSERT OR ROLLBACK INTO items VALUES (1, 0)"))

    jobs = run_together(map(Hides, ITEMS), store=world.open_store(Hides))
    assert (jobs[2].outcome, world.results()) == ("FAILED", DOUBLED[:2] + DOUBLED[3:])


def test_a_job_that_fails_halfway_leaves_nothing_and_costs_others_no_attempt(
    world, run_together, monkeypatch
):
    monkeypatch.setattr(Together, "broken", 6)
    *others, last = run_together(map(Together, ITEMS))
    assert (last.outcome, last.code) == ("FAILED", "BROKEN")
    assert {(job.outcome, job.attempts) for job in others} == {("APPLIED", 1)}
    assert world.results() == DOUBLED[:-1]


@pytest.mark.only(backend="sqlite")
def test_results_are_kept_for_as_long_as_the_line_for_a_slot_moves(
    world, script, run_together, monkeypatch
):
    clock = SimpleNamespace(monotonic=lambda: len(Together.transactions) * slots.SLOT_WAIT / 4)
    monkeypatch.setattr(slots, "time", clock)
    monkeypatch.setattr(Together, "broken", 1)
    run_together(map(Together, range(1, 21)))
    assert (len(world.results()), len(script.attempts)) == (19, 20)


@pytest.mark.parametrize("error", [SystemExit, asyncio.CancelledError])
def test_a_hook_that_exits_is_not_blamed_on_the_job_that_took_it_along(
    world, run_together, monkeypatch, error
):
    def apply(self, tx, value):
        Double.apply(self, tx, value)
        self.transactions.append(tx)
        if self.transactions.count(tx) > 1:
            raise error

    monkeypatch.setattr(Together, "apply", apply)
    assert {job.outcome for job in run_together(map(Together, ITEMS))} == {"APPLIED"}
    assert world.results() == DOUBLED


@pytest.mark.parametrize(
    "loss",
    [
        "UPDATE ifcurrent_jobs SET state = 'done', outcome = 'CANCELLED' WHERE id = {}",
        "UPDATE ifcurrent_jobs SET fence = fence + 1, worker = 'other' WHERE id = {}",
    ],
    ids=["cancelled", "claimed-again"],
)
def test_a_job_that_lost_its_lease_writes_nothing(world, run_together, loss):
    first, *_ = run_together(map(Together, ITEMS), lambda ids: world.execute(loss.format(ids[0])))
    assert world.results() == DOUBLED[1:]
    assert world.store.decisions(job_id=first.id) == []


def test_jobs_on_one_row_see_each_others_writes(world, run_together):
    jobs = run_together([Count(1)] * 5)
    assert {job.outcome for job in jobs} == {"APPLIED"}
    assert world.execute("SELECT value FROM items WHERE id = 1") == [(15,)]


def test_jobs_that_a_companion_made_stale_do_not_go_on_to_race_each_other(world, script, proven):
    """Far apart in the queue they would never have met, so they must not run out of rounds."""
    store, first = world.open_store(Count, Double), Pause()
    ids = [store.enqueue(Count(1)) for _ in range(4)]
    script.then(*[lambda _: None] * len(ids), first)
    with world.working(store, concurrency=4):
        first.reached()
        newcomer = store.enqueue(Count(3))
        world.finished(store.enqueue(Double(2)))  # So the others could have had a slot as well.
        assert [store.job(job_id).rounds for job_id in ids] == [0, 1, 0, 0]
        assert store.job(newcomer).state == "waiting"
        first.release()
        assert [world.finished(job_id).rounds for job_id in ids] == [0, 1, 1, 1]
    assert world.execute("SELECT value FROM items WHERE id = 1") == [(14,)]


def test_a_job_that_keeps_its_turn_for_long_holds_nobody_up(world, script, proven, monkeypatch):
    store, slow = world.open_store(Count), Pause()
    ids = [store.enqueue(Count(item)) for item in (1, 1, 97, 98, 99)]
    script.then(lambda _: None, lambda _: None, slow)
    monkeypatch.setattr(slots, "SLOT_WAIT", 0)
    with world.working(store, concurrency=2):
        slow.reached()
        skipped = [world.finished(job_id) for job_id in ids[2:]]
        assert store.job(ids[1]).state == "running"
        slow.release()
    assert {(job.outcome, job.attempts) for job in skipped} == {("SKIPPED", 1)}


def test_a_job_does_not_skip_for_want_of_what_a_companion_has_written(world, run_together):
    class Follows(Count):
        def read(self, tx):
            if self.item == 2 and tx.scalar(sa.text("SELECT value FROM items WHERE id = 1")) == 10:
                raise ifcurrent.Skip("TOO_EARLY")
            return super().read(tx)

    jobs = run_together([Follows(1), Follows(2)], store=world.open_store(Follows))
    assert [job.outcome for job in jobs] == ["APPLIED", "APPLIED"]


class Base(orm.DeclarativeBase):
    pass


class Item(Base):
    __table__ = items


class Numbered(Base):
    """The same table, with ids that the database chooses."""

    __tablename__ = "items"
    id: orm.Mapped[int] = orm.mapped_column(primary_key=True)
    value: orm.Mapped[int]


class Result(Base):
    __table__ = results
    __mapper_args__ = {"primary_key": [results.c.item]}


@pytest.mark.only(asynchronous=False)
def test_an_instance_added_before_a_companion_was_refused_is_added_again(world, run_together):
    class Adds(Together):
        def compute(self, facts, attempt):
            return Result(item=self.item, value=super().compute(facts, attempt))

        def apply(self, tx, result):
            tx.add(result)
            tx.execute(items.update().where(items.c.id != self.item).values(value=0))

    store = world.open_store(Adds, sessions=True)
    jobs = run_together([Adds(1), Adds(2)], store=store)
    assert [job.outcome for job in jobs] == ["APPLIED", "APPLIED"]
    assert world.results() == [0, 20]


@pytest.mark.only(asynchronous=False, backend="sqlite")
def test_an_id_that_was_rolled_back_is_not_claimed_again(world, run_together):
    class Adds(Together):
        def compute(self, facts, attempt):
            return Numbered(value=super().compute(facts, attempt))

        def apply(self, tx, item):
            self.transactions.append(tx)
            if self.transactions.count(tx) > 1:
                raise ifcurrent.Stale("NOT_IN_COMPANY")
            if len(self.transactions) > 1:
                tx.add(Numbered(value=0))  # SQLite gives this the same id.
                tx.flush()
            tx.add(item)

    store = world.open_store(Adds, sessions=True)
    jobs = run_together([Adds(1), Adds(2)], store=store)
    assert [(job.outcome, job.attempts) for job in jobs] == [("APPLIED", 1)] * 2


@pytest.mark.only(asynchronous=False)
def test_a_recheck_never_reads_an_instance_that_a_companion_had_loaded(world, run_together):
    class Loads(Together):
        def read(self, tx):
            return {"items": {1: tx.get(Item, 1)}}

        def apply(self, tx, value):
            item = tx.get(Item, 1)
            tx.execute(items.update().values(value=value))
            return item

    store = world.open_store(Loads, sessions=True)
    jobs = run_together([Loads(), Loads()], store=store)
    assert [job.rounds for job in jobs] == [0, 1]
    assert world.execute("SELECT value FROM items WHERE id = 1") == [(40,)]


@pytest.mark.only(asynchronous=False)
@pytest.mark.parametrize("contended", [False, True])
def test_edits_to_an_instance_from_read_outlive_the_convoys_rollback(
    world, run_together, monkeypatch, contended
):
    class Edits(Together):
        def read(self, tx):
            return {"item": tx.get(Item, self.item)}

        def compute(self, facts, attempt):
            attempt.deps.play(attempt)
            facts["item"].value *= 2
            return facts["item"]

        def apply(self, tx, item):
            tx.add(item)
            tx.flush()
            if faults:
                raise faults.pop()

    store = world.open_store(Edits, sessions=True)
    faults = [BlockingIOError()] * contended
    passing = {BlockingIOError: Fault.CONTENDED}
    monkeypatch.setattr(store._sql.dialect, "fault", lambda error: passing.get(type(error)))
    # Afterwards one at a time: side by side, one could lose its edits to a serialization failure.
    monkeypatch.setattr(slots.Slots, "free", property(lambda self: 0 if self.running else 1))
    jobs = run_together([Edits(1), Edits(2)], store=store)
    assert [(job.outcome, job.attempts) for job in jobs] == [("APPLIED", 1)] * 2
    assert world.execute("SELECT value FROM items WHERE id < 3 ORDER BY id") == [(20,), (40,)]


@pytest.mark.only(asynchronous=False)
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("skips_at", ["pin", "recheck"])
def test_an_edit_that_a_read_made_before_it_skipped_is_not_saved(world, run_together, skips_at):
    class Marks(Together):
        def read(self, tx):
            if (item := tx.get(Item, self.item)).value == 0:
                item.value = -1
                raise ifcurrent.Skip("EMPTY")
            return super().read(tx)

    if skips_at == "pin":
        world.edit(1, 0)
    store = world.open_store(Marks, sessions=True)
    jobs = run_together(map(Marks, ITEMS), lambda _: world.edit(1, 0), store)
    world.script.steps.clear()
    assert (jobs[0].outcome, world.results()) == ("SKIPPED", DOUBLED[1:])
    assert world.execute("SELECT value FROM items WHERE id = 1") == [(0,)]
    assert len(set(Together.transactions)) == 1


def test_a_sessions_listener_hears_what_each_job_left_for_it(world, run_together):
    class Tells(Together):
        def apply(self, tx, value):
            super().apply(tx, value)
            tx.info["saved"] = value
            sa.event.listen(tx, "after_commit", lambda session: heard.append(session.info["saved"]))

    heard = []
    run_together(map(Tells, ITEMS), store=world.open_store(Tells, sessions=True))
    assert sorted(heard) == DOUBLED


def test_an_option_that_one_job_sets_on_its_connection_never_reaches_the_next(world, run_together):
    class Routes(Together):
        def apply(self, tx, value):
            if self.item == 1:
                tx.execution_options(tenant="first")
            elif "tenant" in tx.get_execution_options():
                value = -1
            super().apply(tx, value)

    run_together(map(Routes, ITEMS), store=world.open_store(Routes))
    assert world.results() == DOUBLED
