"""Each mistake is one clear error, and nothing is written."""

import subprocess
import sys

import pytest
import sqlalchemy as sa
from sqlalchemy.ext.asyncio import create_async_engine
from sqlalchemy.orm import Session, sessionmaker

import ifcurrent
from ifcurrent import Scope, SetupError, TaskError, TicketError
from ifcurrent.testing import after_read
from tests.guard.tasks import Summarise
from tests.guard.world import Doc, Term, team

EXTRAS = [
    "aiosqlite",
    "asyncpg",
    "celery",
    "fastapi",
    "google",
    "jinja2",
    "ortools",
    "prometheus_client",
    "psycopg",
    "pydantic",
    "pytest",
    "starlette",
    "temporalio",
    "ifcurrent_apps",
]


@pytest.fixture
def unwritten(world):
    before = world.contents()
    yield
    assert (world.contents(), world.store.decisions()) == (before, [])


@pytest.mark.usefixtures("unwritten")
def test_a_wrong_ticket_says_what_is_wrong_with_it(store):
    class Other(Summarise):
        pass

    pin = store.pin(Summarise())
    for task, ticket, message in [
        (Summarise(), "", "no ticket"),
        (Summarise(), pin, r"Pass pin\.ticket"),
        (Summarise(), pin.ticket[:-9], "damaged"),
        (Summarise(), pin.ticket.replace("ifc1.", "ifc2."), "newer ifcurrent.*Upgrade"),
        (Other(), pin.ticket, "'Summarise', not for 'Other'"),
        (Summarise(2), pin.ticket, "other arguments"),
    ]:
        with pytest.raises(TicketError, match=message):
            store.commit(task, ticket, "result")
        with pytest.raises(TicketError, match=message):
            store.check(task, ticket)


@pytest.mark.usefixtures("unwritten")
def test_a_task_that_breaks_the_rules_is_told_which(store):
    def varied(**hooks):
        return type("Varied", (Summarise,), hooks)()

    for task, message in [
        (varied(read=lambda *_: {"doc": {"client": [object()]}}), r"doc.*\['client'\]\[0\]"),
        (varied(read=lambda *_: None), "mapping"),
        (varied(scopes=lambda _: team(1)), r"list of scopes"),
        (varied(scopes=lambda _: [team("first")]), "integer keys"),
        (varied(compute=ifcurrent.Task.compute), "no compute"),
        (varied(apply=ifcurrent.Task.apply), "no apply"),
        (varied(evidence_of=lambda *_: {"rows": [1]}), "evidence_of"),
        (Summarise, "the class itself"),
    ]:
        with pytest.raises(TaskError, match=message):
            store.run(task)


@pytest.mark.usefixtures("unwritten")
def test_a_key_that_no_database_could_index_is_refused(store):
    for key in ("", 7, "x" * 201, "nul\0"):
        for use in (store.run, store.pin):
            with pytest.raises(ValueError, match="A key must be"):
                use(Summarise(), key=key)


@pytest.mark.parametrize(
    ("database", "message"),
    [
        ("app.db", "no database URL"),
        ("mysql://localhost/app", "not on mysql"),
        ("postgresql+pg8000:///app", "driver pg8000.*psycopg, psycopg2, asyncpg"),
        (Session(), "not a Session"),
        (sessionmaker(), "bound to one engine"),
        (create_async_engine("sqlite+aiosqlite://"), "AsyncStore"),
        (
            sa.create_engine("sqlite://").execution_options(schema_translate_map={None: "tenant"}),
            "search_path",
        ),
    ],
)
def test_a_store_says_what_it_cannot_be_made_from(database, message):
    with pytest.raises(SetupError, match=message):
        ifcurrent.Store(database)


@pytest.mark.parametrize(
    ("kind", "address", "driver", "extra"),
    [
        (ifcurrent.Store, "postgresql://127.0.0.1/unused", "psycopg", "postgres"),
        (ifcurrent.AsyncStore, "sqlite://", "aiosqlite", "aiosqlite"),
    ],
)
def test_a_missing_extra_is_named(monkeypatch, kind, address, driver, extra):
    monkeypatch.setitem(sys.modules, driver, None)
    with pytest.raises(SetupError, match=rf"Install ifcurrent\[{extra}\]"):
        kind(address)


def test_a_session_that_would_write_past_the_transaction_is_refused(sqlite_url):
    engine = sa.create_engine(sqlite_url)

    class Routing(Session):
        def get_bind(self, *arguments, **options):
            return engine

    store = ifcurrent.Store(sessionmaker(engine, class_=Routing))
    store.migrate()
    with pytest.raises(SetupError, match=r"Routing\.get_bind"):
        store.transact(print)
    assert engine.pool.checkedout() == 0


def test_importing_the_library_pulls_in_no_extra():
    script = "import sys, ifcurrent, ifcurrent.testing; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "ifcurrent.store" in loaded
    assert set(loaded) & set(EXTRAS) == set()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a team", Doc.team], "cannot name a scope"),
        (["team"], "needs either"),
        (["team", "docs.team"], "not a str"),
        (["team", Doc.team, Term.word], "all of one type"),
        (["team", Doc.team, Term], "make two scopes"),
        (["team", sa.Table("t", sa.MetaData(), sa.Column("x", sa.Float)).c.x], r"t\.x cannot"),
    ],
)
def test_a_scope_says_what_it_cannot_cover(arguments, message):
    with pytest.raises(SetupError, match=message):
        Scope(*arguments)


def test_a_race_on_an_in_memory_database_asks_for_a_file():
    with pytest.raises(SetupError, match="Use a file"):
        after_read(ifcurrent.Store("sqlite://"), Summarise())


@pytest.mark.usefixtures("unwritten")
def test_a_race_whose_task_fails_before_the_pause_raises_that_error(world):
    class Broken(Summarise):
        def read(self, tx):
            raise LookupError

    with pytest.raises(LookupError), world.after_read(Broken()):
        pytest.fail("The block ran although no task was paused.")


@pytest.mark.only(backend="sqlite", sessions=False)
def test_a_refusal_that_is_returned_or_work_left_undone_never_counts_as_applied(world, store):
    class ReturnsStale(Summarise):
        def apply(self, tx, summary):
            super().apply(tx, summary)
            return ifcurrent.Stale("MOVED")

    class ReturnsSkip(Summarise):
        def compute(self, facts, attempt):
            return ifcurrent.Skip("NOTHING")

    class Streams(Summarise):
        def compute(self, facts, attempt):
            yield "A retried apply would find this used up."

    before = world.contents()
    for kind, advice in [(ReturnsStale, "Raise it"), (ReturnsSkip, "Raise it"), (Streams, "list")]:
        with pytest.raises(ifcurrent.TaskError, match=advice):
            store.run(kind())
    assert (world.contents(), store.decisions()) == (before, [])


def test_a_newcomers_slips_say_what_to_write_instead(sqlite_url):
    store = ifcurrent.Store(sqlite_url)
    for slip, advice in [
        (lambda: ifcurrent.Store(sqlite_url, tasks=Summarise), "take a list"),
        (lambda: ifcurrent.Store(sqlite_url, scopes=team), "take a list"),
        (lambda: store.run(ifcurrent.Message()), "Use enqueue"),
        (lambda: store.pin(ifcurrent.Message()), "Use enqueue"),
        (lambda: store.tick(print), "every=60"),
    ]:
        with pytest.raises((ifcurrent.Error, TypeError), match=advice):
            slip()
