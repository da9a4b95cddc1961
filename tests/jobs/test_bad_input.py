"""Mistaken calls get an error that names the cause, and errors keep personal data to themselves."""

import logging
from datetime import datetime, timedelta

import pytest

import ifcurrent
from ifcurrent import JobError, SetupError, TaskError
from ifcurrent.backends import schema
from tests.jobs.tasks import Double, Notice, items
from tests.jobs.world import from_now

once = pytest.mark.only(backend="sqlite", asynchronous=False)


class NoCompute(ifcurrent.Task):
    pass


class Unlisted(Notice):
    def channels(self):
        return "mail"


@once
@pytest.mark.parametrize(
    ("task", "options", "error", "cause"),
    [
        (Double, {}, TaskError, "the class itself"),
        (NoCompute(), {}, TaskError, "no compute"),
        (Unlisted(), {}, TaskError, "not a str"),
        (Notice(), {"approvals": 1}, TaskError, "no approvals"),
        (Double(), {"at": datetime(2031, 1, 2)}, ValueError, "`at`.*time zone"),
        (Double(), {"deadline": 60}, ValueError, "`deadline`.*datetime"),
        (Double(), {"at": from_now(9), "deadline": from_now(1)}, ValueError, "never run"),
        (Double(), {"key": "a\0"}, ValueError, "printable"),
        (Double(), {"key": "k" * 201}, ValueError, "200"),
        (Double(), {"approvals": -1}, ValueError, "0 to 100"),
    ],
)
def test_a_mistaken_enqueue_stores_nothing(store, task, options, error, cause):
    with pytest.raises(error, match=cause):
        store.enqueue(task, **options)
    assert store.jobs() == []


@once
@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda store, id_: store.job(id_ + 1), JobError, "no job"),
        (lambda store, id_: store.cancel(str(id_)), JobError, "positive int"),
        (lambda store, id_: store.jobs(before=2**70), JobError, "positive int"),
        (lambda store, id_: store.jobs(limit=1001), ValueError, "1000"),
        (lambda store, id_: store.approve(id_, by="kim"), JobError, "needs no approval"),
        (lambda store, id_: store.approve(id_, by=""), ValueError, "`by`"),
        (lambda store, id_: store.reject(id_, by=None), ValueError, "`by`"),
        (lambda store, id_: store.retry(id_), JobError, "is waiting"),
        (lambda store, id_: store.recompute(id_), JobError, "not STALE_REJECTED"),
        (lambda store, id_: store.work(concurrency=0), ValueError, "concurrency"),
        (lambda store, id_: ifcurrent.enqueue(store, Double()), SetupError, "store.enqueue"),
        (lambda store, id_: ifcurrent.Retry("X", after=float("nan")), ValueError, "seconds"),
    ],
)
def test_a_mistaken_call_leaves_the_job_as_it_was(store, call, error, cause):
    job = store.job(store.enqueue(Double()))
    with pytest.raises(error, match=cause):
        call(store, job.id)
    assert store.jobs() == [job]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"tasks": [Double()]}, "classes themselves"),
        ({"tasks": [Double, type("Double", (Double,), {})]}, "Two tasks"),
        ({"tasks": [type("Slow", (Double,), {"retry_delays": [timedelta(1)]})]}, "retry_delays"),
        ({"retention": {"APPLIED": 7}}, "timedeltas"),
        ({"retention": {"APPLIED": timedelta(-1)}}, "not negative"),
        ({"retention": {"RETRYABLE": timedelta(1)}}, "final outcomes"),
        ({"retention": {"applied": timedelta(1)}}, "has applied"),
    ],
)
def test_a_store_that_could_not_work_is_refused_when_it_is_made(sqlite_url, options, cause):
    with pytest.raises(SetupError, match=cause):
        ifcurrent.Store(sqlite_url, **options)


@pytest.mark.parametrize(
    ("option", "value"),
    [("concurrency", 0), ("lease", "30"), ("lease", float("inf")), ("grace", None), ("grace", -1)],
)
def test_a_worker_that_could_not_work_or_stop_is_refused_at_its_start(sqlite_url, option, value):
    with pytest.raises(ValueError, match=f"`{option}` must be"):
        ifcurrent.Store(sqlite_url).work(until_idle=True, **{option: value})


def test_no_exception_text_reaches_the_log_or_the_ledger(world, caplog):
    class Leaky(Double):
        def compute(self, facts, attempt):
            if self.item == 1:
                raise ValueError("Ada Example")
            return "Ada Example"

        def apply(self, tx, name):
            tx.execute(items.insert().values(id=1, value=name))

    store = world.open_store(Leaky)
    store.tick(60, "leaky")(lambda: int("Ada Example"))
    ids = [store.enqueue(Leaky(item)) for item in (1, 2)]
    with caplog.at_level(logging.DEBUG, "ifcurrent"):
        world.drain(store)
    assert store.job(ids[0]).error == "builtins.ValueError"
    assert store.job(ids[1]).outcome == "RETRYABLE"
    assert "in compute" in caplog.text
    stored = [world.execute(table.select()) for table in schema.metadata.tables.values()]
    assert "Ada" not in caplog.text + str([list(map(tuple, rows)) for rows in stored])


def test_a_task_can_choose_to_keep_its_exceptions_text(world, script):
    class Open(Double):
        keep_error_text = True

    store = world.open_store(Open)
    script.then(ValueError("two\nlines \0" + "x" * 5000))
    job_id = store.enqueue(Open())
    world.drain(store)
    assert store.job(job_id).error.startswith(r"builtins.ValueError: two\nlines \x00x")
    assert len(store.job(job_id).error) < 2100
