"""Jobs that share a transaction keep, each for itself, every guarantee of a job alone."""

import asyncio
import threading
from dataclasses import dataclass

import pytest
from sqlalchemy import orm

import ifcurrent
from ifcurrent.jobs import convoy
from tests.jobs.tasks import Double, items, results
from tests.jobs.world import PATIENCE

ITEMS = range(1, 7)
DOUBLED = [item * 20 for item in ITEMS]


class Together(Double):
    shares_transactions = True
    recomputes = 0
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


@pytest.fixture
def run_together(world, script, monkeypatch):
    """Run jobs whose computations end at one moment, just after `meanwhile(their ids)`."""
    monkeypatch.setattr(Together, "transactions", [], raising=False)
    monkeypatch.setattr(convoy, "LINGER", 0.03)

    def run(tasks, meanwhile=lambda ids: None, store=None):
        store = store or world.open_store(Together, Count)
        ids = [store.enqueue(task) for task in tasks]
        barrier = threading.Barrier(len(ids), lambda: meanwhile(ids), PATIENCE)
        script.then(*[lambda _: barrier.wait()] * len(ids))
        store.work(until_idle=True)
        return [store.job(job_id) for job_id in ids]

    return run


def test_jobs_that_end_together_commit_together_with_a_decision_each(world, run_together):
    jobs = run_together(map(Together, ITEMS))
    assert len(set(Together.transactions)) < len(Together.transactions) == len(ITEMS)
    assert world.results() == DOUBLED
    assert {(job.state, job.outcome, job.decision.outcome) for job in jobs} == {
        ("done", "APPLIED", "APPLIED")
    }
    assert [job.decision.job_id for job in jobs] == [job.id for job in jobs]


def test_a_stale_job_is_refused_and_its_companions_apply(world, run_together):
    first, *others = run_together(map(Together, ITEMS), lambda _: world.edit(1, 0))
    assert first.changes == [ifcurrent.Change("items", "changed", 1)]
    assert {job.outcome for job in others} == {"APPLIED"}
    assert world.results() == DOUBLED[1:]


def test_a_job_that_fails_halfway_leaves_nothing_and_costs_others_no_attempt(
    world, run_together, monkeypatch
):
    monkeypatch.setattr(Together, "broken", 6)
    *others, last = run_together(map(Together, ITEMS))
    assert (last.outcome, last.code) == ("FAILED", "BROKEN")
    assert {(job.outcome, job.attempts) for job in others} == {("APPLIED", 1)}
    assert world.results() == DOUBLED[:-1]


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
def test_an_instance_added_before_a_companion_was_refused_is_added_again(
    world, script, run_together
):
    class Adds(Together):
        def compute(self, facts, attempt):
            return Result(item=self.item, value=super().compute(facts, attempt))

        def apply(self, tx, result):
            tx.add(result)
            tx.execute(items.update().where(items.c.id != self.item).values(value=0))

    store = ifcurrent.Store(orm.sessionmaker(world.engine), tasks=[Adds], deps=script)
    jobs = run_together([Adds(1), Adds(2)], store=store)
    applied = [job.instance.item * 20 for job in jobs if job.outcome == "APPLIED"]
    assert world.results() == applied != []


@pytest.mark.only(asynchronous=False, backend="sqlite")
def test_an_id_that_was_rolled_back_is_not_claimed_again(world, script, run_together):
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

    store = ifcurrent.Store(orm.sessionmaker(world.engine), tasks=[Adds], deps=script)
    jobs = run_together([Adds(1), Adds(2)], store=store)
    assert [(job.outcome, job.attempts) for job in jobs] == [("APPLIED", 1)] * 2


@pytest.mark.only(asynchronous=False)
def test_a_recheck_never_reads_an_instance_that_a_companion_left_in_the_session(
    world, script, run_together
):
    class Loads(Together):
        def read(self, tx):
            return {"items": {1: tx.get(Item, 1)}}

        def apply(self, tx, value):
            item = tx.get(Item, 1)
            tx.execute(items.update().values(value=value))
            return item

    store = ifcurrent.Store(orm.sessionmaker(world.engine), tasks=[Loads], deps=script)
    jobs = run_together([Loads(), Loads()], store=store)
    assert sorted(job.outcome for job in jobs) == ["APPLIED", "STALE_REJECTED"]


def test_a_task_with_scopes_cannot_share(sqlite_url):
    class Scoped(Together):
        def scopes(self):
            return []

    with pytest.raises(ifcurrent.SetupError, match="Scoped has scopes"):
        ifcurrent.Store(sqlite_url, tasks=[Scoped])
