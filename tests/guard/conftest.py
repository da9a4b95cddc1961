from contextlib import ExitStack, closing, nullcontext
from functools import cache

import pytest

from tests.guard.driver import running_loop
from tests.guard.firestore_world import FirestoreWorld
from tests.guard.tasks import Summarise
from tests.guard.world import Flavour, SqlWorld
from tests.support.pgbouncer import pooled

FLAVOURS = [
    Flavour(backend, driver, sessions, asynchronous)
    for backend, driver, asynchronous in [
        ("sqlite", "pysqlite", False),
        ("sqlite", "aiosqlite", True),
        ("postgres", "psycopg", False),
        ("postgres", "psycopg", True),
        ("postgres", "asyncpg", True),
    ]
    for sessions in (False, True)
]
POOLED = Flavour("postgres", "psycopg", sessions=False, asynchronous=False, pooled=True)
FIRESTORE = [Flavour("firestore", "grpc", sessions=False, asynchronous=a) for a in (False, True)]


def pytest_generate_tests(metafunc):
    """Run a test on every flavour, or on those that match its `only` marks."""
    if "flavour" in metafunc.fixturenames:
        wanted = [w for m in metafunc.definition.iter_markers("only") for w in m.kwargs.items()]
        offered = FLAVOURS + [POOLED] * getattr(metafunc.module, "ALSO_THROUGH_A_POOLER", False)
        offered += FIRESTORE * getattr(metafunc.module, "ALSO_ON_FIRESTORE", False)
        chosen = [f for f in offered if all(getattr(f, name) == value for name, value in wanted)]
        metafunc.parametrize("flavour", chosen, ids=str)


@pytest.fixture(scope="session")
def sqlite_worlds(tmp_path_factory):
    yield from _worlds(lambda: nullcontext(f"sqlite:///{tmp_path_factory.mktemp('world')}/test.db"))


@pytest.fixture(scope="session")
def postgres_worlds(postgres):
    yield from _worlds(postgres.database)


@pytest.fixture(scope="session")
def firestore_worlds(firestore_emulator):
    with running_loop() as loop:
        yield cache(lambda flavour: FirestoreWorld(flavour, firestore_emulator, loop))


def _worlds(database):
    """Make each flavour's database once: that takes longer than most tests do."""
    with running_loop() as loop, ExitStack() as stack:

        @cache
        def world_of(flavour):
            url = stack.enter_context(database())
            url = stack.enter_context(pooled(url)) if flavour.pooled else url
            return stack.enter_context(closing(SqlWorld(flavour, url, loop)))

        yield world_of


@pytest.fixture
def world(flavour, request, monkeypatch):
    world = request.getfixturevalue(f"{flavour.backend}_worlds")(flavour)
    world.reset()
    monkeypatch.setattr(Summarise, "world", world, raising=False)
    monkeypatch.setattr(Summarise, "attempts", [], raising=False)
    yield world
    assert world.connections_in_use() == 0


@pytest.fixture
def store(world):
    return world.store
