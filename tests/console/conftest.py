from contextlib import closing

import pytest

from tests.console.client import Client
from tests.console.world import World
from tests.support.browser import chromium, live, new_page, page  # noqa: F401


@pytest.fixture
def world(url):
    with closing(World(url)) as world:
        yield world


@pytest.fixture
def small(sqlite_url):
    """A world on SQLite alone, for what no database has a part in."""
    with closing(World(sqlite_url)) as world:
        yield world


@pytest.fixture
def console(world):
    return Client.of(world.store)
