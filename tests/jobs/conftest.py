from contextlib import ExitStack, closing
from functools import cache

import pytest

from tests.guard.driver import running_loop
from tests.jobs.world import Flavour, World
from tests.support.pgbouncer import pooled

FLAVOURS = [
    Flavour("sqlite", "pysqlite", asynchronous=False),
    Flavour("sqlite", "aiosqlite", asynchronous=True),
    Flavour("postgres", "psycopg", asynchronous=False),
    Flavour("postgres", "asyncpg", asynchronous=True),
    Flavour("postgres", "psycopg", asynchronous=True, pooled=True),
]


def pytest_generate_tests(metafunc):
    """Run a test on every flavour, or on those that match its `only` marks."""
    if "flavour" in metafunc.fixturenames:
        wanted = [w for m in metafunc.definition.iter_markers("only") for w in m.kwargs.items()]
        chosen = [f for f in FLAVOURS if all(getattr(f, name) == value for name, value in wanted)]
        metafunc.parametrize("flavour", chosen, ids=str)


@pytest.fixture(scope="session")
def loop():
    with running_loop() as loop:
        yield loop


@pytest.fixture(scope="session")
def sqlite_ledgers(loop, tmp_path_factory):
    yield from _worlds(loop, lambda _: f"sqlite:///{tmp_path_factory.mktemp('ledger')}/test.db")


@pytest.fixture(scope="session")
def postgres_ledgers(loop, postgres):
    yield from _worlds(loop, lambda stack: stack.enter_context(postgres.database()))


def _worlds(loop, new_database):
    with ExitStack() as stack:

        @cache
        def world_of(flavour):
            url = new_database(stack)
            url = stack.enter_context(pooled(url)) if flavour.pooled else url
            return stack.enter_context(closing(World(flavour, url, loop)))

        yield world_of


@pytest.fixture
def world(flavour, request):
    world = request.getfixturevalue(f"{flavour.backend}_ledgers")(flavour)
    world.reset()
    yield world
    assert not world.script.steps, "A step was never played."


@pytest.fixture
def store(world):
    return world.store


@pytest.fixture
def script(world):
    return world.script
